"""From settings and flags to the rules that policy obeys."""

from collections.abc import Collection, Sequence

from msgspec import Struct
from msgspec.structs import replace

from goalward import agents
from goalward.errors import UserError
from goalward.jobs.access import has_fleet
from goalward.jobs.capacity import default_jobs, machine_size
from goalward.policy.calls.by_hand import CLOSING, PERSON, includes_person, is_person
from goalward.policy.records import Choice, Flags, Role, Rules
from goalward.policy.reviews.lenses import BY_MODE
from goalward.store.settings import AgentSettings, Settings

ROLES: tuple[Role, ...] = ("plan", "build", "review", "judge")
LANDINGS_BETWEEN_MILESTONES = 5
LANDINGS_BETWEEN_STANDARD_MILESTONES = 10  # several tasks land after each shared review


class Capacity(Struct, frozen=True):
    """What the goal's machines have between them."""

    jobs: int
    cores: int
    memory: int
    agents_elsewhere: tuple[str, ...] = ()  # those that a node may have, which therefore need not be installed here


def rules_for(settings: Settings, flags: Flags, needs_agent: bool = True) -> Rules:
    """The rules of a run. Where no agent is needed and there is none, every call is left to a person."""
    capacity = _capacity(settings, flags, needs_agent)
    roles = _roles(settings, flags, needs_agent, capacity.agents_elsewhere)
    in_use = {choice.agent for choices in roles.values() for choice in choices}
    review = flags.review or settings.review
    lenses = () if review == "off" else (*BY_MODE[review], *settings.lenses)
    asked_every = flags.review_every or settings.review_every
    usual_every = LANDINGS_BETWEEN_STANDARD_MILESTONES if review == "standard" else LANDINGS_BETWEEN_MILESTONES
    rules = Rules(
        roles=roles,
        stronger=_stronger_models(in_use),
        caps={name: agent.jobs for name, agent in settings.agents.items() if name in in_use and agent.jobs},
        vendors={name: agents.vendor(name, settings.agents.get(name, AgentSettings())) for name in in_use},
        jobs=flags.jobs or settings.jobs or capacity.jobs,
        check_jobs=settings.check_jobs,
        cores=capacity.cores,
        memory=capacity.memory,
        review=review,
        review_every=usual_every if asked_every is None else asked_every,
        milestones_asked=asked_every is not None,
        lenses=tuple(dict.fromkeys(lenses)),
    )
    return _with_limits(rules, settings, flags)


def _with_limits(rules: Rules, settings: Settings, flags: Flags) -> Rules:
    limits = settings.limits
    return replace(
        rules,
        attempts=flags.attempts or limits.attempts,
        rounds=flags.rounds or limits.rounds,
        time=flags.time or limits.time,
        cost=flags.cost or limits.cost,
        tokens=flags.tokens or limits.tokens,
    )


def _capacity(settings: Settings, flags: Flags, needs_agent: bool) -> Capacity:
    here = Capacity(default_jobs(), *machine_size())
    if has_fleet() or flags.nodes:
        return _fleet_capacity(here, settings, flags.nodes, needs_agent)
    return here


def _fleet_capacity(here: Capacity, settings: Settings, names: Sequence[str], needs_agent: bool) -> Capacity:
    from goalward.fleet import nodes  # an extra

    if not needs_agent:  # a goal that only has to be stopped or judged is not held up by a node that has left
        names = [name for name in names if name in (*nodes.recorded(), nodes.HERE)]
    parts = [here] if nodes.includes_here(names) else []
    elsewhere: list[str] = []
    for node in nodes.chosen(names):
        parts.append(Capacity(node.capacity, node.facts.cores, node.facts.memory))
        elsewhere += [name for name, agent in settings.agents.items() if agent.command]
        elsewhere += [name for name, logged_in in node.facts.agents.items() if logged_in is not False]
    return Capacity(
        jobs=sum(part.jobs for part in parts),
        cores=sum(part.cores for part in parts),
        memory=sum(part.memory for part in parts),
        agents_elsewhere=tuple(elsewhere),
    )


def _roles(
    settings: Settings, flags: Flags, needs_agent: bool, elsewhere: Collection[str]
) -> dict[str, tuple[Choice, ...]]:
    """Who does each role, in order of preference."""
    for entry in flags.agents:
        _require(_agent_of(entry), settings, elsewhere)
    available = list(dict.fromkeys((*agents.installed(settings), *elsewhere)))
    roles: dict[str, tuple[Choice, ...]] = {}
    for role in ROLES:
        entries = _entries(role, settings, flags, available)
        if needs_agent:
            _require_first(entries or settings.roles.get(role, ()), settings, elsewhere)
        roles[role] = _choices(entries, role, flags) or (PERSON,)
    if available and includes_person(roles["review"] + roles["judge"]):
        roles[CLOSING] = (*_choices(available, "review", flags), PERSON)
    return roles


def _entries(role: Role, settings: Settings, flags: Flags, available: Sequence[str]) -> Sequence[str]:
    """`--agent` names the builders, and stands in for every role that the settings leave open."""
    if role == "build" and flags.agents:
        return flags.agents
    listed = settings.roles.get(role, ())
    if not listed:
        return flags.agents or available
    usable = [entry for entry in listed if _agent_of(entry) in available or is_person(_agent_of(entry))]
    return usable or flags.agents


def _agent_of(entry: str) -> str:
    """The name in NAME, NAME:MODEL or NAME:MODEL:EFFORT."""
    return entry.partition(":")[0]


def _require_first(entries: Sequence[str], settings: Settings, elsewhere: Collection[str]) -> None:
    if not entries:
        fix = f"Install one of {', '.join(agents.BUILT_IN)}, or define your own under [agents.NAME] in goalward.toml."
        raise UserError("No agent was found on PATH.", f"{fix} `goalward demo` needs none.")
    _require(_agent_of(entries[0]), settings, elsewhere)


def _require(agent: str, settings: Settings, elsewhere: Collection[str]) -> None:
    if not is_person(agent) and agent not in elsewhere:
        agents.require(agent, settings)


def _choices(entries: Sequence[str], role: Role, flags: Flags) -> tuple[Choice, ...]:
    """Each entry as a choice. `--fast` and `--max` give the model and the effort that it leaves open."""
    choices = []
    for entry in entries:
        choice = Choice(*entry.split(":", 2))
        model, effort = agents.preset(choice.agent, role, flags.tier)
        choices.append(replace(choice, model=choice.model or model, effort=choice.effort or effort))
    return tuple(choices)


def _stronger_models(names: Collection[str]) -> dict[str, Choice]:
    """For each agent that has one, the model that a task goes to when it keeps failing."""
    stronger = {}
    for name in names:
        model, effort = agents.preset(name, "build", "max")
        if model or effort:
            stronger[name] = Choice(name, model, effort)
    return stronger
