"""The five requests that an agent makes of a gateway."""

import asyncio
import logging
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import httpx

from hippostream_agent.background import connections, sync_and_async
from hippostream_agent.bodies import encoded, without_advice
from hippostream_agent.gateway import (
    MISSES_BEFORE_A_REST,
    REST,
    Gateway,
    Late,
    Refused,
    check_taken,
)
from hippostream_agent.outbox import Outbox, is_worth_keeping, sending

log = logging.getLogger("hippostream_agent")


@dataclass(frozen=True)
class Advice:
    text: str | None = None
    """Put it in the prompt. It is None if nothing is worth saying, or no answer came."""
    trigger: str | None = None
    """The moment: `start`, `before_call`, `failure` or `repetition`."""
    items: Sequence[Mapping[str, Any]] = ()
    """The lessons that it was made from."""
    group: str | None = None
    """The run's side of the trial. Pass it on to `record`."""


class NotForgotten(Exception):
    """The gateway did not confirm that the data is gone. Asking again does no harm."""


class Hippostream:
    """A gateway's client. Each method blocks, and has an `aio` to await: `await m.advise.aio(…)`.

    Only `forget` raises. The others log why they failed, and return nothing or False.
    """

    def __init__(
        self,
        url: str | None = None,
        *,
        key: str | None = None,
        tenant: str | None = None,
        deadline: float | None = None,
    ) -> None:
        """What is not given is read from HIPPOSTREAM_URL, _KEY, _TENANT and _DEADLINE_S."""
        self._gateway = Gateway(url, key, tenant, deadline)
        self._outbox = Outbox(self._gateway)
        self._catching_up: asyncio.Task[None] | None = None
        self._misses, self._rests_until = 0, 0.0

    @sync_and_async
    async def advise(
        self,
        messages: Sequence[Any],
        *,
        run_id: str | None = None,
        tools: Sequence[Any] = (),
        scope: str | None = None,
        data_subject: str | None = None,
        where: Mapping[str, Any] | None = None,
        max_chars: int | None = None,
    ) -> Advice:
        """Asks for advice on a run so far. `tools` are whole definitions, or names."""
        if time.monotonic() < self._rests_until:
            return Advice()
        fields = {"messages": messages, "run_id": run_id, "tools": tools, "scope": scope}
        options = {"data_subject": data_subject, "where": where, "max_chars": max_chars}
        with failing_open("no advice"), self._counting_misses():
            reply = await self._post("advise", encoded(fields | options), self._gateway.deadline)
            self._catch_up()
            return Advice(reply["advice"], reply["trigger"], reply["items"], reply["group"])
        return Advice()

    @sync_and_async
    async def record(
        self,
        messages: Sequence[Any],
        *,
        run_id: str | None = None,
        tools: Sequence[Any] = (),
        scope: str | None = None,
        group: str | None = None,
        outcome: str | None = None,
        data_subject: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        usage: Mapping[str, int] | None = None,
        begun_at: float | None = None,
    ) -> bool:
        """Publishes a run as a trajectory, and says whether the gateway has taken it yet.

        `usage` has the run's `prompt_tokens` and `completion_tokens`. `begun_at` is in seconds
        since 1970: a run that was begun before its data subject was forgotten is not stored.
        """
        fields: dict[str, Any] = {
            "id": run_id,
            "messages": messages,
            "group": group,
            "outcome": outcome,
        }
        fields |= {"usage": usage, "begun_at": begun_at and round(begun_at * 1000)}
        labels = {
            "tools": tools,
            "scope": scope,
            "data_subject": data_subject,
            "metadata": metadata,
        }
        return await self._publish("trajectories", fields | labels, "the run was not recorded")

    @sync_and_async
    async def feedback(self, run_id: str, *, correct: bool) -> bool:
        """Publishes a verdict on a run, and says whether the gateway has taken it yet."""
        fields = {"problem_id": run_id, "correct": correct}
        return await self._publish("feedback", fields, "the feedback was not recorded")

    @sync_and_async
    async def recall(self, /, text: str, **options: Any) -> list[dict[str, Any]]:
        """Takes the options of /v1/recall. Its items hold other runs' data, unmasked."""
        with failing_open("nothing was recalled"):
            body = encoded({"text": text, **options})
            reply = await self._post("recall", body, self._gateway.deadline)
            return list(reply["items"])
        return []

    @sync_and_async
    async def forget(self, data_subject: str, *, deadline: float = 60) -> None:
        """Returns once all of a person's data is out of the memory, or raises `NotForgotten`."""
        try:
            self._outbox.forget(data_subject)
            body = encoded({"data_subject": data_subject})
            receipt = await self._post("retractions", body, deadline, wait="true", timeout=deadline)
            status = receipt["status"]
        except Exception as error:
            raise NotForgotten(_cause(error)) from error
        if status != "retracted":
            raise NotForgotten(f"the receipt says {status}: {receipt.get('error')}")

    async def _publish(self, topic: str, fields: Mapping[str, Any], loss: str) -> bool:
        with failing_open(loss):
            body, made_at = without_advice(encoded(fields)), time.time()
            try:
                await self._send(topic, body)
            except Exception as error:
                if not is_worth_keeping(error):
                    raise
                log.warning("hippostream: %s: %s; it is kept to be sent later", loss, _cause(error))
                self._outbox.keep(topic, body, fields.get("data_subject"), made_at)
                return False
            # A short program ends with its record, and would never get to the earlier ones.
            await asyncio.wait([self._catch_up()], timeout=self._gateway.deadline)
            return True
        return False

    def _catch_up(self) -> asyncio.Task[None]:
        """Sends what was kept, in the background, now that the gateway has answered."""
        task, loop = self._catching_up, asyncio.get_running_loop()
        if not task or task.done() or task.get_loop() is not loop:  # a fork has a new loop
            task = self._catching_up = loop.create_task(self._send_kept())
        return task

    async def _send_kept(self) -> None:
        with failing_open("what was kept has not all been sent"):
            for claim in self._outbox.claims():
                with sending(claim) as event:
                    await self._send(*event)

    async def _send(self, topic: str, body: bytes) -> None:
        check_taken(await self._post(topic, body, self._gateway.publishing_deadline))

    async def _post(self, route: str, body: bytes, deadline: float, **query: Any) -> Any:
        url, headers = self._gateway.url_of(route, **query), self._gateway.headers
        http = connections(is_local=self._gateway.is_local)
        try:
            # httpx's own timeouts begin anew with every byte.
            async with asyncio.timeout(deadline):
                response = await http.post(url, content=body, headers=headers)
        except TimeoutError:
            raise Late(deadline) from None
        if not response.is_success:
            raise Refused(response.status_code, response.text)
        return response.json()

    @contextmanager
    def _counting_misses(self) -> Iterator[None]:
        try:
            yield
        except TimeoutError:
            self._misses += 1
            if self._misses >= MISSES_BEFORE_A_REST:
                self._rests_until = time.monotonic() + REST
                log.warning("hippostream: no advice will be asked for in the next %d s", REST)
            raise
        self._misses = 0


@contextmanager
def failing_open(loss: str) -> Iterator[None]:
    """Whatever goes wrong with the memory, the agent goes on."""
    try:
        yield
    except Exception as error:  # noqa: BLE001
        log.warning("hippostream: %s: %s", loss, _cause(error))


def _cause(error: Exception) -> str:
    if isinstance(error, httpx.TransportError):
        return f"the gateway cannot be reached: {error!r}"
    return str(error) if isinstance(error, Refused | Late) else repr(error)
