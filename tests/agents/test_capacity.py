import asyncio
import os
import socket
import subprocess
import time
from contextlib import ExitStack, suppress

import pytest
from agent_bench import Bench, coordinate

from goalward import agents
from goalward.jobs import capacity
from goalward.store.settings import AgentSettings


@pytest.mark.parametrize(("cores", "gigabytes", "jobs"), [(2, 24, 4), (64, 256, 8), (8, 5, 2), (1, 1, 1)])
def test_the_default_number_of_builders_follows_cores_and_memory(monkeypatch, cores, gigabytes, jobs):
    monkeypatch.setattr(capacity, "machine_size", lambda: (cores, gigabytes << 30))
    assert capacity.default_jobs() == jobs


def test_running_jobs_have_small_numbers_and_free_ports_of_their_own():
    with ExitStack() as held:
        slots, ports = zip(*(held.enter_context(capacity.job_slot()) for _ in range(100)), strict=True)
        assert slots == tuple(range(1, 101)) and len(set(ports)) == 100
        socket.create_server(("127.0.0.1", ports[-1])).close()
    with capacity.job_slot() as (slot, _):
        assert slot == 1


def test_a_job_that_outlives_its_coordinator_keeps_its_number():
    with ExitStack() as held:
        for _ in range(90):  # past the numbers that jobs of other tests have
            held.enter_context(capacity.job_slot())
        with suppress(KeyboardInterrupt), capacity.job_slot() as (taken, _):
            job = subprocess.Popen(["cat"], stdin=subprocess.PIPE, env=os.environ | {"GOALWARD_SLOT": str(taken)})
            raise KeyboardInterrupt
        with job, capacity.job_slot() as (slot, _):
            assert slot != taken
        with capacity.job_slot() as (slot, _):
            assert slot == taken


def test_calls_beyond_an_agents_cap_wait_their_turn():
    active, seen = set(), []

    async def call(number):
        async with capacity.agent_slot("some/agent", 2, heavy=False):
            active.add(number)
            seen.append(len(active))
            await asyncio.sleep(0.02)
            active.remove(number)

    coordinate(lambda _: asyncio.gather(*map(call, range(6))))
    assert len(seen) == 6 and max(seen) == 2


def test_a_call_that_outlives_its_coordinator_still_counts(tmp_path):
    bench = Bench(tmp_path, "mine", AgentSettings(("sh", "-c", "touch up; sleep 100"), jobs=1))
    key = agents.capacity_key("mine", bench.settings)
    bench.interrupt((bench.workspace / "up").exists, cancel=False)
    assert list(capacity.running_agents()) == [key]

    async def work(jobs):
        async def take():
            async with capacity.agent_slot(key, 1, heavy=False):
                pass

        _, waiting = await asyncio.wait([asyncio.create_task(take())], timeout=0.3)
        await jobs.cancel(str(bench.folder))
        await waiting.pop()

    coordinate(work)
    assert capacity.running_agents() == {}


def test_heavy_clis_start_one_after_another(monkeypatch):
    monkeypatch.setattr(capacity, "STARTUP_CPU", 0.2 * capacity.machine_size()[0])

    async def start():
        async with capacity.agent_slot("heavy", None, heavy=True):
            return time.time()

    began = time.time()
    assert max(coordinate(lambda _: asyncio.gather(start(), start(), start()))) - began > 0.39


def test_a_rest_lasts_until_its_latest_end_and_belongs_to_one_command():
    one, other = (agents.capacity_key("mine", AgentSettings((program,))) for program in ("a", "b"))
    later = time.time() + 600
    capacity.note_rest(one, later, "quota")
    capacity.note_rest(one, later - 500, "limit")
    capacity.note_rest(other, time.time() - 1, "over")
    assert capacity.rests() == {one: (later, "quota")}
