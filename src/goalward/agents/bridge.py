"""One turn with an ACP agent, as a program: the prompt on standard input, signals on standard output.

ACP is a conversation over pipes, which would end with the coordinator. So this process is the job, and holds them.
It uses the SDK's connection and not its models, which refuse the extensions that real agents send.
"""

import argparse
import asyncio
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec
from acp import PROTOCOL_VERSION, RequestError, spawn_stdio_transport
from acp.connection import Connection

from goalward.agents.signals import ANSWERING, Activity, Finished, Json, Session, Signal, Spent, Trouble, total
from goalward.policy.records import Usage

AUTHENTICATION_REQUIRED = -32000


def emit(signal: Signal) -> None:
    sys.stdout.buffer.write(msgspec.json.encode(signal) + b"\n")
    sys.stdout.flush()


def read_update(update: Json) -> Iterator[Signal]:
    match update:
        case {"sessionUpdate": "agent_message_chunk", "content": {"text": text}}:
            yield Activity("text", text, partial=True)
        case {"sessionUpdate": "agent_thought_chunk"}:
            yield ANSWERING
        case {"sessionUpdate": "tool_call", "title": title}:
            yield Activity("tool", title)
        case {"sessionUpdate": "tool_call_update", "status": "completed" | "failed"}:
            parts = update.get("content") or []
            yield Activity("result", "".join(part.get("content", {}).get("text", "") for part in parts))
        case {"sessionUpdate": "usage_update", "cost": {"amount": amount, "currency": "USD"}} if amount:
            yield Spent(Usage(cost=amount), "session")


def permit(request: Json, web: bool) -> Json:
    """Answers a request for permission: the sandbox is the guard, so all but the web is allowed.

    It prefers "once", since an agent may save "always" for good.
    """
    answer = "reject" if request.get("toolCall", {}).get("kind") == "fetch" and not web else "allow"
    offered = {option.get("kind"): option.get("optionId") for option in reversed(request.get("options", []))}
    choice = offered.get(f"{answer}_once") or offered.get(f"{answer}_always")
    if not choice:
        return {"outcome": {"outcome": "cancelled"}}
    return {"outcome": {"outcome": "selected", "optionId": choice}}


class Turn:
    """One prompt to an ACP agent, and the answers to what the agent asks meanwhile."""

    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.prompted = False  # until then, updates replay the session's past
        self.last = ""

    async def answer(self, method: str, params: Any, is_notification: bool) -> Json | None:
        if method == "session/request_permission":
            return permit(params, self.options.web)
        if not is_notification:
            raise RequestError.method_not_found(method)
        if method == "session/update" and self.prompted:
            with suppress(TypeError, LookupError, AttributeError):
                for found in read_update(params["update"]):
                    emit(found)
                    self.last = found.text if isinstance(found, Activity) and found.kind == "text" else ""
        return None

    async def take(self, agent: Connection, prompt: str) -> Finished:
        """Opens or resumes a session, sends the prompt and waits for the turn to end."""
        hello = await agent.send_request("initialize", {"protocolVersion": PROTOCOL_VERSION, "clientCapabilities": {}})
        where = {"cwd": os.getcwd(), "mcpServers": []}
        if self.options.resume:
            session = {"sessionId": self.options.resume}
            try:
                opened = await agent.send_request("session/load", where | session) or {}
            except RequestError as error:
                return Finished(error=Trouble(f"Error resuming session: {error}"))
        else:
            opened = await agent.send_request("session/new", where)
            session = {"sessionId": opened["sessionId"]}
        emit(Session(session["sessionId"]))
        await self._choose_model(agent, session, opened)
        self.prompted = True
        reply = await agent.send_request("session/prompt", {**session, "prompt": [{"type": "text", "text": prompt}]})
        _emit_usage(reply)
        if (hello.get("agentInfo") or {}).get("name") == "Copilot" and self.last.startswith("Error: "):
            return Finished(error=Trouble(self.last))  # it reports a failure as a message, and ends the turn as usual
        reason = reply.get("stopReason")
        if reason != "end_turn":
            return Finished(error=Trouble(f"the agent stopped early: {reason}"))
        return Finished()

    async def _choose_model(self, agent: Connection, session: Json, opened: Json) -> None:
        """Sets the model and the effort, in whichever way the opened session offers."""
        choices = {option.get("category"): option.get("id") for option in opened.get("configOptions") or []}
        for category, value in (("model", self.options.model), ("thought_level", self.options.effort)):
            if value and category in choices:
                choice = {"configId": choices[category], "value": value}
                await agent.send_request("session/set_config_option", session | choice)
            elif value and category == "model":
                await agent.send_request("session/set_model", session | {"modelId": value})


def _emit_usage(reply: Json) -> None:
    usage = reply.get("usage") or (reply.get("_meta") or {}).get("usage")
    if usage:
        emit(Spent(_tokens(usage), "call"))


def _tokens(usage: Json) -> Usage:
    """Some agents count cached tokens among the input, and some beside it. Only their total tells which."""
    read = usage.get("inputTokens")
    written = usage.get("outputTokens")
    beside = total(usage, "cachedReadTokens", "cachedWriteTokens")
    if beside and total(usage, "totalTokens") >= total(usage, "inputTokens", "outputTokens") + beside:
        read = total(usage, "inputTokens") + beside
    return Usage(read, written, cached=usage.get("cachedReadTokens"))


def _http_status(error: RequestError) -> int | None:
    if error.code == AUTHENTICATION_REQUIRED:
        return 401
    if 400 <= error.code < 600:
        return error.code
    return None


async def converse(options: argparse.Namespace, prompt: str) -> int:
    """Starts the agent and takes one turn. Returns this program's exit status."""
    turn = Turn(options)
    async with (
        spawn_stdio_transport(*options.command, env=os.environ, shutdown_timeout=0.5) as (reader, writer, process),
        Connection(turn.answer, writer, reader) as agent,
    ):
        try:
            emit(await turn.take(agent, prompt))
        except RequestError as error:
            emit(Finished(error=Trouble(f"{error} {error.data or ''}", _http_status(error))))
        except ConnectionError:  # it died, so end as it did
            with suppress(TimeoutError):
                if await asyncio.wait_for(process.wait(), 2) == -signal.SIGKILL:
                    signal.raise_signal(signal.SIGKILL)
            return process.returncode or 1
    return 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    for flag in ("--resume", "--model", "--effort"):
        parser.add_argument(flag)
    parser.add_argument("--web", action="store_true")
    parser.add_argument("command", nargs="+")
    sys.exit(asyncio.run(converse(parser.parse_args(), sys.stdin.buffer.read().decode(errors="replace"))))
