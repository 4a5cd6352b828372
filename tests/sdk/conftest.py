"""One stream worker, gateway and scripted upstream for all these tests, and a tenant for each."""

import asyncio
import socket
import uuid
from contextlib import closing

import httpx2
import pytest

from hippostream.stack.ports import free_ports
from hippostream_agent import Hippostream
from tests.support import patience
from tests.support.commands import Command
from tests.support.samples.agents import OTHER_TASK, TASK, repaired
from tests.support.samples.runs import says
from tests.support.servers.upstream import ScriptedUpstream, harbour_model
from tests.support.waiting import eventually

PATIENCE = 60  # as a deadline, so that a busy machine fails no test


class Tenant:
    def __init__(self, url, name=None):
        self.url, self.name = url, name or uuid.uuid4().hex
        self.memory = Hippostream(url, tenant=self.name, deadline=PATIENCE)
        self.environment = {
            "HIPPOSTREAM_URL": url,
            "HIPPOSTREAM_TENANT": self.name,
            "HIPPOSTREAM_DEADLINE_S": str(PATIENCE),
        }

    async def request(self, method, path, **options):
        async with httpx2.AsyncClient(
            params={"tenant": self.name}, timeout=PATIENCE, trust_env=False, verify=False
        ) as http:
            return (await http.request(method, f"{self.url}/v1/{path}", **options)).json()

    async def learn(self, steps=None):
        """Stores two people's runs that took these steps, which is the least that teaches."""
        runs = [
            {"messages": says("user", t) + (steps or repaired()[1:])} for t in (TASK, OTHER_TASK)
        ]
        await self.request("POST", "trajectories", params={"wait": True}, json=runs)

    async def runs(self, count):
        """Waits until it has just so many, and returns them."""
        assert await self.holds(count) == count
        return [
            await self.run(each["id"]) for each in (await self.request("GET", "sources"))["sources"]
        ]

    async def stats(self):
        return await self.request("GET", "stats")

    async def holds(self, count):
        """Waits for that many runs and for the workers to be idle, and says how many there are."""

        async def has_settled():
            is_there = (await self.stats())["trajectories"] >= count
            return is_there and not (await self.request("GET", "activity"))["trajectories"]["lag"]

        await eventually(has_settled)
        return (await self.stats())["trajectories"]

    async def run(self, run_id, condition=bool):
        """Waits for it."""
        found = {}

        async def is_stored():
            found.update(await self.request("GET", f"sources/{run_id}"))
            return "source" in found and condition(found["source"])

        await eventually(is_stored)
        return found["source"]


@pytest.fixture(autouse=True)
def no_telemetry(monkeypatch):
    monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "true")
    monkeypatch.setenv("PYDANTIC_AI_NO_VERSION_CHECK", "1")
    for name in ("LANGSMITH", "LANGCHAIN"):
        monkeypatch.setenv(f"{name}_TRACING", "false")
        monkeypatch.setenv(f"{name}_TRACING_V2", "false")


@pytest.fixture(autouse=True)
def state(monkeypatch, tmp_path):
    """The folder in which the SDK keeps what it has not sent."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    return tmp_path / "state" / "hippostream"


@pytest.fixture(scope="session")
def shared_upstream():
    with closing(ScriptedUpstream()) as upstream:
        yield upstream


@pytest.fixture
def upstream(shared_upstream):
    shared_upstream.reply, shared_upstream.requests = harbour_model, []
    return shared_upstream


@pytest.fixture(scope="session")
def stack(services, shared_upstream):
    own = {"namespace": f"test-{uuid.uuid4().hex[:8]}", "partitions": 2}
    own |= {"upstream_url": shared_upstream.url, "proxy_deadline_s": PATIENCE}
    own |= {"gateway": f"127.0.0.1:{free_ports(1)[0]}"}
    settings = services.model_copy(update=own)
    with (
        closing(Command(settings, "stream-worker")) as worker,
        closing(Command(settings, "gateway", module=patience.__name__)) as gateway,
    ):
        asyncio.run(worker.ready())
        asyncio.run(gateway.ready())
        yield settings


@pytest.fixture
def tenant(stack):
    return Tenant(f"http://{stack.gateway}")


@pytest.fixture(params=["down", "hung"])
def broken_gateway(request):
    """The URL of a port that refuses connections, or that takes them and never answers."""
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if request.param == "hung":
            port.listen(128)
        yield f"http://127.0.0.1:{port.getsockname()[1]}"
