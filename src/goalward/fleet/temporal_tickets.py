"""Temporal's part: a *ticket* is a standalone activity that tells a node's worker to run a job, or to cancel it.

Anyone on loopback can talk to Temporal, sandboxed agents included. So a ticket names a job and holds nothing else, a
worker obeys only one that is signed, and no result is taken from Temporal. For the same reason, Temporal's own
cancellation, which nobody signs, ends no job.
"""

import asyncio
import hmac
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from datetime import timedelta
from ipaddress import ip_address

from temporalio import activity
from temporalio.client import ActivityFailureError, Client
from temporalio.common import ActivityIDConflictPolicy, RetryPolicy
from temporalio.exceptions import ApplicationError
from temporalio.runtime import Runtime, TelemetryConfig
from temporalio.service import HttpConnectProxyConfig, RPCError, RPCStatusCode, TLSConfig
from temporalio.worker import Worker

from goalward.errors import UserError
from goalward.store.settings import FleetSettings

HEARTBEAT = timedelta(seconds=2)
RETRY = RetryPolicy(timedelta(seconds=0.2), maximum_interval=timedelta(seconds=2))
LIFETIME = timedelta(hours=6)  # so that a dead coordinator's tickets expire; a living one hands in another
REFUSALS = (RPCStatusCode.UNIMPLEMENTED, RPCStatusCode.PERMISSION_DENIED, RPCStatusCode.UNAUTHENTICATED)

Runtime.set_default(Runtime(telemetry=TelemetryConfig(logging=None)), error_if_already_set=False)


def sign(key: bytes, *words: str) -> str:
    return hmac.new(key, "\0".join(words).encode(), "sha256").hexdigest()


def tls_for(fleet: FleetSettings) -> TLSConfig | None:
    """How to encrypt the connection to the user's cluster. None for loopback, or where the settings say so.

    It names the cluster, since a worker dials its own end of the tunnel and must still check the cluster's certificate.
    """
    if not fleet.temporal or fleet.tls is False:
        return None
    host = fleet.temporal.partition("/")[0].rsplit(":", 1)[0].strip("[]")
    if fleet.tls is None and _is_loopback(host):
        return None
    return TLSConfig(domain=host)


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


async def connect(address: str, fleet: FleetSettings, proxy: HttpConnectProxyConfig | None = None) -> Client:
    """Connect to HOST:PORT/NAMESPACE. A connection that should use TLS is never tried again without it."""
    host, _, namespace = address.partition("/")
    tls = tls_for(fleet)
    try:
        return await Client.connect(
            host, namespace=namespace, identity="goalward", tls=tls or False, http_connect_proxy_config=proxy
        )
    except (RuntimeError, ValueError) as error:
        fix = "Check `temporal` under [fleet] in the settings, and that the node's sshd allows forwarding."
        if tls:
            fix += " Both machines must trust the cluster's certificate. If it has no TLS, set `tls = false` there."
        raise UserError(f"Temporal does not answer: {error}", fix) from None


class TaskQueue:
    """The task queue of one goal on one node, as the coordinator sees it."""

    def __init__(self, client: Client, name: str, key: bytes) -> None:
        self.name = name
        self._client = client
        self._key = key

    async def hand_in(self, action: str, job: str) -> None:
        """Wait until a worker has done this, or Temporal has lost track of it.

        The same ticket twice is one activity. When its heartbeats stop, Temporal gives it to the node's next worker.
        """
        try:
            await self._client.execute_activity(
                action,
                args=[job, sign(self._key, action, job)],
                id=f"{self.name}/{action}/{job}",
                task_queue=self.name,
                schedule_to_close_timeout=LIFETIME,
                heartbeat_timeout=3 * HEARTBEAT,
                retry_policy=RETRY,
                id_conflict_policy=ActivityIDConflictPolicy.USE_EXISTING,
            )
        except RPCError as error:
            if error.status in REFUSALS:
                fix = "The fleet needs a Temporal server with standalone activities: version 1.31 or newer."
                raise UserError(f"Temporal refuses the job: {error.message}", fix) from None
        except ActivityFailureError:
            pass


async def _with_heartbeats(work: Awaitable[None]) -> None:
    """Wait for the work. If Temporal gives up on the activity, the work goes on, for the retry to join."""
    task = asyncio.ensure_future(work)
    while not task.done():
        with suppress(TimeoutError):
            await asyncio.wait_for(asyncio.shield(task), HEARTBEAT.total_seconds())
        activity.heartbeat()


def worker(client: Client, queue: str, key: bytes, actions: Mapping[str, Callable[[str], Awaitable[None]]]) -> Worker:
    """A Temporal worker that calls an action with the job of each ticket that is signed with `key`."""

    def define(action: str) -> Callable[[str, str], Awaitable[None]]:
        @activity.defn(name=action)
        async def obey(job: str, signature: str) -> None:
            if not hmac.compare_digest(signature.encode(), sign(key, action, job).encode()):
                raise ApplicationError("the ticket is not signed by this worker's coordinator", non_retryable=True)
            await _with_heartbeats(actions[action](job))

        return obey

    return Worker(
        client,
        task_queue=queue,
        activities=[define(action) for action in actions],
        max_concurrent_activities=10_000,  # the coordinator decides what a node can bear
        max_heartbeat_throttle_interval=HEARTBEAT,
    )
