"""Any agent that speaks the Agent Client Protocol, through `agents/bridge.py`, which prints signals as they are."""

import sys

import msgspec

from goalward.agents.driver import Driver, Invocation, Launch, option
from goalward.agents.signals import Json, Signal


def launch(call: Invocation) -> Launch:
    # -P and -E keep the workspace's own modules from standing in for the bridge's.
    argv = [sys.executable, "-P", "-E", "-m", "goalward.agents.bridge", *option("--resume", call.resume)]
    argv += [*option("--model", call.model), *option("--effort", call.effort)]
    if call.web:
        argv += ["--web"]
    return Launch([*argv, "--", *call.command])


def read_event(event: Json) -> list[Signal]:
    return msgspec.convert([event], list[Signal])


DRIVER = Driver(launch, read_event)
