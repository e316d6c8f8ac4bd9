"""The part of the state that is about agent calls."""

from msgspec import Struct, field

from goalward.policy.events import CallPlaced
from goalward.policy.records import Call, Purpose, Window

# Dollars for a million tokens, where an agent's price is not known.
ASSUMED_PRICE_IN = 3
ASSUMED_PRICE_OUT = 15


class Spending(Struct, omit_defaults=True):
    """The sum of some calls."""

    calls: int = 0
    seconds: float = 0
    tokens: int = 0
    cost: float = 0
    unpriced: int = 0  # calls whose cost is unknown
    assumed_cost: float = 0  # of the tokens that those calls reported; it counts towards the limit, and is not shown
    cached_tokens: int = 0  # those of `tokens` that the provider read from its cache


class Health(Struct):
    """How an agent, or one of its models, has been behaving."""

    until: float = 0  # when its rest ends
    reason: str = ""
    rests: int = 0  # in a row
    limits: tuple[float, ...] = ()  # when the recent ones came
    cap: int | None = None  # on its calls at once, after repeated limits
    crashes: int = 0  # in a row
    shunned_until: float = 0  # for those crashes, as long as there is another agent to wait for
    false_starts: int = 0  # in a row: crashes before the model had done anything
    was_refused: bool = False  # its login, since its last success
    racers: tuple[str, ...] = ()  # the calls that were under way at that refusal, or at its first false start
    logged_out: bool = False
    windows: tuple[Window, ...] = ()  # of its subscription
    reserved_until: float = 0  # it rests until then, since only the user's reserve is left


class Complaint(Struct, frozen=True):
    """A call that brought no usable reply."""

    purpose: Purpose
    task: str
    tree: str
    agent: str
    why: str


class Calls(Struct):
    """The calls under way, and what the earlier ones have shown."""

    count: int = 0
    open: dict[str, Call] = {}
    places: dict[str, CallPlaced] = {}  # by call
    unwanted: set[str] = set()  # open calls that are to be ended
    complaints: dict[str, list[Complaint]] = {}  # by `Call.key`
    health: dict[str, Health] = {}  # by agent, and by `health.model_key`
    refused_tools: dict[str, str] = {}  # what to tell the user of each, by its name
    spent: Spending = field(default_factory=Spending)
    spent_by_role: dict[str, Spending] = {}
    spent_by_agent: dict[str, Spending] = {}

    def complaints_about(self, call: Call) -> list[Complaint]:
        """The earlier tries of this call or, for a shared review, those of the candidate that has had the most."""
        return max((self.complaints.get(key, []) for key in call.keys), key=len)
