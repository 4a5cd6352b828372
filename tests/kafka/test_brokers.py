import asyncio

import pytest

from hippostream.kafka.brokers import Brokers


async def test_a_deadline_that_falls_while_a_client_closes_is_not_lost(settings):
    admin = await Brokers(settings).admin()
    with pytest.raises(TimeoutError):
        async with asyncio.timeout(0):
            await admin.close()
    await admin.close()
