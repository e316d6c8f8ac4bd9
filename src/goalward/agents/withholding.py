"""Keeps the user's forge, publishing and cloud credentials out of an agent's environment.

The sandbox hides the files that hold them, and a variable gives the same powers. Every other variable passes.
"""

import os
import re
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from functools import lru_cache
from glob import glob
from pathlib import Path

from goalward.agents.driver import text_of
from goalward.jobs.private_tmp import is_socket, powerful_sockets
from goalward.jobs.secret_shapes import shapes_in
from goalward.store.settings import SandboxSettings

# A credential's name has a word for whose it is and a word for a secret, as in HOMEBREW_GITHUB_API_TOKEN.
FORGES = "GH GHE GITHUB GL GLAB GITLAB BITBUCKET GITEA FORGEJO CODEBERG GIT SSH ACTIONS CI CIRCLE CIRCLECI BUILDKITE"
PUBLISHERS = """
NPM NPMJS NODE_AUTH JSR PYPI TESTPYPI TWINE FLIT HATCH_INDEX MATURIN PUBLISH ANACONDA CARGO CRATES GEM RUBYGEMS NUGET
HEX OSSRH SONATYPE MAVEN COCOAPODS VSCE OVSX DOCKER DOCKERHUB GHCR QUAY GPG COSIGN SNAPCRAFT EXPO FASTLANE
HF HUGGINGFACE HUGGING_FACE
"""
CLOUDS = """
AWS AZURE ARM GCP GCLOUD CLOUDSDK GOOGLE_APPLICATION GOOGLE_CLOUD GOOGLE_OAUTH FIREBASE SUPABASE_ACCESS
OCI ALIBABA ALICLOUD IBMCLOUD DIGITALOCEAN DO LINODE HCLOUD VULTR SCW CLOUDFLARE CF HEROKU VERCEL NETLIFY FLY RAILWAY
RENDER DENO_DEPLOY TF_TOKEN TFE PULUMI VAULT CONSUL NOMAD DOPPLER OP SOPS KUBE ARGOCD
"""
OWNER = rf"(?:^|_)(?:{'|'.join((FORGES + PUBLISHERS + CLOUDS).split())})(?:_|$)"
SECRET = r"TOKEN|SECRET|PASSWORD|PASSPHRASE|CREDENTIAL|CONNECTION_STRING|(?:^|_)(?:(?:API)?KEY|PAT|PASS|_?AUTH)(?:_|$)"
OTHER_CREDENTIALS = (
    r"SSH_AGENT_PID|(?:GIT|SSH)_ASKPASS|VSCODE_GIT_.*|SYSTEM_ACCESSTOKEN|GOOGLE_CREDENTIALS|OP_SESSION_.*"
)
# The keys of models, what only installs packages, and git's numbered settings.
HARMLESS = r"OPENAI|ANTHROPIC|BEDROCK|^(?:UV_INDEX|POETRY_HTTP_BASIC|BUNDLE|GIT_CONFIG_KEY)_|PUBLIC"
TOKEN_KINDS = ("GitHub token", "GitLab token", "npm token", "PyPI token", "AWS access key")
SHORTEST_TOKEN = 16

REGISTRY_SETTINGS = """
.npmrc .yarnrc .yarnrc.yml bunfig.toml pnpm-workspace.yaml pip.conf requirements*.txt Pipfile pyproject.toml uv.toml
.cargo/config.toml [Nn]u[Gg]et.[Cc]onfig settings.xml settings.gradle*
"""
REFERENCE = r"""(?:\$\{?(?:env\.)?|%|getenv\(["'])(\w+)"""
CARGO_REGISTRY = r"\[registries\.([\w-]+)\]"

Granted = tuple[str, ...] | None  # the credentials that a job gets, by name or pattern. None stands for all


def withheld(env: Mapping[str, str], granted: Iterable[str]) -> set[str]:
    """The names of the variables that an agent does not get. `granted` holds names, or patterns such as AWS_*."""
    patterns = list(granted)
    kept = {name for name in env if any(fnmatchcase(name, pattern) for pattern in patterns)}
    names = {name for name in env.keys() - kept if _is_credential(name, env[name])}
    tokens = {env[name] for name in names if len(env[name]) >= SHORTEST_TOKEN}
    copies = {name for name in env.keys() - kept if env[name] in tokens and not re.search(HARMLESS, name)}
    return names | copies


def without_credentials(env: Mapping[str, str], granted: Granted) -> tuple[dict[str, str], tuple[str, ...]]:
    """The variables of a check, a set-up or a hook, and the sockets that it may not reach."""
    if granted is None:
        return dict(env), ()
    taken = withheld(env, granted)
    kept = {name: value for name, value in env.items() if name not in taken}
    if "GOALWARD_REMOTE" in kept:
        kept["GOALWARD_REMOTE"] = re.sub("//[^/]*@", "//", kept["GOALWARD_REMOTE"])
    return kept, (*(env[name] for name in taken if is_socket(env[name])), *powerful_sockets())


def explain_withheld(env: Mapping[str, str], granted: Granted, named_in: str | None = None) -> str:
    """A clause on the variables that a job did not get, or only on those that a text names. "" if there are none."""
    names = sorted(withheld(env, granted)) if granted is not None else []
    if named_in is not None:
        names = [name for name in names if re.search(rf"\b{re.escape(name)}\b", named_in)]
    if not names:
        return ""
    verb = "is" if len(names) == 1 else "are"
    return f"{', '.join(names)} {verb} withheld, as the goal quotes text from GitHub (see `[sandbox] env`)"


def _is_credential(name: str, value: str) -> bool:
    name = name.upper()
    if re.search(HARMLESS, name):
        return False
    if re.fullmatch(OTHER_CREDENTIALS, name) or (re.search(OWNER, name) and re.search(SECRET, name)):
        return True
    # Under any other name, a token is known by its shape. As part of an index's address, it installs packages.
    data = value.encode(errors="replace")
    return any(kind in TOKEN_KINDS and start == 0 for start, _, kind in shapes_in(data))


def named_by_registries(checkout: Path) -> list[str]:
    """The variables that the project's registry settings use, such as NPM_TOKEN in an .npmrc: installs need those.

    They are read from the user's checkout, where no builder can add one.
    """
    folders = [checkout, *(entry for entry in checkout.iterdir() if os.path.isdir(entry))]
    files = [file for folder in folders for file in _registry_settings(folder)]
    text = "\n".join(map(text_of, files))
    names = re.findall(REFERENCE, text)
    for registry in re.findall(CARGO_REGISTRY, text):
        names.append(f"CARGO_REGISTRIES_{registry.upper().replace('-', '_')}_TOKEN")
    return sorted(set(names))


def _registry_settings(folder: Path) -> list[Path]:
    files = [file for pattern in REGISTRY_SETTINGS.split() for file in glob(pattern, root_dir=folder)]
    return [folder / file for file in files if os.path.isfile(folder / file)]


@lru_cache(maxsize=8)
def granted_variables(checkout: Path, sandbox: SandboxSettings) -> tuple[str, ...]:
    """The credentials that every agent of a project gets."""
    return (*sandbox.env, *named_by_registries(checkout))
