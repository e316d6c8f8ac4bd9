"""What the journal of a scratch goal says about its blanked functions."""

from goalward.policy import events as on
from goalward.store.journal import Journal


def events_of(p, kind):
    journal = Journal(p.repo / ".git/goalward/g/journal.db")
    try:
        return [event for *_, event in journal.read() if isinstance(event, kind)]
    finally:
        journal.close()


def noticing(p):
    """Each task's record, from the last gate that it passed."""
    return {task: said.noticing for gate in events_of(p, on.GatePassed) for task, said in gate.remarks.items()}


def experiments(p):
    """The labels of the runs on blanked trees."""
    return [event.label for event in events_of(p, on.CheckStarted) if event.label.endswith(" blanked")]
