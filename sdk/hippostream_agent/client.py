"""The five requests that an agent makes of a gateway."""

import asyncio
import logging
import os
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import httpx

from hippostream_agent.background import connections, sync_and_async
from hippostream_agent.bodies import encoded, without_advice

DEFAULT_URL = "http://127.0.0.1:19080"
DEFAULT_DEADLINE = 1.0

_PUBLISHING_DEADLINES = 3  # late advice is of no use, while a late record still is
_MISSES_BEFORE_A_REST, _REST = 3, 30
_LOOPBACK = ("127.0.0.1", "::1", "localhost")

log = logging.getLogger("hippostream_agent")


@dataclass(frozen=True)
class Advice:
    text: str | None = None
    """For the prompt. None when there is nothing worth saying, or the gateway did not answer."""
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
        self._url = (url or _setting("URL") or DEFAULT_URL).rstrip("/")
        key, tenant = (key or _setting("KEY")).strip(), tenant or _setting("TENANT")
        self._headers = {"Content-Type": "application/json"}
        self._headers |= {"Authorization": f"Bearer {key}"} if key else {}
        self._query = {"tenant": tenant} if tenant else {}
        self._deadline = deadline or float(_setting("DEADLINE_S") or DEFAULT_DEADLINE)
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
        """For a run so far. `tools` are those on offer, as whole definitions or as names."""
        if time.monotonic() < self._rests_until:
            return Advice()
        fields = {"messages": messages, "run_id": run_id, "tools": tools, "scope": scope}
        options = {"data_subject": data_subject, "where": where, "max_chars": max_chars}
        with failing_open("no advice"), self._counting_misses():
            reply = await self._post("advise", encoded(fields | options), self._deadline)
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
    ) -> bool:
        """Publishes a run as a trajectory, and says whether the gateway took it."""
        fields = {"id": run_id, "messages": messages, "group": group, "outcome": outcome}
        labels = {
            "tools": tools,
            "scope": scope,
            "data_subject": data_subject,
            "metadata": metadata,
        }
        return await self._publish("trajectories", fields | labels, "the run was not recorded")

    @sync_and_async
    async def feedback(self, run_id: str, *, correct: bool) -> bool:
        """Publishes a verdict on a run, and says whether the gateway took it."""
        fields = {"problem_id": run_id, "correct": correct}
        return await self._publish("feedback", fields, "the feedback was not recorded")

    @sync_and_async
    async def recall(self, /, text: str, **options: Any) -> list[dict[str, Any]]:
        """Takes the options of /v1/recall. Its items hold other runs' data, unmasked."""
        with failing_open("nothing was recalled"):
            reply = await self._post("recall", encoded({"text": text, **options}), self._deadline)
            return list(reply["items"])
        return []

    @sync_and_async
    async def forget(self, data_subject: str, *, deadline: float = 60) -> None:
        """Returns once all of a person's data is out of the memory, or raises `NotForgotten`."""
        try:
            body = encoded({"data_subject": data_subject})
            receipt = await self._post("retractions", body, deadline, wait=True, timeout=deadline)
            if receipt["status"] != "retracted":
                raise _Refused(f"the receipt says {receipt['status']}: {receipt['error']}")
        except Exception as error:
            raise NotForgotten(_cause(error)) from error

    async def _publish(self, topic: str, fields: Mapping[str, Any], loss: str) -> bool:
        with failing_open(loss):
            body = without_advice(encoded(fields))
            reply = await self._post(topic, body, _PUBLISHING_DEADLINES * self._deadline)
            return bool(reply["ids"])
        return False

    async def _post(self, route: str, body: bytes, deadline: float, **query: Any) -> Any:
        url = httpx.URL(f"{self._url}/v1/{route}")
        http = connections(is_local=url.host in _LOOPBACK)
        try:
            # httpx's own timeouts begin anew with every byte.
            async with asyncio.timeout(deadline):
                response = await http.post(
                    url, content=body, params=self._query | query, headers=self._headers
                )
        except TimeoutError:
            raise TimeoutError(f"the gateway did not answer within {deadline:g} s") from None
        if not response.is_success:
            raise _Refused(f"the gateway answered {response.status_code}: {response.text[:500]}")
        return response.json()

    @contextmanager
    def _counting_misses(self) -> Iterator[None]:
        """A gateway that hangs must not cost every step of every run the whole deadline."""
        try:
            yield
        except TimeoutError:
            self._misses += 1
            if self._misses >= _MISSES_BEFORE_A_REST:
                self._rests_until = time.monotonic() + _REST
                log.warning("hippostream: no advice will be asked for in the next %d s", _REST)
            raise
        self._misses = 0


class _Refused(Exception):
    pass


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
    return str(error) if isinstance(error, _Refused | TimeoutError) else repr(error)


def _setting(name: str) -> str:
    return os.environ.get(f"HIPPOSTREAM_{name}", "")
