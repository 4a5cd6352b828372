import asyncio
import gc
import weakref

import pytest

from hippostream.errors import Outage
from hippostream.outages import answering_within


async def test_a_silent_service_is_an_outage():
    with pytest.raises(Outage, match=r"Redis at here has not answered for 0\.01 s"):
        async with answering_within(0.01, "Redis", "here"):
            await asyncio.Event().wait()


async def test_a_deadline_leaves_no_work_for_the_garbage_collector():
    """Its pauses would fall on every twentieth recall."""

    async def ask():
        async with answering_within(60, "Redis"):
            pass

    gc.disable()
    try:
        task = weakref.ref(asyncio.create_task(ask()))
        for _ in range(3):
            await asyncio.sleep(0)
        assert task() is None
    finally:
        gc.enable()
