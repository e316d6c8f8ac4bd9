"""Which events start the commit's own workflows. They say that CI is coming before GitHub lists any of it."""

import yaml
from msgspec import Struct

from goalward.probes.git import git, git_names

PATH_FILTERS = {"paths", "paths-ignore"}
FILTERS = {*PATH_FILTERS, "branches", "branches-ignore", "tags", "tags-ignore", "types"}


class Trigger(Struct, frozen=True):
    """An event on which a workflow runs."""

    event: str
    filtered: bool = False  # it runs only for some branches or paths, so it may rightly never start
    by_paths: bool = False  # it runs only when certain files change


def read_triggers(commit: str) -> set[Trigger]:
    triggers = set()
    for path in git_names("ls-tree", "-z", "--name-only", "--full-tree", commit, ".github/workflows/"):
        if path.endswith((".yml", ".yaml")):
            triggers |= triggers_in(git("show", f"{commit}:{path}") or "")
    return triggers


def triggers_in(text: str) -> set[Trigger]:
    """The triggers of one workflow file, whose `on` is an event, a list of events, or events with their filters."""
    try:
        workflow = yaml.load(text, yaml.BaseLoader)  # which leaves the key `on` as text, and not as true
    except (yaml.YAMLError, RecursionError):
        return {Trigger("push", filtered=True)}  # GitHub reports a broken file as a failed run of the push
    events = workflow.get("on") if isinstance(workflow, dict) else None
    if isinstance(events, str):
        return {Trigger(events)}
    if isinstance(events, list):
        return {Trigger(str(event)) for event in events}
    if isinstance(events, dict):
        return {_trigger(event, settings) for event, settings in events.items()}
    return set()


def _trigger(event: str, settings: object) -> Trigger:
    keys = set(settings) if isinstance(settings, dict) else set()
    return Trigger(event, filtered=bool(keys & FILTERS), by_paths=bool(keys & PATH_FILTERS))
