"""Which events start the commit's own workflows. They say that CI is coming before GitHub lists any of it."""

import yaml
from msgspec import Struct

from goalward.probes.git import git, git_names

FILTERS = {"branches", "branches-ignore", "paths", "paths-ignore", "tags", "tags-ignore", "types"}


class Trigger(Struct, frozen=True):
    """An event on which a workflow runs."""

    event: str
    filtered: bool  # it runs only for some branches or paths, so it may rightly never start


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
        return {Trigger(events, filtered=False)}
    if isinstance(events, list):
        return {Trigger(str(event), filtered=False) for event in events}
    if isinstance(events, dict):
        return {Trigger(event, _is_filtered(settings)) for event, settings in events.items()}
    return set()


def _is_filtered(settings: object) -> bool:
    return isinstance(settings, dict) and not FILTERS.isdisjoint(settings)
