"""Ralph's prd.json: `userStories`, one at a time by `priority`."""

import math

from goalward.importers import records
from goalward.importers.draft import Draft

TITLES = ("project", "name", "title")
STORIES = ("userstories", "stories")


def read(data: object, draft: Draft) -> None:
    top = records.record(data)
    stories = [story for key in STORIES for story in records.records(top.get(key), "userStories")]
    if not stories:
        return
    draft.title = records.text(top, *TITLES)
    draft.body = records.as_prose(top, without=TITLES + STORIES)
    for story in sorted(stories, key=_priority):
        records.add(draft, story)
        if "priority" in story and _priority(story) == math.inf:
            draft.warn(f"the priority of {draft.tasks[-1].id} is not a number, so it comes after those that have one")


def _priority(story: records.Record) -> float:
    priority = records.number(story, "priority")
    return math.inf if priority is None else priority
