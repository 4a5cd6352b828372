"""Agents that do their jobs through a load balancer, and the model that follows their scripts."""

import asyncio
import itertools
import json
import re
import time
from contextlib import suppress
from dataclasses import dataclass, field

import httpx2

from tests.faults.long_runs.jobs import Conversation, Job
from tests.support.servers.upstream import ToolCall

PATIENCE_S = 0.5

_ASKS_FOR_A_SUMMARY = "Your task is to create a detailed summary of the conversation so far."
_SYSTEM_PROMPT = "You are a careful engineer."
_THINKING_S = 0.05  # so that a fault finds some requests at the model
_CALL_ID = re.compile(r"call_[0-9a-f]{12}")
_ADVICE = re.compile(r"<hippostream>.*</hippostream>")
_REQUEST = ""
"""It stands for the user's request, where a call's id stands for that call's result."""


@dataclass
class Exchange:
    """A request whose reply the agent has got."""

    run_id: str | None
    held: list
    """The messages that it brought."""
    advice: dict
    """By message, what the model saw in them."""
    seconds: float = 0
    retries: int = 0


@dataclass
class Held:
    """A conversation as it went."""

    job: Job
    conversation: Conversation
    exchanges: list = field(default_factory=list)


class Model:
    """Like a real one, it gives a call a new id each time that it is asked."""

    def __init__(self):
        self.scripts, self.advice_seen = {}, {}

    def __call__(self, request):
        attempt = request.headers["x-attempt"]
        self.advice_seen[attempt] = {
            found[0] if (found := _CALL_ID.search(text)) else _REQUEST: advice[0]
            for text in map(str, request.prompt)
            if (advice := _ADVICE.search(text))
        }
        if isinstance(script := self.scripts[attempt], str):
            return script
        time.sleep(script.thinking_s + _THINKING_S)
        return ToolCall(script.tool, script.arguments)


class Balancer:
    """It takes a request to the other gateway when one fails it or keeps it waiting."""

    def __init__(self, http, addresses, model):
        self.is_impatient = False
        """It is only while a gateway is frozen, so that a busy machine causes no retries."""
        self.replies_to_lose = 0
        self.retries = 0
        self.statuses = []
        """Those of the responses that were no success."""
        self._http, self._addresses, self._model = http, addresses, model
        self._attempts = map(str, itertools.count())
        self._latest, self._left_open = {}, set()

    async def ask(self, job, body, script):
        """Returns the response, the advice that the model had seen for it, and the retries."""
        side = self._latest.get(job.person, len(self._latest)) + (not job.is_sticky)
        tries = 0
        while True:
            self._latest[job.person], attempt = side + tries, next(self._attempts)
            self._model.scripts[attempt] = script
            asking = asyncio.create_task(self._post(job, body, attempt, side + tries))
            await self._wait_for(asking, PATIENCE_S * 2**tries + getattr(script, "thinking_s", 0))
            if not asking.done():
                self._give_up_on(asking)
            elif (response := asking.result()) is None:
                await asyncio.sleep(0.1 * tries)
            elif self.replies_to_lose:
                self.replies_to_lose -= 1
            else:
                return response, self._model.advice_seen[attempt], tries
            self.retries, tries = self.retries + 1, tries + 1

    async def wait_for_stragglers(self):
        await asyncio.gather(*self._left_open, return_exceptions=True)

    async def _wait_for(self, asking, patience_s):
        while not asking.done():
            await asyncio.wait([asking], timeout=patience_s)
            if self.is_impatient:
                return

    def _give_up_on(self, asking):
        """Some balancers hang up, and others leave the gateway to finish."""
        self._left_open.add(asking)
        if len(self._left_open) % 2:
            asking.cancel()

    async def _post(self, job, body, attempt, side):
        named = {"Tenant": job.tenant, "Scope": job.scope, "Subject": job.person, "Run": job.name}
        headers = {f"X-Hippostream-{name}": value for name, value in named.items() if value}
        url = f"http://{self._addresses[side % len(self._addresses)]}/proxy/v1/{job.api}"
        with suppress(httpx2.TransportError):
            headers["X-Attempt"] = attempt
            response = await self._http.post(url, json=body, headers=headers)
            if response.is_success:
                return response
            self.statuses.append(response.status_code)
        return None


class Agents:
    def __init__(self, balancer):
        self.held = []
        self.requests = 0
        self.clock = time.perf_counter
        self._balancer = balancer
        self._allowed, self._has_changed = float("inf"), asyncio.Condition()

    async def allow(self, requests):
        """The agents pause once they have made this many in all."""
        async with self._has_changed:
            self._allowed = requests
            self._has_changed.notify_all()

    async def do(self, jobs):
        async def one(job):
            for conversation in job.conversations:
                await self._converse(job, conversation)

        await asyncio.gather(*map(one, jobs))

    async def _converse(self, job, conversation):
        self.held.append(held := Held(job, conversation))
        history = {_REQUEST: [{"role": "user", "content": conversation.request}]}
        for number, step in enumerate(conversation.steps):
            if number < conversation.resumed_at:
                call_id = ToolCall(step.tool, step.arguments).id
            else:
                call_id = _CALL_ID.search(await self._ask(held, history, step))[0]
            if step.subagent:
                await self._converse(job, step.subagent)
            history[call_id] = _MESSAGES[job.api](call_id, step)
            if (window := conversation.window) and len(history) > 2 * window:
                history = {id_: history[id_] for id_ in (_REQUEST, *list(history)[-window:])}
        if not conversation.last_words:
            history["summary"] = [{"role": "user", "content": _ASKS_FOR_A_SUMMARY}]
        await self._ask(held, history, conversation.last_words or "Much is done.")

    async def _ask(self, held, history, script):
        async with self._has_changed:
            await self._has_changed.wait_for(lambda: self.requests < self._allowed)
            self.requests += 1
        body = _body(held.job, [message for each in history.values() for message in each])
        started = self.clock()
        response, advice, retries = await self._balancer.ask(held.job, body, script)
        run_id = response.headers.get("x-hippostream-run")
        held.exchanges.append(
            Exchange(run_id, list(history), advice, self.clock() - started, retries)
        )
        return response.text


def _body(job, messages):
    body = {"model": "scripted", "stream": job.is_streamed}
    if job.api == "responses":
        return body | {"instructions": _SYSTEM_PROMPT, "input": messages, "store": False}
    if job.api == "messages":
        return body | {"system": _SYSTEM_PROMPT, "messages": messages}
    return body | {"messages": [{"role": "system", "content": _SYSTEM_PROMPT}, *messages]}


def _as_completions(call_id, step):
    function = {"name": step.tool, "arguments": json.dumps(step.arguments)}
    call = {"id": call_id, "type": "function", "function": function}
    return [
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call_id, "content": step.result},
    ]


def _as_messages(call_id, step):
    call = {"type": "tool_use", "id": call_id, "name": step.tool, "input": step.arguments}
    result = {"type": "tool_result", "tool_use_id": call_id, "content": step.result}
    return [{"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]


def _as_responses(call_id, step):
    call = {"name": step.tool, "arguments": json.dumps(step.arguments)}
    return [
        {"type": "function_call", "call_id": call_id, **call},
        {"type": "function_call_output", "call_id": call_id, "output": step.result},
    ]


_MESSAGES = {
    "chat/completions": _as_completions,
    "messages": _as_messages,
    "responses": _as_responses,
}
