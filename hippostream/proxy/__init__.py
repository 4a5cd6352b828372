"""The proxy: it stands between an agent and its LLM, adds advice, and records each run."""

from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager

from hippostream.client import Client
from hippostream.outages import together
from hippostream.proxy.deadline import Deadline
from hippostream.proxy.recorder import Recorder
from hippostream.proxy.relay import Relay
from hippostream.proxy.tracker import Tracker


@asynccontextmanager
async def open_proxy(client: Client) -> AsyncIterator[Relay]:
    """On the way out, the runs that were held back are published."""
    settings, recorder = client.settings, Recorder(client)
    deadline = Deadline(settings.proxy_deadline_s)
    tracker = Tracker(await client.memory(), await client.advisor(), recorder, deadline, settings)
    relay = Relay(settings.upstream_url or settings.llm_url, tracker)
    async with aclosing(recorder), aclosing(relay), together() as tasks:
        recording = tasks.create_task(recorder.run())
        yield relay
        recording.cancel()
