"""Beads' issues.jsonl: an issue a line. Epics are no tasks, but what blocks an epic blocks its children."""

from goalward.importers import records
from goalward.importers.draft import Draft, safe_id
from goalward.importers.records import Record, text


def read(data: object, draft: Draft) -> None:
    entries = [records.record(entry) for entry in records.as_list(data)]
    if not any(map(_is_issue, entries)):
        return
    draft.in_file_order = False
    Tracker(entries, draft).add_all()


class Tracker:
    """The issues of one file. An epic is two points in the implied order: its start and its end."""

    def __init__(self, entries: list[Record], draft: Draft) -> None:
        self.draft = draft
        # After a merge, an issue may have several lines: the last is the newest.
        self.issues = {_id(entry, line): entry for line, entry in enumerate(entries, 1) if text(entry, "id", "title")}
        self.live = {id: issue for id, issue in self.issues.items() if not _is_deleted(issue)}
        self.epics = {id: issue for id, issue in self.live.items() if _kind(issue) == "epic"}

    def add_all(self) -> None:
        for id in self.epics:
            self.draft.implied[self._start(id)] = []
            self._imply(self._end(id), self._start(id))
        for id in self.live:
            self._add(id)
        self._warn_of_empty_epics()

    def _add(self, id: str) -> None:
        parents = self._parents(id)
        for parent in parents:
            self._imply(self._start(id), self._start(parent))
            self._imply(self._end(parent), self._end(id))
        after = self._blocking_tasks(id)
        if id not in self.epics:
            epics = [text(self.epics[parent], "title") for parent in parents]
            records.add(self.draft, self.live[id] | {"epic": epics}, after=after)

    def _blocking_tasks(self, id: str) -> list[str]:
        """The tasks that block this task. A block with an epic at either end goes into the implied order."""
        after = []
        for other in _linked(self.live[id], "blocks"):
            if other not in self.issues:
                self.draft.warn(f"{id} waits for {other}, which is not in this file")
            elif other not in self.live:
                continue
            elif id not in self.epics and other not in self.epics:
                after.append(other)
            elif other not in self._parents(id) and id not in self._parents(other):
                self._imply(self._start(id), self._end(other))
        return after

    def _warn_of_empty_epics(self) -> None:
        with_children = {parent for id in self.live for parent in self._parents(id)}
        for id, epic in self.epics.items():
            if id not in with_children and records.status(epic) in records.OPEN:
                self.draft.warn(f"the epic {id} has no issues, so nothing of it will be built")

    def _parents(self, id: str) -> list[str]:
        return [other for other in _linked(self.live[id], "parent-child") if other in self.epics]

    def _start(self, id: str) -> str:
        return f"start of {id}" if id in self.epics else id

    def _end(self, id: str) -> str:
        return f"end of {id}" if id in self.epics else id

    def _imply(self, waiting: str, awaited: str) -> None:
        self.draft.implied.setdefault(waiting, []).append(awaited)


def _is_issue(entry: Record) -> bool:
    return "issuetype" in entry or ("id" in entry and "status" in entry)


def _id(issue: Record, line: int) -> str:
    return safe_id(text(issue, "id")) or f"line {line}"


def _is_deleted(issue: Record) -> bool:
    return "tombstone" in (_kind(issue), records.status(issue))


def _kind(issue: Record) -> str:
    return text(issue, "issuetype", "type").lower()


def _linked(issue: Record, kind: str) -> list[str]:
    """The ids at the other end of the issue's links of one kind."""
    links = records.records(issue.get("dependencies"), "dependencies")
    return [safe_id(text(link, "dependsonid", "title")) for link in links if (text(link, "type") or "blocks") == kind]
