"""Agents and applications that use the gateway while the faults go on, each with a tenant's key."""

import asyncio
import itertools
import json
import random
import re
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

import httpx2

from hippostream.outages import together
from tests.faults.load import MARKS
from tests.support.servers.upstream import ToolCall

_LONGEST_WAIT = 3600  # a write waits for as long as a rebuild takes


@dataclass(frozen=True)
class Served:
    tenant: str | None
    """Of the key that was sent."""
    path: str
    status: int
    text: str


@dataclass(frozen=True)
class Conversation:
    tenant: str
    task: str
    last_words: str


def agents_model(request):
    """It calls a table that is missing, then the tenant's own, and then it answers."""
    messages = request.json["messages"]
    mark, job = re.match(r"Count (\w+)'s crates for job (\d+)", messages[0]["content"]).groups()
    tables = ["crates", f"{mark}_crates"][sum(each["role"] == "tool" for each in messages) :]
    if tables:
        return ToolCall("run_sql", {"query": f"SELECT COUNT(*) FROM {tables[0]}"})
    return f"{mark} has 7 crates for job {job}."


class Callers:
    def __init__(self, client):
        self.served = []
        self.conversations = []
        """Those that reached their end."""
        self._client = client
        self._keys = {}
        self._numbers = itertools.count()
        self._is_over = False

    async def make_keys(self):
        keys = (await self._client.memory()).api_keys
        self._keys = {tenant: (await keys.create(tenant, "write"))[0] for tenant in MARKS}

    @asynccontextmanager
    async def calling(self, seed, pause):
        """The block's end waits for what is in flight."""
        url = f"http://{self._client.settings.gateway}"
        async with (
            httpx2.AsyncClient(base_url=url, timeout=None, trust_env=False) as self._http,
            together() as tasks,
        ):
            for habit in (self._converse, self._look, self._write, self._ask, self._omit_the_key):
                tasks.create_task(self._keep_up(habit, random.Random(seed), pause))
            yield
            self._is_over = True

    async def _keep_up(self, habit, chance, pause):
        while not self._is_over:
            with suppress(httpx2.TransportError):  # the gateway is being restarted
                await habit(chance.choice(list(MARKS)), next(self._numbers))
            await asyncio.sleep(pause)

    async def _converse(self, tenant, number):
        task = f"Count {MARKS[tenant]}'s crates for job {number}."
        messages = [{"role": "user", "content": task}]
        while reply := await self._call(tenant, "/proxy/v1/chat/completions", messages=messages):
            messages.append(said := reply["choices"][0]["message"])
            if not said.get("tool_calls"):
                return self.conversations.append(Conversation(tenant, task, said["content"]))
            [call] = said["tool_calls"]
            is_right = MARKS[tenant] in call["function"]["arguments"]
            result = "[(7,)]" if is_right else "Error: no such table 'crates'"
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
        return None

    async def _look(self, tenant, number):
        """For another tenant's texts, which would match better than its own."""
        other = random.Random(number).choice([MARKS[each] for each in MARKS if each != tenant])
        await self._call(tenant, "/v1/recall", text=f"{other} has 20 crates and sells 4.")
        for path in ("/v1/sources?limit=5", "/v1/problems?limit=5", "/v1/failures"):
            await self._call(tenant, path)

    async def _write(self, tenant, number):
        path = f"/v1/documents?wait=true&timeout={_LONGEST_WAIT}"
        await self._call(tenant, path, id=f"web{number}", text=f"{MARKS[tenant]} rents a van.")

    async def _ask(self, tenant, number):
        problem = f"{MARKS[tenant]} has {number} lamps and sells 4. How many are left?"
        path = f"/v1/problems?timeout={_LONGEST_WAIT}"
        await self._call(tenant, path, id=f"web{number}", problem=problem)

    async def _omit_the_key(self, *_):
        await self._call(None, "/v1/whoami")

    async def _call(self, tenant, path, **body):
        """The response's JSON, if it is a success."""
        key = self._keys.get(tenant)
        headers = {"X-Hippostream-Key": key, "Authorization": f"Bearer {key}"} if key else {}
        method = "POST" if body else "GET"
        response = await self._http.request(method, path, json=body or None, headers=headers)
        self.served.append(Served(tenant, path, response.status_code, response.text))
        return json.loads(response.text) if response.is_success else None
