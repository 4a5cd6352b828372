"""All that a gateway knows of a run, which it keeps from one of the run's requests to the next."""

import asyncio
from dataclasses import dataclass, field, replace

from cachetools import LRUCache, TTLCache

from hippostream.actions.reading import run_reader
from hippostream.memory import Memory
from hippostream.memory.store.store import Store
from hippostream.proxy.apis.api import Json
from hippostream.proxy.request import Message
from hippostream.runs.model import Run
from hippostream.runs.reader import RunReader
from hippostream.schemas.fields import digest

_TEXT_LIFETIME_S = 60  # short, since forgetting a person does not reach in here
_MOST_BYTES = 32 * 2**20
_MOST_SESSIONS = 10_000
_MOST_READ_INLINE = 64


@dataclass
class Session:
    """A run as of one request. The next request gets a session of its own, made from this one."""

    tenant: str
    run_id: str
    data_subject: str | None
    scope: str
    model: str | None
    begun_at: int = 0
    """While it is not known, the run counts as older than any forgetting."""
    advice: dict[str | None, str] = field(default_factory=dict)
    """All that the run has had, by the fingerprint of the message that holds it."""
    links: list[str] = field(default_factory=list)
    """By these its next request is known, if that names no run."""

    messages: list[Message] = field(default_factory=list)
    tools: list[Json] = field(default_factory=list)
    instructions: str = ""
    size: int = 0
    reader: tuple[object, RunReader] | None = None
    """It has read the earlier messages. With it is what it was made for."""

    @property
    def fingerprint(self) -> str:
        return self.messages[-1].fingerprint if self.messages else ""

    @property
    def last_reply(self) -> Message | None:
        return next((each for each in reversed(self.messages) if each.is_reply), None)

    def link(self, mark: object) -> str:
        return digest(self.tenant, self.data_subject, mark)

    def advice_by_number(self) -> dict[int, str]:
        return {
            number: self.advice[each.fingerprint]
            for number, each in enumerate(self.messages if self.advice else ())
            if each.fingerprint in self.advice and each.fingerprint != each.follows
        }

    async def is_forgotten(self, memory: Memory) -> bool:
        """Whether its person has been forgotten since the run began."""
        if not (person := self.data_subject):
            return False
        return bool(await memory.read(Store.has_forgotten, self.tenant, person, self.begun_at))

    async def read_run(self, failure_pattern: str | None) -> Run:
        """Reads only the messages that are new."""
        options = self.tools, failure_pattern
        held, self.reader = self.reader, None  # so that no later request gets it half way through
        messages = [each.given for each in self.messages if each.is_recorded]
        if not held or held[0] != options:
            held = options, run_reader(tools=self.tools, failure_pattern=failure_pattern)
        if len(messages) > _MOST_READ_INLINE and not held[1].run.steps:
            run = await asyncio.to_thread(held[1].follow, messages)
        else:
            run = held[1].follow(messages)
        self.reader = held
        return run


class Sessions:
    """The latest sessions. Their text goes soon, and the rest stays for an outage of Redis."""

    def __init__(self) -> None:
        self._bare = LRUCache[str, Session](_MOST_SESSIONS)
        self._whole = TTLCache[str, Session](_MOST_BYTES, _TEXT_LIFETIME_S, getsizeof=_size)

    def keep(self, key: str, session: Session, *, with_text: bool = True) -> None:
        self._bare[key] = replace(
            session, data_subject=None, messages=[], tools=[], instructions="", reader=None
        )
        self._whole.pop(key, None)
        if with_text and _size(session) <= _MOST_BYTES // 4:
            self._whole[key] = session
            # The cache itself lets go only when it is next used.
            asyncio.get_running_loop().call_later(_TEXT_LIFETIME_S * 1.01, self._whole.expire)

    def take(self, key: str) -> Session | None:
        """Only the first to ask gets the text. The session may be that of a run which is alike."""
        return self._whole.pop(key, None) or self._bare.get(key)


def _size(session: Session) -> int:
    return session.size + 4096  # for what it takes beside its text
