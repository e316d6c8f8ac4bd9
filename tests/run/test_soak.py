"""Twenty goals through the real Claude Code and Codex, whose providers fail at random. Nobody helps."""

import json
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import cycle

import pytest
from mock_account import Account
from mock_model import Rule, serve

from goalward.git.repo import Repo
from goalward.store.goals import Goal

GOALS = 20
AT_ONCE = 4
SEED = 1
CHANCE = 0.12  # that a request in calm weather starts a trouble
SPELL_SECONDS = (1, 8)  # from one that the CLI sits out to one that it does not
TROUBLES = ("drop", "server error", "rate limit", "spent quota", "expired login", "stall")
PLAN = {
    "tasks": [
        {"id": "T1", "title": "Greet", "files": ["hello.txt"], "check": "grep hello hello.txt"},
        {"id": "T2", "title": "Part", "files": ["bye.txt"], "check": "grep bye bye.txt"},
    ]
}
RULES = [
    {"when": "Write your plan now.", "say": json.dumps(PLAN)},
    {"when": "Carry out task T1 now.", "run": "echo hello > hello.txt"},
    {"when": "Carry out task T2 now.", "run": "echo bye > bye.txt"},
    {"when": "Judge it now.", "say": '{"decision": "complete", "reason": "It greets and parts."}'},
    {"say": '{"findings": []}'},
]


class Weather:
    """Gets between a server and its rules. The order of troubles is seeded; which call meets one is up to timing."""

    def __init__(self, server, account):
        self.account = account
        self.dice = random.Random(f"{SEED} {account.cli}")
        self.lock = threading.Lock()
        self.met = Counter()
        self.order = cycle(self.dice.sample(TROUBLES, len(TROUBLES)))
        self.spell = Rule()
        self.spell_ends = 0
        self.calm = server.match
        server.match = self.match

    def match(self, *request, **details):
        with self.lock:
            if time.time() < self.spell_ends:
                return self.spell
            if self.dice.random() < CHANCE:
                return self._start(next(self.order))
        return self.calm(*request, **details)

    def _start(self, trouble):
        self.met[trouble] += 1
        seconds = self.dice.randint(*SPELL_SECONDS)
        if trouble == "stall":
            return Rule(delay=2 * seconds, drop=True)
        if trouble == "expired login":
            self.account.expire()
            return Rule(status=401)
        self.spell_ends = int(time.time()) + seconds
        self.spell = {
            "drop": Rule(drop=True),
            "server error": Rule(status=self.dice.choice((500, 502))),
            "rate limit": Rule(status=429, retry_after=seconds),
            "spent quota": self._spent_quota(),
        }[trouble]
        return self.spell

    def _spent_quota(self):
        if self.account.cli == "codex":
            return Rule(status=429, error={"type": "usage_limit_reached", "resets_at": self.spell_ends})
        said = {"status": "rejected", "representative-claim": "five_hour", "reset": str(self.spell_ends)}
        return Rule(status=429, headers={f"anthropic-ratelimit-unified-{name}": text for name, text in said.items()})


def run_goal(p, number):
    agents = ["--agent", "claude", "--agent", "codex"] if number % 2 else ["--agent", "codex", "--agent", "claude"]
    words = ("run", "Greet and part", "-g", f"g{number}", "--check", "cat hello.txt bye.txt", "--yes")
    run = p.cli(*words, *agents, "--attempts", "1", timeout=1800)
    (p.root / f"g{number}.out").write_text(run.stdout + run.stderr)
    return run.returncode


@pytest.mark.soak
@pytest.mark.timeout(3600)
@pytest.mark.needs("claude", "codex")
def test_twenty_goals_finish_with_no_failed_task_whatever_the_providers_do(p):
    (p.repo / "goalward.toml").unlink()
    began = time.monotonic()
    weathers = []
    with ExitStack() as stack:
        for cli in ("claude", "codex"):
            server = stack.enter_context(serve(p.root / cli, *RULES))
            server.log = None
            account = Account(server, cli, p.home, seconds_left=-60)
            account.delay = 0.3
            p.env |= account.env
            weathers.append(Weather(server, account))
        p.env["HTTPS_PROXY"] = weathers[0].account.env["HTTPS_PROXY"]  # Claude Code renews its login through that
        with ThreadPoolExecutor(AT_ONCE) as pool:
            statuses = list(pool.map(lambda number: run_goal(p, number), range(GOALS)))

    states = [Goal.find(f"g{number}", Repo.find(p.repo)).state for number in range(GOALS)]
    print(f"{statuses.count(0)} of {GOALS} goals done in {time.monotonic() - began:.0f} s,", end=" ")
    print(f"with {sum(state.calls.count for state in states)} calls")
    for weather in weathers:
        account = weather.account
        print(account.cli, dict(weather.met), f"{account.renewals} renewals, {account.reuses} reused tokens")
    assert statuses == [0] * GOALS
    assert not any(progress.failures for state in states for progress in state.tasks.values())
    assert all(weather.account.user_can_renew() for weather in weathers)
    assert all(set(weather.met) == set(TROUBLES) for weather in weathers)
