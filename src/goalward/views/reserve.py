"""For which of a goal's agents `--reserve` holds."""

from collections.abc import Iterator

from goalward.agents.subscriptions import reports_use
from goalward.policy.calls.by_hand import is_person
from goalward.policy.state import State
from goalward.store.settings import AgentSettings, Settings
from goalward.views.style import listed


def reserve_lines(state: State, settings: Settings) -> Iterator[str]:
    if not state.flags.reserve:
        return
    named = [choice.agent for choices in state.rules.roles.values() for choice in choices]
    named += [task.agent.partition(":")[0] for task in state.current.tasks if task.agent]
    in_use = [name for name in dict.fromkeys(named) if not is_person(name)]
    reporting = [name for name in in_use if reports_use(name, settings.agents.get(name, AgentSettings()))]
    silent = [name for name in in_use if name not in reporting]
    if reporting:
        yield f"· {state.flags.reserve:g}% of any subscription is kept in reserve for {listed(reporting, 10)}"
    if silent:
        yield f"! no reserve can be kept for {listed(silent, 10)}: the remaining quota is not reported"
