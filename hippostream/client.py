"""The typed async client. Writes go through Kafka; reads come straight from Redis."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from copy import deepcopy
from datetime import datetime
from typing import Any

from msgspec import to_builtins

from hippostream.actions.compaction import with_results_cut
from hippostream.actions.reading import read_run
from hippostream.errors import HippostreamError, Outage
from hippostream.kafka.records import Outgoing
from hippostream.kafka.remarks import Remarks
from hippostream.kafka.results import identity_key, tenant_prefix
from hippostream.lessons.rules import muting_target
from hippostream.memory import Recall
from hippostream.memory.memory import Evicted
from hippostream.memory.model.changes import Muting, Pardon, Source
from hippostream.memory.recall.eligibility import OptionsWithReader, Reader
from hippostream.memory.store.store import Stats, Store
from hippostream.operations import connection
from hippostream.operations.browsing import lists, playbook
from hippostream.operations.browsing.inspection import (
    Answered,
    Influenced,
    Retired,
    SourceReport,
    answered,
    influenced_by,
    retired_items,
    source_report,
)
from hippostream.operations.upkeep import Upkeep
from hippostream.outages import answering_within, together
from hippostream.privacy.events import masked
from hippostream.runs.rendering import RenderedRun
from hippostream.schemas import (
    DEFAULT_TENANT,
    Advice,
    AdviceRequest,
    Answer,
    Document,
    Failure,
    Feedback,
    Outcome,
    Problem,
    Recalled,
    RecallKind,
    Receipt,
    Retraction,
    RunPiece,
    Trajectory,
    WrittenLesson,
    encode,
)
from hippostream.schemas.advice import DEFAULT_MAX_CHARS
from hippostream.schemas.fields import now_ms, time_at
from hippostream.schemas.inputs import PAGE_SIZE, SourceKind
from hippostream.schemas.lessons import LessonState, is_learned
from hippostream.schemas.limits import MAX_RECALLED
from hippostream.schemas.submitted import Submitted, subject_of
from hippostream.schemas.wire import check_tenant
from hippostream.telemetry.tracing import trace_headers
from hippostream.text.words import normalise

DEFAULT_TIMEOUT = connection.DEFAULT_TIMEOUT

_Published = Submitted | Problem | RunPiece


class Client(Upkeep):
    """Use it with `async with`. It connects on first use, and many tasks may share one."""

    async def publish(self, *events: Submitted | Problem, at: int | None = None) -> None:
        """Returns once Kafka has them all. `at` is their records' time, in epoch milliseconds."""
        await self._exchange.publish(await self._records([(event, at) for event in events]))

    async def publish_at(
        self, versions: Sequence[tuple[Trajectory | RunPiece, int]], *, are_masked: bool = False
    ) -> None:
        """For the project's own tools: publishes each version with the time that orders it.

        The gateway masks each message once, as it comes, and says so with `are_masked`.
        """
        await self._exchange.publish(await self._records(versions, are_masked=are_masked))

    async def submit(self, event: Submitted, *, timeout: float | None = DEFAULT_TIMEOUT) -> Receipt:
        """Publish an event, and wait for its receipt."""
        [record] = await self._records([(event, None)])
        return await self._receipt_for(record, timeout)

    async def submit_all(
        self, events: Sequence[Submitted], *, timeout: float | None = DEFAULT_TIMEOUT
    ) -> list[Receipt]:
        """Publish events, and wait for their receipts. If one is refused here, none is sent."""
        records = await self._records([(event, None) for event in events])
        async with together() as tasks:
            waiting = [tasks.create_task(self._receipt_for(each, timeout)) for each in records]
        return [task.result() for task in waiting]

    async def remember(
        self, source: Trajectory | Document, *, timeout: float | None = DEFAULT_TIMEOUT
    ) -> Receipt:
        """Publish a source and wait for its receipt. It can be recalled from then on."""
        return await self.submit(source, timeout=timeout)

    async def feedback(
        self, feedback: Feedback, *, timeout: float | None = DEFAULT_TIMEOUT
    ) -> Receipt:
        """Publish a verdict and wait for its receipt. Recalls reflect it from then on."""
        return await self.submit(feedback, timeout=timeout)

    async def retract(
        self,
        source: Retraction | str,
        *,
        tenant: str = DEFAULT_TENANT,
        timeout: float | None = DEFAULT_TIMEOUT,
    ) -> Receipt:
        """Take a source out, with all that was derived from it. `tenant` goes with a bare id."""
        if isinstance(source, str):
            source = Retraction(source_id=source, tenant=tenant)
        return await self.submit(source, timeout=timeout)

    async def forget(
        self,
        data_subject: str,
        *,
        tenant: str = DEFAULT_TENANT,
        timeout: float | None = DEFAULT_TIMEOUT,
    ) -> Receipt:
        """Take out all that a person had by now, and all that was made from it."""
        pseudonym = Retraction(data_subject=data_subject, tenant=tenant).pseudonym
        # It means the same, and does not write the person's id into the log once more.
        return await self.submit(Retraction(source_id=pseudonym, tenant=tenant), timeout=timeout)

    async def remove_tenant(self, tenant: str, *, timeout: float | None = None) -> Receipt:
        return await self.retract(Retraction(tenant=tenant, whole_tenant=True), timeout=timeout)

    async def reinstate(
        self, item_id: str, *, tenant: str = DEFAULT_TENANT, timeout: float | None = DEFAULT_TIMEOUT
    ) -> Receipt:
        """Bring a retired item back: the verdicts so far no longer count for it."""
        if not await (await self.memory()).read(Store.item, tenant, item_id):
            raise HippostreamError(
                f"The tenant {tenant!r} has no step, passage or call {item_id!r}."
            )
        pardon = Pardon(tenant=tenant, item_id=item_id, time=now_ms(), logged_at=now_ms())
        return await self._journal(pardon, timeout)

    async def ask(
        self, problem: Problem | str, *, timeout: float | None = DEFAULT_TIMEOUT
    ) -> Answer:
        """Publish a problem and wait for its answer, whose status may be `failed`."""
        if isinstance(problem, str):
            problem = Problem(problem=problem)
        if problem.reply_to:
            raise ValueError("ask() reads the answers topic, so a problem cannot set reply_to")
        [record] = await self._records([(problem, None)])
        result = await self._exchange.request(record, self._topics.answers, timeout)
        # The metadata may have been masked on its way, and the caller gets its own back.
        return Answer.model_validate_json(result).model_copy(update={"metadata": problem.metadata})

    async def answer(self, problem_id: str, *, tenant: str = DEFAULT_TENANT) -> Answered | None:
        """A stored answer, with its problem. None until it is there, and once it has gone."""
        return await (await self.memory()).read(answered, tenant, problem_id)

    @asynccontextmanager
    async def following(
        self, *, tenant: str = DEFAULT_TENANT
    ) -> AsyncIterator[Callable[[], Awaitable[Answer]]]:
        """Yields a function that waits for the tenant's next answer, from now on."""
        inbox = await self._exchange.inbox(self._topics.answers)
        with inbox.following(tenant_prefix(tenant)) as follower:

            async def next_answer() -> Answer:
                return Answer.model_validate_json(await follower.next())

            yield next_answer

    async def recall(
        self,
        text: str | None = None,
        *,
        messages: list[Any] | None = None,
        problem: str | None = None,
        steps: Sequence[str] = (),
        tenant: str = DEFAULT_TENANT,
        kind: RecallKind | None = None,
        limit: int = 5,
        correct_only: bool = False,
        where: dict[str, Any] | None = None,
        data_subject: str | None = None,
        since: datetime | str | int | None = None,
        until: datetime | str | int | None = None,
        min_relevance: float = 0,
        max_chars: int | None = None,
        reader: Reader | None = None,
    ) -> list[Recalled]:
        """Steps and passages, or one `kind` of them, the most relevant first.

        For a run so far, given as `messages` or as `problem` and `steps`, the steps are those that
        came next in a like state. The first call loads the embedder. `reader` is for the project's
        own tools: the items then hold nobody else's data, and may be put before a model.
        """
        options = OptionsWithReader(
            reader=reader,
            tenant=tenant,
            kind=kind,
            limit=limit,
            correct_only=correct_only,
            where=where,
            data_subject=data_subject,
            since=since,
            until=until,
            min_relevance=min_relevance,
            max_chars=max_chars,
        )
        if bool(text) == bool(messages or problem):
            raise ValueError("give a text, or else a run so far: messages, or problem and steps")
        memory = await self.memory()
        given = [problem, [step for step in steps if step.strip()], messages]
        problem, taken, messages = memory.redactor.value(given, Counter())
        query = text or RenderedRun(problem or "", taken, [])
        if messages and not (problem and taken):
            query = RenderedRun.of(read_run(messages, request=problem))
        return await memory.recall(Recall.items, query, options) or []

    async def advise(
        self,
        messages: list[Any],
        *,
        tenant: str = DEFAULT_TENANT,
        run_id: str | None = None,
        data_subject: str | None = None,
        tools: Sequence[str | dict[str, Any]] = (),
        where: dict[str, Any] | None = None,
        max_chars: int = DEFAULT_MAX_CHARS,
        scope: str = "",
        explain: bool = False,
    ) -> Advice:
        """For a run so far: a text for its prompt, or none."""
        request = AdviceRequest(
            messages=messages,
            tenant=tenant,
            run_id=run_id,
            data_subject=data_subject,
            tools=tools,
            where=where,
            max_chars=max_chars,
            scope=scope,
            explain=explain,
        )
        if run_id:  # its messages are held until its next call, and the caller may edit them
            request = request.model_copy(update={"messages": _copied(request.messages)})
        return await (await self.advisor()).advise(request)

    async def failures(
        self, *, tenant: str = DEFAULT_TENANT, tool: str | None = None, limit: int = 20
    ) -> list[Failure]:
        """The errors that recur, commonest first, each with the repair that worked most often."""
        if not 1 <= limit <= MAX_RECALLED:
            raise ValueError(f"limit must be from 1 to {MAX_RECALLED}")
        return await (await self.advisor()).failures(tenant, tool, limit)

    async def lessons(
        self,
        *,
        tenant: str = DEFAULT_TENANT,
        scope: str | None = None,
        state: LessonState | None = None,
        limit: int = PAGE_SIZE,
        cursor: str | None = None,
    ) -> playbook.LessonPage:
        """A page of one scope's lessons, or of all. Rules come first, and then the best."""
        memory = await self.memory()
        entries = await memory.read_whole(playbook.all_lessons, self.settings, tenant, scope)
        return playbook.page_of(entries or [], state, limit, cursor)

    async def lesson(
        self, lesson_id: str, *, tenant: str = DEFAULT_TENANT
    ) -> playbook.LessonReport | None:
        """A lesson with its evidence, and with the runs that were told of it."""
        memory = await self.memory()
        return await memory.read_whole(playbook.lesson_report, self.settings, tenant, lesson_id)

    async def write_lesson(
        self, lesson: WrittenLesson, *, timeout: float | None = DEFAULT_TIMEOUT
    ) -> Receipt:
        """Publish a rule or an edit, and wait for its receipt. Advice follows it from then on."""
        await self.memory()  # in which the scope of a learned lesson is looked up
        return await self.submit(lesson, timeout=timeout)

    async def preview(self, rule: WrittenLesson) -> playbook.Preview:
        """Where a rule would have been given in the latest runs. Nothing is saved."""
        return await (await self.memory()).read_whole(playbook.preview, rule) or playbook.Preview()

    async def mute(
        self,
        target: str,
        *,
        muted: bool = True,
        tenant: str = DEFAULT_TENANT,
        timeout: float | None = DEFAULT_TIMEOUT,
    ) -> Receipt:
        """Keep an item, by its id, or a tool, by its name, out of advice; or let it in again.

        Where a rule has a tool's name for its id, the tool is `tool:NAME`.
        """
        target = (await self._rule_targets(tenant)).get(target) or target.removeprefix("tool:")
        time = self._clock.time_for(identity_key(tenant, target))
        return await self._journal(
            Muting(tenant=tenant, target=target, muted=muted, time=time, logged_at=time), timeout
        )

    async def muted(self, *, tenant: str = DEFAULT_TENANT) -> list[str]:
        """All that is muted, by the names that `mute` takes."""
        rules = await self._rule_targets(tenant)
        names = {id_: f"tool:{id_}" for id_ in rules} | {to: id_ for id_, to in rules.items()}
        targets = await (await self.memory()).read(Store.muted, tenant) or ()
        return sorted(names.get(target, target) for target in targets)

    async def knows(self, problem: str, *, tenant: str = DEFAULT_TENANT) -> bool:
        """Whether a correct trajectory of this very problem is in the memory."""
        memory = await self.memory()
        nearest = await memory.recall(Recall.examples, tenant, problem, 16) or []
        return any(normalise(match.source.problem) == normalise(problem) for match in nearest)

    async def source(self, source_id: str, *, tenant: str = DEFAULT_TENANT) -> Source | None:
        """The stored trajectory or document that a recalled item's `source_id` names."""
        return await (await self.memory()).read(Store.source, tenant, source_id)

    async def sources(
        self,
        *,
        tenant: str = DEFAULT_TENANT,
        kind: SourceKind | None = None,
        outcome: Outcome | None = None,
        data_subject: str | None = None,
        where: dict[str, Any] | None = None,
        limit: int = PAGE_SIZE,
        cursor: str | None = None,
    ) -> lists.SourcePage:
        """A page of the sources, newest first. Its `next` is the `cursor` of the following one."""
        only = lists.source_filter(kind, outcome, data_subject, where)
        asked = tenant, lists.Paging.of(limit, cursor), only
        page = await (await self.memory()).read_whole(lists.source_page, *asked)
        return page or lists.SourcePage()

    async def problems(
        self, *, tenant: str = DEFAULT_TENANT, limit: int = PAGE_SIZE, cursor: str | None = None
    ) -> lists.ProblemPage:
        """A page of the problems whose answers are stored, newest first."""
        paging = lists.Paging.of(limit, cursor)
        page = await (await self.memory()).read_whole(lists.problem_page, tenant, paging)
        return page or lists.ProblemPage()

    async def runs(
        self, *, tenant: str = DEFAULT_TENANT, limit: int = PAGE_SIZE, cursor: str | None = None
    ) -> lists.RunPage:
        """A page of the runs that were given advice, the latest advised first."""
        paging = lists.Paging.of(limit, cursor)
        page = await (await self.memory()).read_whole(lists.run_page, tenant, paging)
        return page or lists.RunPage()

    async def run(self, run_id: str, *, tenant: str = DEFAULT_TENANT) -> lists.ListedRun | None:
        """The advice that a run was given. None unless it has lately asked for any."""
        return await (await self.memory()).read_whole(lists.advised_run, tenant, run_id)

    async def stats(self, *, tenant: str = DEFAULT_TENANT) -> Stats:
        memory = await self.memory()
        try:
            stats = await memory.read(Store.stats, tenant) or Stats()
        except Evicted as loss:
            stats = Stats(warnings=[str(loss)])
        return stats.model_copy(update={"missing": await memory.missing()})

    async def report(self, source_id: str, *, tenant: str = DEFAULT_TENANT) -> SourceReport | None:
        """A source with its items' utilities, and the answers that it influenced."""
        return await (await self.memory()).read(source_report, tenant, source_id)

    async def influenced(self, source_id: str, *, tenant: str = DEFAULT_TENANT) -> list[Influenced]:
        """The answers that cite a source or what was learned from it, retracted or not."""
        return await (await self.memory()).read(influenced_by, tenant, source_id) or []

    async def retired(self, *, tenant: str = DEFAULT_TENANT) -> list[Retired]:
        """The items that kept failing, and are no longer recalled."""
        return await (await self.memory()).read(retired_items, tenant) or []

    async def _records(
        self, timed: Sequence[tuple[_Published, int | None]], *, are_masked: bool = False
    ) -> list[Outgoing]:
        """Every event that we publish comes through here, so that no secret reaches the log."""
        events = [event for event, _ in timed]
        for event in events:
            check_tenant(event)
        keys = [identity_key(event.tenant, subject_of(event)) for event in events]
        # The times are taken before anything is awaited, so that they follow the order of calls.
        times = [at or self._clock.time_for(k) for (_, at), k in zip(timed, keys, strict=True)]
        events = await asyncio.gather(*map(self._with_its_run, events))

        def record(event: _Published, key: bytes | None, time: int) -> Outgoing:
            safe, counts = (event, Counter()) if are_masked else masked(event, self._redactor)
            value = encode(with_results_cut(safe))
            remarks = Remarks(
                masked=counts, warnings=self._redactor.value(event.warnings, Counter())
            )
            headers = [*trace_headers(), *remarks.headers]
            return Outgoing(self._topics.of(event), value, key, headers, timestamp_ms=time)

        return await asyncio.to_thread(list, map(record, events, keys, times))

    async def _with_its_run(self, event: _Published) -> _Published:
        """Gives a run that asked for advice what was noted of it then, so that the log holds it.

        A client that has never used Redis does not begin to, and no outage of Redis stops an event.
        """
        if isinstance(event, WrittenLesson):
            return await self._with_its_scope(event)
        if not (self._memory and isinstance(event, Trajectory) and event.id and event.messages):
            return event
        runs, tenant, run_id = self._memory.runs, event.tenant, event.id
        noted: dict[str, Any] = {}
        with suppress(Outage):
            async with answering_within(self.settings.timings.run_lookup_patience, "Redis"):
                if run := await runs.get(tenant, run_id):
                    noted["group"] = event.group or run.group
                    noted["told"] = (event.told or {}) | run.told or None
                if event.data_subject and event.existed_at is None:
                    [begun_at] = await runs.beginnings.get(tenant, [run_id])
                    noted["begun_at"] = begun_at and time_at(begun_at)
        return event.model_copy(update=noted)

    async def _rule_targets(self, tenant: str) -> dict[str, str]:
        written = await (await self.memory()).read(Store.written, tenant) or {}
        return {id_: muting_target(id_) for id_, each in written.items() if each.is_a_rule_in(None)}

    async def _with_its_scope(self, edit: WrittenLesson) -> WrittenLesson:
        """An edit may outlive the runs that alone know its lesson's scope."""
        if not (self._memory and edit.text and is_learned(edit.lesson_id)):
            return edit
        scope = None
        with suppress(Outage):
            async with answering_within(self.settings.timings.run_lookup_patience, "Redis"):
                scope = await self._memory.read(playbook.scope_of, edit.tenant, edit.lesson_id)
        return edit if scope is None else edit.model_copy(update={"scope": scope})


def _copied(messages: list[Any]) -> Any:
    try:
        return to_builtins(messages)  # which is many times faster
    except TypeError:  # they hold an object, such as a block of a provider's client
        return deepcopy(messages)
