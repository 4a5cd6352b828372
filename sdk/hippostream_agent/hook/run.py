"""A run that lasts between the hook's processes, as a journal on disk."""

import json
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from hippostream_agent.bodies import Fields, encoded, plain, shortened, without_advice
from hippostream_agent.calls import Call, as_warning
from hippostream_agent.gateway import Gateway, append_privately, digest
from hippostream_agent.hook.sending import ask, reporting
from hippostream_agent.outbox import Outbox

_LONGEST_TEXT = 16_000
_ABANDONED = 24 * 3600
_UNKNOWN_REQUEST = "A task that was handed to a subagent."


class JournalledRun:
    """Hooks for calls that are made at once run at once, so each only adds lines to the journal.

    The agent's own transcript would not do: it lags behind the events, and its format is not fixed.
    """

    def __init__(self, gateway: Gateway, journal: Path) -> None:
        self.gateway, self._journal = gateway, journal
        self._clear()
        with suppress(FileNotFoundError):
            for line in journal.read_bytes().splitlines():
                with suppress(ValueError):  # a hook may have been killed as it wrote
                    self._apply(json.loads(line))

    @classmethod
    def of(cls, gateway: Gateway, session_id: str, agent_id: str | None) -> Self:
        name = f"{digest(session_id)}-{digest(agent_id or '')}"
        return cls(gateway, gateway.folder("runs") / name)

    @property
    def call_ids(self) -> set[str | None]:
        """Gives the ids of the calls that have a result, or that a warning stood in for."""
        return {*self._results, *self._warned.values()}

    @property
    def unanswered(self) -> dict[str, Fields]:
        """Gives by their ids the calls that were noted as started and have no result."""
        return {id_: call for id_, call in self._started.items() if id_ not in self._results}

    def begin(self, cwd: str | None) -> None:
        from hippostream_agent.hook.workplace import labels_for, written_lessons

        folder, begun_at = Path(cwd or "."), round(time.time() * 1000)
        self.note(id=os.urandom(16).hex(), begun_at=begun_at, labels=labels_for(folder))
        if lessons := written_lessons(folder):
            self.note(known=[{"role": "system", "content": lessons}])

    def add(self, *messages: Fields) -> None:
        self.note(messages=messages)

    def note(self, **entry: Any) -> None:
        entry = shortened(plain(entry), _LONGEST_TEXT)
        append_privately(self._journal, f"\n{json.dumps(entry)}".encode())
        self._apply(entry)

    def advice(self, *pending: Fields) -> str | None:
        messages = [*self._known, *self._messages, *pending]
        return ask(self.gateway, encoded({"run_id": self.id, "messages": messages, **self._labels}))

    def warning(self, call: Call) -> str | None:
        """Returns a result to give in place of running the call, once for the same call."""
        if (key := digest(call.key)) in self._warned or not (advice := self.advice(call.message)):
            return None
        self.note(warned={key: call.id})
        return as_warning(advice)

    def record(self) -> None:
        """Puts it in the outbox if it has grown, as the agent may kill a hook that is sending."""
        if self.id and len(self._steps) > self._recorded:
            fields = {"id": self.id, "begun_at": self._begun_at, "messages": self._messages}
            body = without_advice(encoded(fields | self._labels))
            with reporting("the run was not recorded"):
                subject = self._labels["data_subject"]
                Outbox(self.gateway).keep("trajectories", body, subject, time.time())
                self.note(recorded=len(self._steps))

    def close(self) -> None:
        self.record()
        self._journal.unlink(missing_ok=True)
        self._clear()

    @property
    def _messages(self) -> list[Fields]:
        return [{"role": "user", "content": self.request or _UNKNOWN_REQUEST}, *self._steps]

    def _clear(self) -> None:
        self.id: str | None = None
        self.request: Any = None
        self._begun_at, self._recorded = 0, 0
        self._labels: Fields = {}
        self._known: list[Fields] = []
        self._steps: list[Fields] = []
        self._results: dict[str | None, Fields] = {}
        self._started: dict[str, Fields] = {}
        self._warned: dict[str, str | None] = {}

    def _apply(self, entry: Fields) -> None:
        if "id" in entry:
            self.id, self._begun_at, self._labels = entry["id"], entry["begun_at"], entry["labels"]
        self.request = entry.get("request", self.request)
        self._known = entry.get("known", self._known)
        self._recorded = entry.get("recorded", self._recorded)
        self._warned |= entry.get("warned", {})
        self._started |= entry.get("started", {})
        messages = entry.get("messages", [])
        results = {each["tool_call_id"]: each for each in messages if each["role"] == "tool"}
        # Two hooks that run at once may both find a result in the agent's log.
        if not any(id_ in self._started and id_ in self._results for id_ in results):
            self._steps += messages
            self._results |= results
        for call_id, content in entry.get("shown", {}).items():
            if content and call_id in self._results:
                self._results[call_id]["content"] = content


def runs_of_session(gateway: Gateway, session_id: str) -> Iterator[JournalledRun]:
    """Yields its own run and those of its subagents."""
    for journal in gateway.folder("runs").glob(f"{digest(session_id)}-*"):
        yield JournalledRun(gateway, journal)


def runs_left_behind(gateway: Gateway) -> Iterator[JournalledRun]:
    for journal in gateway.folder("runs").glob("*-*"):
        with suppress(FileNotFoundError):
            if journal.stat().st_mtime < time.time() - _ABANDONED:
                yield JournalledRun(gateway, journal)
