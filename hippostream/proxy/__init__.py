"""The proxy: it stands between an agent and its LLM, adds advice, and records each run."""

from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager

from hippostream.bookkeeping.proxy_skips import ProxySkips
from hippostream.client import Client
from hippostream.outages import together
from hippostream.proxy.deadline import Deadline
from hippostream.proxy.keeper import Keeper
from hippostream.proxy.outbox import Outbox
from hippostream.proxy.recorder import Recorder
from hippostream.proxy.relay import Relay
from hippostream.proxy.skips import Skips
from hippostream.proxy.tracker import Tracker


@asynccontextmanager
async def open_proxy(client: Client) -> AsyncIterator[Relay]:
    """On the way out, the work that missed its deadline is finished, and all is published."""
    settings, memory, advisor = client.settings, await client.memory(), await client.advisor()
    outbox, skips = Outbox(client, memory), Skips(ProxySkips(memory.database, settings.namespace))
    recorder, deadline = Recorder(memory, outbox, settings), Deadline(settings.proxy_deadline_s)
    relay = Relay(Tracker(memory, advisor, Keeper(memory, recorder), deadline, skips, settings))
    async with aclosing(outbox), aclosing(recorder), aclosing(relay), together() as tasks:
        chores = [tasks.create_task(each.run()) for each in (outbox, recorder, skips)]
        yield relay
        await deadline.finish(settings.timings.drain)
        for chore in chores:
            chore.cancel()
