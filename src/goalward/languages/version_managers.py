"""mise and asdf, which choose a toolchain by the folder that a command runs in."""

import re
from pathlib import PurePosixPath

from goalward.languages.jobs import Cache, JobFacts, Tools
from goalward.languages.language import Language

VERSIONS = ".tool-versions"
STATE = "{xdg}/goalward-mise"  # in place of the user's own state, whose list of trusted files a job must not add to


class VersionManagers(Language):
    """A workspace is a new folder, in another place than the checkout."""

    tools = Tools(
        runners="mise asdf",
        launchers="mise exec, mise x, asdf exec",
        caches=(Cache("mise", "MISE_CACHE_DIR", "{cache}/mise"), Cache("mise", "", STATE)),
        redirects="MISE_PROJECT_ROOT MISE_CONFIG_ROOT MISE_ORIGINAL_CWD",
    )

    def environment(self, job: JobFacts) -> dict[str, str]:
        trusted = [job.variables.get("MISE_TRUSTED_CONFIG_PATHS"), job.workspace]
        variables = {
            "MISE_TRUSTED_CONFIG_PATHS": ":".join(filter(None, trusted)),
            "MISE_STATE_DIR": job.place(STATE),
        }
        for tool, version in _versions_left_behind(job).items():
            for name in (f"ASDF_{tool}_VERSION", f"MISE_{tool}_VERSION"):
                variables[name] = job.variables.get(name, version)
        return variables


def _versions_left_behind(job: JobFacts) -> dict[str, str]:
    """The versions that hold in the checkout through a file that git does not track, or that lies above it."""
    if job.read(f"{job.workspace}/{VERSIONS}") is not None:
        return {}
    checkout = PurePosixPath(job.checkout)
    found: dict[str, str] = {}
    for folder in reversed([checkout, *checkout.parents]):
        if not PurePosixPath(job.workspace).is_relative_to(folder):
            lines = re.findall(r"(?m)^([\w-]+)[ \t]+([^\s#]+)", job.read(f"{folder}/{VERSIONS}") or "")
            found |= {tool.upper().replace("-", "_"): version for tool, version in lines}
    return found
