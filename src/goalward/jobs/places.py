"""Where credentials and package caches are kept."""

import os
import shutil
import sys
from collections.abc import Mapping
from contextlib import suppress
from itertools import chain

from goalward.jobs.landlock import around, inside
from goalward.languages import LANGUAGES
from goalward.languages.jobs import Cache

# Not .npmrc, pip.conf, settings.xml or the macOS keychain: installs and agents' logins need those.
CREDENTIALS = """
.ssh .gnupg .password-store .local/share/keyrings .netrc .git-credentials .config/git/credentials .config/gh
.config/hub .config/glab-cli .aws .azure .config/gcloud .boto .s3cfg .oci .config/doctl .config/rclone .fly
.wrangler .config/.wrangler .config/op .vault-token .terraformrc .terraform.d/credentials.tfrc.json
.pulumi/credentials.json .config/sops .kube .docker/config.json .config/containers/auth.json .pypirc
.cargo/credentials .cargo/credentials.toml .gem/credentials .local/share/gem/credentials .mozilla
.config/google-chrome .config/chromium .bash_history .zsh_history .config/goalward/config.toml
"""
MAC_CREDENTIALS = (
    ".zsh_sessions",
    ".bash_sessions",
    "Library/Preferences/.wrangler",
    "Library/Application Support/doctl",
    "Library/Application Support/sops",
    "Library/Application Support/Firefox",
    "Library/Application Support/Google/Chrome",
    "Library/Application Support/Chromium",
    "Library/Application Support/goalward/config.toml",
)
# An agent that is told to log in through a cloud needs that cloud's credentials.
LOGINS = {
    "CLAUDE_CODE_USE_BEDROCK": ".aws",
    "CLAUDE_CODE_USE_VERTEX": ".config/gcloud",
    "CLAUDE_CODE_USE_FOUNDRY": ".azure",
    "GOOGLE_GENAI_USE_VERTEXAI": ".config/gcloud",
}
# Variables that name another place for one of the above.
MOVED = {
    "AWS_SHARED_CREDENTIALS_FILE": ".aws",
    "AZURE_CONFIG_DIR": ".azure",
    "CLOUDSDK_CONFIG": ".config/gcloud",
    "GOOGLE_APPLICATION_CREDENTIALS": ".config/gcloud",
    "GH_CONFIG_DIR": ".config/gh",
    "GNUPGHOME": ".gnupg",
    "KUBECONFIG": ".kube",
}


def credentials(home: str | os.PathLike[str], env: Mapping[str, str] = os.environ) -> tuple[str, ...]:
    """The credentials that the user has, and that no job needs."""
    needed = {name for variable, name in LOGINS.items() if env.get(variable, "0") not in ("", "0", "false")}
    names = [name for name in (*CREDENTIALS.split(), *MAC_CREDENTIALS) if name not in needed]
    paths = [os.path.join(home, name) for name in names]
    if config := env.get("XDG_CONFIG_HOME"):
        paths += [config + name.removeprefix(".config") for name in names if name.startswith(".config/")]
    for variable, name in MOVED.items():
        paths += env.get(variable, "").split(os.pathsep) if name in names else []
    return tuple(path for path in dict.fromkeys(paths) if os.path.isabs(path) and os.path.exists(path))


def caches(env: Mapping[str, str]) -> tuple[str, ...]:
    """The package caches that jobs may write. A job could not make one, so those of installed tools are made here."""
    search = env.get("PATH", os.defpath)
    programs = [os.path.realpath(folder) for folder in search.split(os.pathsep) if os.path.isabs(folder)]
    bases = base_folders(env)
    too_wide = [os.path.realpath(folder) for folder in bases.values()]
    found: list[str] = []
    for cache in chain.from_iterable(language.tools.caches for language in LANGUAGES):
        for path in _writable_parts(cache, env, bases):
            if not os.path.isdir(path) and any(shutil.which(tool, path=search) for tool in cache.programs.split()):
                with suppress(OSError):
                    os.makedirs(path)
            if os.path.isdir(path) and not any(inside(folder, path) for folder in too_wide):
                found += around(path, programs)
    return tuple(dict.fromkeys(found))


def base_folders(env: Mapping[str, str]) -> dict[str, str]:
    """The folders that a cache's usual place starts with."""
    home = env.get("HOME") or os.path.expanduser("~")
    xdg = env.get("XDG_CACHE_HOME") or f"{home}/.cache"
    if sys.platform == "darwin":
        return {"home": home, "xdg": xdg, "cache": f"{home}/Library/Caches", "data": f"{home}/Library"}
    return {"home": home, "xdg": xdg, "cache": xdg, "data": env.get("XDG_DATA_HOME") or f"{home}/.local/share"}


def _writable_parts(cache: Cache, env: Mapping[str, str], bases: Mapping[str, str]) -> list[str]:
    moved = next(filter(None, map(env.get, cache.variables.split())), "")
    root = moved.split(os.pathsep)[0] or cache.usual.format_map(bases)
    if not os.path.isabs(root):
        return []
    return [os.path.realpath(f"{root}/{part}") for part in cache.parts.split(" ")]
