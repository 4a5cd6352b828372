"""All that a gateway knows of a run, which it keeps from one of the run's requests to the next."""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from cachetools import LRUCache

from hippostream.advice.following import Follower, RunCache
from hippostream.advice.moment import Moment, moment_of
from hippostream.lessons.history import History
from hippostream.memory import Memory
from hippostream.memory.model.utility import group_of
from hippostream.memory.store.side.transcripts import Past
from hippostream.memory.store.store import Store
from hippostream.proxy.apis.api import Json
from hippostream.proxy.request import ModelRequest, RequestMessage
from hippostream.proxy.transcript import (
    TranscriptEntry,
    id_of_part,
    in_parts,
    only_reply,
    restored,
    with_ids,
)
from hippostream.schemas import Group
from hippostream.schemas.fields import digest
from hippostream.schemas.inputs import RunUsage
from hippostream.settings import Settings

_MOST_SESSIONS = 10_000


@dataclass
class Session:
    """A run as of one request. The next request gets a session of its own, made from this one."""

    tenant: str
    run_id: str
    data_subject: str | None
    scope: str
    model: str | None
    is_named: bool = False
    is_aside: bool = False
    """The request is no step of the run. It has the run's advice put back, and nothing more."""
    is_identified: asyncio.Event = field(default_factory=asyncio.Event)
    part: str = ""
    """Tells apart the conversations that a caller gives one run id."""
    source_id: str = ""
    begun_at: int = 0
    """While it is not known, the run counts as older than any forgetting."""
    advice: dict[str | None, str] = field(default_factory=dict)
    """All that the run has had, by the fingerprint of the message that holds it."""
    told: dict[str, int] | None = None
    """As Redis has it noted, or None if it must be read again."""
    was_forgotten: bool = False
    """Whether its person was known to be forgotten when the request came."""
    drops_stale_thinking: bool = False
    links: list[str] = field(default_factory=list)
    """By these its next request is known, if that names no run."""
    usage: RunUsage | None = None
    """It is None unless this gateway has seen the usage of each of the run's replies."""

    messages: list[RequestMessage] = field(default_factory=list)
    """Those of the request, and then those of its reply."""
    transcript: list[TranscriptEntry] = field(default_factory=list)
    has_past: bool = False
    """Whether the transcript goes on from that of an earlier request, and is not read from this."""
    tools: list[Json] = field(default_factory=list)
    instructions: str = ""
    size: int = 0
    follower: Follower | None = None
    """It has read the earlier messages."""

    @property
    def fingerprint(self) -> str:
        return self.messages[-1].fingerprint if self.messages else ""

    @property
    def exact(self) -> str:
        return self.messages[-1].exact if self.messages else ""

    @property
    def answered(self) -> int:
        """How many of the messages the model has seen or written, as far as its last reply."""
        numbers = range(len(self.messages), 0, -1)
        return next((n for n in numbers if self.messages[n - 1].is_reply), 0)

    @property
    def last_reply(self) -> RequestMessage | None:
        return self.messages[number - 1] if (number := self.answered) else None

    @property
    def entries(self) -> list[TranscriptEntry]:
        return [each.entry for each in self.messages if each.entry]

    @property
    def is_a_run(self) -> bool:
        """Whether a user has asked for something, and the model has replied."""
        return any(e.is_typed for e in self.transcript) and any(e.steps for e in self.transcript)

    def group(self, settings: Settings) -> Group | None:
        """A run that is only watched is on neither side of the trial."""
        share = 0 if settings.proxy_watch else settings.control_share
        return group_of(self.tenant, self.run_id, share)

    def link(self, mark: object) -> str:
        return digest(self.tenant, self.data_subject, mark)

    @property
    def checkpoints(self) -> list[str]:
        """The names by which a named run's last reply is found, whatever was dropped before it."""
        reply = self.last_reply
        return [self.link(reply.exact), self.link(reply.last_marks[-1:])] if reply else []

    def read(self, request: ModelRequest, earlier: "Session | None") -> None:
        self.messages = [*request.read(known=earlier.messages if earlier else ())]
        self.transcript = self.entries
        contexts = [each.context for each in self.messages if each.context]
        self.instructions = "\n\n".join(filter(None, (request.prompts(self.messages), *contexts)))
        self.scope = self.scope or request.scope_by(self.instructions)

    def go_on_from(self, earlier: "Session", request: ModelRequest) -> None:
        """Takes over what this gateway knows of the run, which also serves while Redis is away."""
        if request.earlier_response:
            if not earlier.transcript or self.data_subject not in (None, earlier.data_subject):
                return
            self.data_subject, self.scope = earlier.data_subject, self.scope or earlier.scope
            self.instructions = self.instructions or earlier.instructions
        self.run_id, self.begun_at, self.usage = earlier.run_id, earlier.begun_at, earlier.usage
        self.advice, self.drops_stale_thinking = dict(earlier.advice), earlier.drops_stale_thinking
        is_intact = self.is_named and self.checkpoints == earlier.checkpoints
        if earlier.transcript and (request.earlier_response or is_intact):
            self._follow(earlier.transcript, earlier.size, request)
            self.part, self.source_id = earlier.part, earlier.source_id if earlier.part else ""

    def go_on_at(self, past: Past, run_id: str, request: ModelRequest) -> None:
        """If a named run has already gone on from there in another way, this is a new part."""
        if self.data_subject in (None, (checkpoint := past.checkpoint).data_subject):
            self.data_subject, self.scope = checkpoint.data_subject, self.scope or checkpoint.scope
            self._follow(restored(past, run_id), len(str(past.nodes)), request)
            is_a_retry = with_ids(self.transcript)[-1].id in past.others
            has_forked = self.exact in past.parts or not (past.is_latest or is_a_retry)
            self.part = self.exact if self.is_named and has_forked else checkpoint.part

    def _follow(self, past: list[TranscriptEntry], size: int, request: ModelRequest) -> None:
        new = self.messages[0 if request.earlier_response else self.answered :]
        self.transcript, self.has_past = [*past, *(m.entry for m in new if m.entry)], True
        self.size = max(self.size, size + len(str([each.given for each in new])))

    async def part_from_its_like(self, memory: Memory) -> None:
        """A first request that comes twice is taken for a retry, until both replies go on."""
        if self.part and (reply := only_reply(self.transcript)):
            with_ids(self.transcript)
            is_first = memory.runs.beginnings.is_first_to_go_on
            if not await is_first(self.tenant, self.run_id, self.part, reply.id):
                self.part, self.source_id = reply.id, ""

    async def find_source_id(self, memory: Memory) -> str:
        """The first conversation under a run's id is stored under that id, and no other is."""
        if not self.source_id:
            is_first = memory.runs.beginnings.is_first_part
            is_plain = not self.part or await is_first(self.tenant, self.run_id, self.part)
            self.source_id = self.run_id if is_plain else id_of_part(self.run_id, self.part[:12])
        return self.source_id

    def advice_by_number(self) -> dict[int, str]:
        if not (advice := self.advice):
            return {}
        found = {
            number: advice[each.fingerprint]
            for number, each in enumerate(self.messages)
            if each.fingerprint in advice and each.has_marks
        }
        return found | {n: advice[first] for n, first in self._moved() if first in advice}

    def _moved(self) -> Iterator[tuple[int, str]]:
        """Yields the fingerprints that messages had before their agent dropped older ones."""
        if not (self.has_past and self.is_named) or len(self.entries) >= len(self.transcript):
            return
        numbered = reversed([*enumerate(self.messages)])
        brought = ((n, m.entry.seen_as[0]) for n, m in numbered if m.entry and m.entry.seen_as)
        kept = (each.seen_as for each in reversed(self.transcript) if each.seen_as)
        for (number, marks), (its_marks, first) in zip(brought, kept, strict=False):
            if marks != its_marks:
                return
            yield number, first

    async def is_forgotten(self, memory: Memory) -> bool:
        """Whether its person has been forgotten since the run began."""
        if not (person := self.data_subject):
            return False
        return bool(await memory.read(Store.has_forgotten, self.tenant, person, self.begun_at))

    async def moment(self, failure_pattern: str | None) -> tuple[Moment, History] | None:
        """Reads only the messages that are new."""
        # No later request must get the follower half way through.
        follower, self.follower = self.follower or Follower(), None
        messages = [each.said for each in in_parts(self.transcript)[-1]]
        run, found = await follower.read(messages, self.tools, failure_pattern), None
        if moment := moment_of(run):
            so_far = replace(run, instructions=self.instructions)
            found = moment, await follower.history(so_far, self.scope, self.data_subject)
        self.follower = follower
        return found


def response_link(tenant: str, upstreams_id: object) -> str:
    """A request that names an earlier response need not name its person again."""
    return digest(tenant, upstreams_id)


class Sessions:
    """The latest sessions. Their text goes soon, and the rest stays for an outage of Redis."""

    def __init__(self) -> None:
        self._bare = LRUCache[str, Session](_MOST_SESSIONS)
        self._whole = RunCache[Session](_size)

    def keep(self, key: str, session: Session) -> None:
        emptied: Any = {"messages": [], "transcript": [], "tools": [], "instructions": ""}
        self._bare[key] = replace(session, **emptied, follower=None, data_subject=None)
        self._whole.keep(key, session)

    def get(self, key: str) -> Session | None:
        """The session may be that of a run which is alike."""
        return self._whole.get(key) or self._bare.get(key)

    def drop_text(self, key: str) -> None:
        self._whole.pop(key, None)


def _size(session: Session) -> int:
    return session.size + 4096  # for what it takes beside its text
