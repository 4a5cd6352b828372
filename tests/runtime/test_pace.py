import asyncio
from contextlib import suppress

from hippostream.errors import Outage
from hippostream.runtime.health_checks import HealthChecks
from hippostream.runtime.pace import Pace
from hippostream.timings import Timings


async def test_a_chore_that_swallows_its_cancellation_is_stopped_all_the_same():
    begun = asyncio.Event()

    async def chore():
        if not begun.is_set():
            begun.set()
            with suppress(asyncio.CancelledError):
                await asyncio.Future()
        raise Outage("It is away.")

    repeating = asyncio.create_task(Pace(Timings()).repeat(chore))
    await begun.wait()
    repeating.cancel()
    await asyncio.wait([repeating])
    assert repeating.cancelled()


async def test_an_idle_process_leaves_its_chores_until_it_has_work_or_redis_is_emptied(memory):
    timings = Timings(idle_after=-1, idle_interval=3600, redis_patience=600)
    done, work, idle = [], [], Pace(timings)
    checks = HealthChecks(None, memory, idle, lambda: len(work))

    async def chores_after_a_look():
        await checks.look_for_news()
        for _ in range(20):
            await asyncio.sleep(0)
        return len(done)

    async def chore():
        done.append("chore")

    await checks.look_for_news()
    repeating = asyncio.create_task(idle.repeat(chore, every=0))
    assert [await chores_after_a_look() for _ in range(3)] == [1, 1, 1]
    work.append("event")
    assert [await chores_after_a_look() for _ in range(2)] == [2, 2]
    await memory.database.delete_matching(f"{memory.namespace}:*")
    assert await chores_after_a_look() == 3
    repeating.cancel()
