"""One request's part in a run: which run it is, the advice that goes in, and the record."""

import logging
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial

from hippostream.actions.reading import run_reader
from hippostream.advice.advisor import Advisor
from hippostream.advice.moment import moment_of
from hippostream.errors import Outage
from hippostream.memory import Memory
from hippostream.memory.model.utility import group_of
from hippostream.memory.store.side.runs import Given, new_run_id
from hippostream.memory.store.store import Store
from hippostream.proxy.conversation import Conversation, exchanges_of, name_of_last_reply
from hippostream.proxy.deadline import Deadline
from hippostream.proxy.history import Histories, Message
from hippostream.proxy.recorder import Recorder, Recording
from hippostream.proxy.replies import Reply
from hippostream.runs.formats import awaits_results
from hippostream.schemas import AdviceRequest
from hippostream.schemas.fields import digest, now_ms
from hippostream.settings import Settings
from hippostream.telemetry.metrics import PROXY_RUNS, PROXY_SKIPPED

log = logging.getLogger(__name__)

_LINK_LIFETIME_S = 24 * 3600
_RECENT_TURNS = 10_000


@dataclass
class Turn:
    conversation: Conversation
    tenant: str
    data_subject: str | None
    run_id: str
    advice: dict[str | None, str] = field(default_factory=dict)
    """All that the run has had, by its place."""
    is_sent: bool = False
    begun_at: int = 0
    """While it is not known, the run counts as older than any forgetting."""

    def link(self, place: str) -> str:
        """What a run's next request is known by, if it names no run."""
        return digest(self.tenant, self.data_subject, place)


class Turns:
    def __init__(
        self,
        memory: Memory,
        advisor: Advisor,
        recorder: Recorder,
        deadline: Deadline,
        settings: Settings,
    ) -> None:
        self.histories = Histories()
        self._memory = memory
        self._runs = memory.runs
        self._advisor = advisor
        self._recorder = recorder
        self._deadline = deadline
        self._settings = settings
        # For an outage of Redis, in which a run keeps its id and its advice on this gateway.
        self._recent: OrderedDict[str, tuple[str, dict[str | None, str], int]] = OrderedDict()

    async def begin(self, turn: Turn, *, is_named: bool, until: float) -> bytes:
        """The body to send upstream. Unless the caller named the run, its id may change."""
        conversation = turn.conversation
        earlier = conversation.earlier_response or conversation.last_reply_end
        link = turn.link(earlier) if earlier else None
        turn.begun_at = 0 if earlier else now_ms()
        if (recent := self._recent.get(link or "")) and (not is_named or recent[0] == turn.run_id):
            turn.run_id, turn.advice, turn.begun_at = recent[0], dict(recent[1]), recent[2]
        with failing_open("advice"):
            await self._deadline.wait(
                partial(self._advise, turn, None if is_named else link), until
            )
        turn.is_sent = True
        return conversation.with_advice(turn.advice)

    async def end(self, turn: Turn, reply: Reply | None) -> None:
        """Before the caller has the end of the reply, so that its next request finds the link."""
        conversation, history = turn.conversation, turn.conversation.history
        messages = conversation.with_reply(reply)
        said = [each.given for each in messages[len(history.messages) :] if each.is_spoken]
        if conversation.earlier_response:
            PROXY_RUNS.labels("unseen").inc()
        elif said or conversation.last_reply_end:
            self._recorder.record(self._recording(turn, messages), goes_on=awaits_results(said))
        if reply:
            if name := name_of_last_reply(reply.messages):
                self.histories.keep(turn.tenant, name, history)
            links = [turn.link(messages[-1].end)] + [turn.link(digest(reply.id))] * bool(reply.id)
            for link in links:
                self._recent[link] = turn.run_id, turn.advice, turn.begun_at
            while len(self._recent) > _RECENT_TURNS:
                self._recent.popitem(last=False)
            linking = partial(self._link, turn, links, messages)
            await self._deadline.wait(linking, self._deadline.from_now())

    async def _link(self, turn: Turn, links: list[str], messages: list[Message]) -> None:
        """Links are written before the person is looked up, and a forgetting before the links are.

        So whichever comes second sees the other.
        """
        tenant, run_id = turn.tenant, turn.run_id
        await self._runs.link(tenant, links, run_id, _LINK_LIFETIME_S)
        if turn.data_subject and turn.begun_at:
            for exchange in exchanges_of(messages)[-1:]:
                await self._runs.beginnings.note(
                    tenant, digest(turn.data_subject, exchange), turn.begun_at
                )
        if await self._is_forgotten(turn):
            await self._runs.unlink(tenant, [run_id], links)
            await self._runs.forget_late(tenant, [run_id])

    async def _date(self, turn: Turn) -> None:
        """A run that is new by its id is as old as the oldest exchange that it carries on."""
        tenant, beginnings = turn.tenant, self._runs.beginnings
        [begun_at] = await beginnings.get(tenant, [turn.run_id])
        if not begun_at:
            exchanges = exchanges_of(turn.conversation.history.messages)
            times = await beginnings.get(tenant, [digest(turn.data_subject, e) for e in exchanges])
            begun_at = min(filter(None, [*times, turn.begun_at, now_ms()]))
            begun_at = await beginnings.note(tenant, turn.run_id, begun_at)
        turn.begun_at = begun_at

    async def _is_forgotten(self, turn: Turn) -> bool:
        person = turn.data_subject
        return bool(
            person
            and await self._memory.read(Store.has_forgotten, turn.tenant, person, turn.begun_at)
        )

    async def _advise(self, turn: Turn, link: str | None) -> None:
        conversation, tenant = turn.conversation, turn.tenant
        claim = (
            await self._runs.claim(tenant, link, conversation.end, _LINK_LIFETIME_S)
            if link
            else None
        )
        run = await self._runs.get(tenant, claim.run_id if claim else turn.run_id)
        if turn.is_sent:
            return
        if claim:
            turn.run_id = new_run_id() if claim.is_branch else claim.run_id
        if turn.data_subject:
            await self._date(turn)
            if await self._is_forgotten(turn):
                turn.advice = {}
                return
        if run:
            turn.advice = {given.place: given.text for given in run.given}
        if claim and claim.is_branch and run:
            await self._inherit(turn, run.given)
        elif turn.data_subject and not run:  # so that a forgetting finds its links
            await self._inherit(turn, [])
        is_blind = conversation.earlier_response or not conversation.awaits_reply
        if self._settings.proxy_watch or is_blind or conversation.end in turn.advice:
            return
        if not await self._may_be_a_moment(conversation):
            return
        request = AdviceRequest(
            messages=conversation.messages,
            tenant=tenant,
            run_id=turn.run_id,
            data_subject=turn.data_subject,
            tools=conversation.tools,
        )
        text = (await self._advisor.advise(request, conversation.end)).advice
        if text and turn.is_sent:  # too late: the model has not seen it, so it must not be put back
            await self._runs.drop_at(tenant, turn.run_id, conversation.end)
        elif text:
            turn.advice[conversation.end] = text

    async def _may_be_a_moment(self, conversation: Conversation) -> bool:
        """Most requests are none, and the advisor would read the whole run to see that."""
        pattern = await self._advisor.failure_pattern()
        readers = conversation.history.readers
        reader = readers.setdefault(pattern, run_reader(failure_pattern=pattern))
        return moment_of(reader.follow(conversation.messages)) is not None

    async def _inherit(self, turn: Turn, given: list[Given]) -> None:
        """A branch is a run of its own, whose history holds the advice from before it forked."""
        tenant, run_id, settings = turn.tenant, turn.run_id, self._settings
        group = group_of(tenant, run_id, settings.control_share)
        await self._runs.begin(tenant, run_id, group, settings.answer_ttl_s, turn.data_subject)
        for each in given:
            if each.place in turn.conversation.places:
                await self._runs.note(tenant, run_id, each, settings.answer_ttl_s)

    def _recording(self, turn: Turn, messages: list[Message]) -> Recording:
        share = 0 if self._settings.proxy_watch else self._settings.control_share
        return Recording(
            tenant=turn.tenant,
            run_id=turn.run_id,
            messages=[each for each in messages if each.is_spoken],
            data_subject=turn.data_subject,
            group=group_of(turn.tenant, turn.run_id, share),
            model=turn.conversation.model,
            begun_at=turn.begun_at,
        )


@contextmanager
def failing_open(part: str) -> Iterator[None]:
    """Whatever goes wrong in the block, the agent's request goes on."""
    try:
        yield
    except Outage as outage:
        PROXY_SKIPPED.labels(part, "outage").inc()
        log.debug("%s", outage)  # the health checks say it once, and not for each request
    except Exception as error:  # noqa: BLE001 - a body may hold anything
        PROXY_SKIPPED.labels(part, "unreadable").inc()
        log.warning("The proxy went on without its %s, after a %s.", part, type(error).__name__)
