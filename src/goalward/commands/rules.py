"""From settings and flags to the rules that policy obeys."""

from collections.abc import Collection

from msgspec import Struct
from msgspec.structs import replace

from goalward import agents
from goalward.errors import UserError
from goalward.policy.records import HOST, Choice, Flags, Role, Rules
from goalward.system.access import has_fleet
from goalward.system.capacity import default_jobs, machine_size
from goalward.system.settings import AgentSettings, Settings

ROLES: tuple[Role, ...] = ("plan", "build", "review", "judge")
FINAL_REVIEWS = {"standard": ("correctness", "security", "architecture"), "fast": ("correctness",), "off": ()}


class Means(Struct, frozen=True):
    """What the goal's machines have between them."""

    jobs: int
    cores: int
    memory: int
    elsewhere: tuple[str, ...] = ()  # agents that a node may have, which therefore need not be installed here


def _means(settings: Settings, flags: Flags, needs_agent: bool) -> Means:
    here = Means(default_jobs(), *machine_size())
    if not (has_fleet() or flags.nodes):
        return here
    from goalward.fleet import nodes

    # A goal that only has to be stopped or judged is not held up by a node that has left the fleet.
    names = flags.nodes if needs_agent else [name for name in flags.nodes if name in (*nodes.recorded(), nodes.HERE)]
    chosen = nodes.chosen(names)
    parts = [Means(node.capacity, node.facts.cores, node.facts.memory) for node in chosen]
    parts += [here] if nodes.includes_here(names) else []
    defined = [name for name, agent in settings.agents.items() if agent.command and chosen]
    found = [name for node in chosen for name, login in node.facts.agents.items() if login is not False]
    jobs, cores, memory = map(sum, zip(*((part.jobs, part.cores, part.memory) for part in parts), strict=True))
    return Means(jobs, cores, memory, (*defined, *found))


def rules_for(settings: Settings, flags: Flags, needs_agent: bool = True) -> Rules:
    """Where no agent is needed and there is none, every call is left to whoever uses `task take`."""
    means = _means(settings, flags, needs_agent)
    for named in flags.agents:
        _require(named, settings, means.elsewhere)
    roles = {role: _choices(role, settings, flags, needs_agent, means.elsewhere) for role in ROLES}
    names = {choice.agent for choices in roles.values() for choice in choices}
    stronger = {name: Choice(name, *agents.preset(name, "build", "max")) for name in names}
    review, limits = flags.review or settings.review, settings.limits
    return Rules(
        roles={str(role): choices for role, choices in roles.items()},
        stronger={name: choice for name, choice in stronger.items() if choice.model or choice.effort},
        caps={name: cap for name in names if (cap := settings.agents.get(name, AgentSettings()).jobs)},
        jobs=flags.jobs or settings.jobs or means.jobs,
        check_jobs=settings.check_jobs,
        cores=means.cores,
        memory=means.memory,
        review=review,
        review_every=flags.review_every or settings.review_every,
        lenses=() if review == "off" else tuple(dict.fromkeys((*FINAL_REVIEWS[review], *settings.lenses))),
        attempts=flags.attempts or limits.attempts,
        rounds=flags.rounds or limits.rounds,
        time=flags.time or limits.time,
        cost=flags.cost or limits.cost,
        tokens=flags.tokens or limits.tokens,
    )


def _require(entry: str, settings: Settings, elsewhere: Collection[str]) -> None:
    if (name := entry.partition(":")[0]) != HOST and name not in elsewhere:
        agents.require(name, settings)


def _choices(
    role: Role, settings: Settings, flags: Flags, needs_agent: bool, elsewhere: Collection[str]
) -> tuple[Choice, ...]:
    """`--agent` names the builders, and stands in for every role that the settings leave open."""
    available = [*dict.fromkeys((*agents.installed(settings), *elsewhere)), HOST]
    listed = () if role == "build" and flags.agents else settings.roles.get(role, ())
    usable = [entry for entry in listed if entry.partition(":")[0] in available]
    entries = usable or flags.agents or ([] if listed else available[:-1])
    if not entries and needs_agent:
        if listed:
            agents.require(listed[0].partition(":")[0], settings)
        fix = f"Install one of {', '.join(agents.BUILT_IN)}, or define your own under [agents.NAME] in goalward.toml."
        raise UserError("No agent was found on PATH.", f"{fix} `goalward demo` needs none.")
    choices = [Choice(*entry.split(":", 2)) for entry in entries or [HOST]]
    if needs_agent:
        _require(choices[0].agent, settings, elsewhere)
    return tuple(_with_preset(choice, role, flags) for choice in choices)


def _with_preset(choice: Choice, role: Role, flags: Flags) -> Choice:
    model, effort = agents.preset(choice.agent, role, flags.tier)
    return replace(choice, model=choice.model or model, effort=choice.effort or effort)
