"""The commands that a project's CI runs, and those that its notes for contributors show."""

import re
import shlex
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import yaml

from goalward.languages.commands import Command, Script, commands_in, joined
from goalward.languages.tree import strings, table

CI_FILES = """
    /.{github,gitea,forgejo}/workflows/*.{yml,yaml} /.{gitlab-ci,travis,drone,woodpecker}.yml /.circleci/config.yml
    /{azure,bitbucket}-pipelines.yml
"""
NOTES = """
    /{AGENTS,CLAUDE}.md
    /{,.github/,doc/,docs/}{CONTRIBUTING,contributing,DEVELOPMENT,development,HACKING}{,.md,.rst,.txt}
"""
STEP_LISTS = ("install", "before_script", "script", "commands", "steps")
ON_CHANGES = {"push", "pull_request", "merge_group", "workflow_call"}


@lru_cache(maxsize=64)
def jobs_in(text: str) -> list[list[Command]]:
    """The commands of each job that tries a change on Linux. A broken file has none."""
    try:
        # This loader makes no objects, and passes over tags such as GitLab's `!reference`.
        workflow = table(yaml.load(text, yaml.BaseLoader))
    except (yaml.YAMLError, RecursionError):
        return []
    triggers = workflow.get("on", "push")
    if ON_CHANGES.isdisjoint([*table(triggers), *strings(triggers), *strings([triggers])]):
        return []
    jobs = [job for job in _tables(workflow, set()) if _is_job(job)]
    return [[command for script in _scripts(job, workflow) for command in commands_in(script)] for job in jobs]


def commands_in_notes(text: str) -> list[Command]:
    """What a page shows as code. A single word within a sentence only names a program."""
    from markdown_it import MarkdownIt

    lines: list[str] = []
    for token in MarkdownIt().parse(text):
        if token.type in ("fence", "code_block"):
            lines += token.content.replace("\\\n", " ").splitlines()
        lines += [part.content for part in token.children or () if part.type == "code_inline" and " " in part.content]
    return [command for line in lines for command in commands_in(Script(line.strip().removeprefix("$ ")))]


def _tables(value: object, seen: set[int]) -> Iterator[dict[str, Any]]:
    """Every table in a YAML value, once however many aliases it has."""
    if not isinstance(value, dict | list) or id(value) in seen:
        return
    seen.add(id(value))
    if isinstance(value, dict):
        yield value
    for inner in value.values() if isinstance(value, dict) else value:
        yield from _tables(inner, seen)


def _is_job(job: dict[str, Any]) -> bool:
    is_elsewhere = any(re.match("(?i)windows|macos", machine) for machine in strings([job.get("runs-on")]))
    return not is_elsewhere and any(isinstance(job.get(key), list) for key in STEP_LISTS)


def _scripts(job: dict[str, Any], workflow: dict[str, Any]) -> Iterator[Script]:
    defaults = table(workflow, "defaults", "run") | table(job, "defaults", "run")
    steps = [step for key in STEP_LISTS if isinstance(job.get(key), list) for step in job[key]]
    for step in steps:
        fields = defaults | (table(step) or {"run": step}) | table(step, "run")
        text = "\n".join(strings([fields.get(key) for key in ("run", "command", "script", "bash")]))
        folder = joined("", "".join(strings([fields.get("working-directory")])))
        variables = {name: shlex.quote(value) for name, value in table(fields, "env").items() if isinstance(value, str)}
        is_optional = "if" in fields or fields.get("continue-on-error") == "true"
        yield Script(text, folder, variables, is_certain=not is_optional and _is_ordinary(job, steps))


def _is_ordinary(job: dict[str, Any], steps: list[Any]) -> bool:
    """Whether the job has to pass, and needs neither servers nor a preview of its toolchain."""
    if "services" in job or "true" in (job.get("continue-on-error"), job.get("allow_failure")):
        return False
    toolchains = strings([table(step).get("uses") for step in steps])
    toolchains += strings([table(step, "with").get("toolchain") for step in steps])
    return not any("nightly" in toolchain for toolchain in toolchains)
