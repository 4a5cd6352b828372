"""The typed async client. Writes go through Kafka; reads come straight from Redis."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

from hippostream.advice.advisor import Advisor
from hippostream.database import Database
from hippostream.errors import HippostreamError
from hippostream.kafka.exchange import Exchange
from hippostream.kafka.log import Activity, Log
from hippostream.kafka.records import Clock, Outgoing
from hippostream.kafka.results import identity_key, tenant_prefix
from hippostream.memory import Memory, Recall
from hippostream.memory.memory import Evicted
from hippostream.memory.model.changes import Change, Muting, Pardon, Source
from hippostream.memory.model.generation import FORMAT
from hippostream.memory.store.store import Stats, Store
from hippostream.operations import backup, lists
from hippostream.operations.dead_letters import Choice, DeadLetter, DeadLetters, Unowned
from hippostream.operations.erasure.remains import Remains, Sought, find_remains
from hippostream.operations.erasure.sweeping import Swept, sweep
from hippostream.operations.erasure.trimming import Trimmed, Trimming
from hippostream.operations.export_file import ExportFile
from hippostream.operations.inspection import (
    Answered,
    Influenced,
    Retired,
    SourceReport,
    answered,
    influenced_by,
    retired_items,
    source_report,
)
from hippostream.operations.rebuild import Progress, Rebuild, Rebuilt, abort_rebuild
from hippostream.reasoning.extraction.extractor import extraction
from hippostream.runtime.acknowledged import Acknowledged
from hippostream.runtime.parsing import journal_entry
from hippostream.runtime.replay import changes_since, mark_watershed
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
    Topics,
    Trajectory,
    encode,
)
from hippostream.schemas.advice import DEFAULT_MAX_CHARS
from hippostream.schemas.fields import now_ms
from hippostream.schemas.inputs import PAGE_SIZE, RecallOptions, SourceKind, Submitted, subject_of
from hippostream.schemas.limits import MAX_RECALLED
from hippostream.settings import Settings
from hippostream.telemetry.tracing import trace_headers
from hippostream.text.runs.compaction import with_results_cut
from hippostream.text.runs.run import read_run
from hippostream.text.words import normalise

DEFAULT_TIMEOUT = 600.0


class Client:
    """Use it with `async with`. It connects on first use, and many tasks may share one."""

    def __init__(self, settings: Settings | None = None) -> None:
        self.settings = settings or Settings()
        self._topics = Topics(self.settings.namespace)
        self._exchange = Exchange(self.settings)
        self._clock = Clock()
        self._log = Log(self.settings)
        self._memory: Memory | None = None
        self._advisor: Advisor | None = None
        self._opening_memory = asyncio.Lock()
        self._closing = AsyncExitStack()
        self._closing.push_async_callback(self._exchange.close)
        self._closing.push_async_callback(self._log.aclose)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._closing.aclose()

    async def publish(self, *events: Submitted | Problem, at: int | None = None) -> None:
        """Returns once Kafka has them all. `at` is their records' time, in epoch milliseconds."""
        await self._exchange.publish([self._record(event, at) for event in events])

    async def publish_at(self, versions: Sequence[tuple[Trajectory, int]]) -> None:
        """For the project's own tools: each with the time that orders it among its id's."""
        records = [replace(self._record(run), timestamp_ms=time) for run, time in versions]
        await self._exchange.publish(records)

    async def submit(self, event: Submitted, *, timeout: float | None = DEFAULT_TIMEOUT) -> Receipt:
        """Publish an event, and wait for its receipt."""
        return await self._receipt_for(self._record(event), timeout)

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

    async def remains(self, *texts: str, tenant: str = DEFAULT_TENANT) -> list[Remains]:
        """Where Redis and Kafka hold any of these texts for a tenant. It reads all of both."""
        await self._exchange.prepare()
        return await find_remains(await self.memory(), self._log, Sought(tenant, texts))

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
        result = await self._exchange.request(self._record(problem), self._topics.answers, timeout)
        return Answer.model_validate_json(result)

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
    ) -> list[Recalled]:
        """Steps and passages, or one `kind` of them, the most relevant first.

        For a run so far, given as `messages` or as `problem` and `steps`, the steps are those that
        came next in a like state. The first call loads the embedder.
        """
        options = RecallOptions(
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
        query = text or read_run(*memory.redactor.value(given, Counter()))
        return await memory.recall(Recall.items, query, options) or []

    async def advise(
        self,
        messages: list[Any],
        *,
        tenant: str = DEFAULT_TENANT,
        run_id: str | None = None,
        data_subject: str | None = None,
        tools: Sequence[str] = (),
        where: dict[str, Any] | None = None,
        max_chars: int = DEFAULT_MAX_CHARS,
    ) -> Advice:
        """For a run so far: a text for its prompt, or none. The first call loads the embedder."""
        request = AdviceRequest(
            messages=messages,
            tenant=tenant,
            run_id=run_id,
            data_subject=data_subject,
            tools=tools,
            where=where,
            max_chars=max_chars,
        )
        return await (await self.advisor()).advise(request)

    async def failures(
        self, *, tenant: str = DEFAULT_TENANT, tool: str | None = None, limit: int = 20
    ) -> list[Failure]:
        """The errors that recur, commonest first, each with the repair that worked most often."""
        if not 1 <= limit <= MAX_RECALLED:
            raise ValueError(f"limit must be from 1 to {MAX_RECALLED}")
        return await (await self.advisor()).failures(tenant, tool, limit)

    async def mute(
        self,
        target: str,
        *,
        muted: bool = True,
        tenant: str = DEFAULT_TENANT,
        timeout: float | None = DEFAULT_TIMEOUT,
    ) -> Receipt:
        """Keep an item, by its id, or a tool, by its name, out of advice; or let it in again."""
        time = self._clock.time_for(identity_key(tenant, target))
        return await self._journal(
            Muting(tenant=tenant, target=target, muted=muted, time=time, logged_at=time), timeout
        )

    async def muted(self, *, tenant: str = DEFAULT_TENANT) -> list[str]:
        return sorted(await (await self.memory()).read(Store.muted, tenant) or ())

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

    async def activity(self) -> dict[str, Activity]:
        """For each topic that workers read, of all tenants together."""
        await self._exchange.prepare()
        return await self._log.activity()

    async def dead_letters(
        self,
        *,
        tenant: str | None = None,
        code: str | None = None,
        origins: Sequence[str] = (),
        limit: int = 100,
        reach: int | None = None,
    ) -> list[DeadLetter]:
        """Newest first. With `reach`, only so many records of each partition are read."""
        letters = await self._dead_letters()
        return await letters.latest(Choice(tenant, code, origins), limit, reach)

    async def unowned_letters(self, *, reach: int | None = None) -> list[Unowned]:
        """Counts of the dead letters whose tenant could not be read."""
        return await (await self._dead_letters()).unowned(reach)

    async def republish(
        self, *, tenant: str | None = None, code: str | None = None, origins: Sequence[str] = ()
    ) -> dict[str, int]:
        """Publish dead letters again, with their original times. They are then no longer listed."""
        letters = await self._dead_letters()
        return await letters.republish(Choice(tenant, code, origins), self._exchange.publish)

    async def influenced(self, source_id: str, *, tenant: str = DEFAULT_TENANT) -> list[Influenced]:
        """The answers that cite a source or what was learned from it, retracted or not."""
        return await (await self.memory()).read(influenced_by, tenant, source_id) or []

    async def retired(self, *, tenant: str = DEFAULT_TENANT) -> list[Retired]:
        """The items that kept failing, and are no longer recalled."""
        return await (await self.memory()).read(retired_items, tenant) or []

    async def export(self, path: Path | str, *, tenant: str | None = None) -> dict[str, int]:
        """Write every tenant, or one, to a file. Returns its entries' count by type."""
        return await backup.export(await self.memory(), self._log, Path(path), tenant)

    async def restore(
        self,
        path: Path | str,
        *,
        tenant: str | None = None,
        timeout: float | None = DEFAULT_TIMEOUT,
        progress: Progress = lambda done, total: None,
    ) -> dict[str, int]:
        """Add an export, or one tenant of it. Returns its entries' count by status."""
        file = await asyncio.to_thread(ExportFile, Path(path))
        return await backup.restore(file, tenant, partial(self._journal, timeout=timeout), progress)

    async def trim(
        self, path: Path | str, *, erasing: Sequence[str] = (), tenant: str = DEFAULT_TENANT
    ) -> Trimmed:
        """Export all tenants, and delete the records of every topic that are no longer needed.

        Of the dead letters, only those of the tenant go that hold one of the texts in `erasing`.
        """
        await self._exchange.prepare()
        trimming = Trimming(await self.memory(), self._log, self._exchange.publish)
        return await trimming.run(Path(path), Sought(tenant, erasing) if erasing else None)

    async def sweep(self, *, tenant: str | None = None, verdicts: bool = False) -> Swept:
        """Drop the tombstones, and if asked the verdicts, that are older than all of the log."""
        await self._exchange.prepare()
        return await sweep(await self.memory(), self._log, tenant, verdicts)

    async def rebuild(
        self,
        *,
        embedder: str | None = None,
        shards: int | None = None,
        from_export: Path | str | None = None,
        allow_gaps: bool = False,
        progress: Progress = lambda done, total: None,
    ) -> Rebuilt:
        """Replay the log into a new generation, in this process, and then switch to it."""
        file = await asyncio.to_thread(ExportFile, Path(from_export)) if from_export else None
        changes = {"embedder": embedder, "shards": shards, "max_tokens": self.settings.token_limit}
        settings = Settings.model_validate(
            dict(self.settings) | {name: v for name, v in changes.items() if v is not None}
        )
        memory = await self.memory()
        settings = await memory.bookkeeping.with_workers_intake(settings)
        await self._exchange.prepare()
        await mark_watershed(memory, self._exchange.publish)
        async with extraction(memory.database, settings) as extract:
            reread = partial(changes_since, self._log)
            memory = Memory(memory.database, settings, extract=extract, reread=reread)
            return await Rebuild(self._log, memory, file, allow_gaps, progress).run()

    async def upgrade(self, *, progress: Progress = lambda done, total: None) -> Rebuilt | None:
        """Bring the memory to the present storage format while it serves. None if it has that."""
        memory = await self.memory()
        if not (current := await memory.generations.read()) or current.live.format == FORMAT:
            return None
        with TemporaryDirectory(prefix="hippostream-upgrade-") as folder:
            await self.export(path := Path(folder, "export.jsonl.gz"))  # the log may be trimmed
            return await self.rebuild(from_export=path, progress=progress)

    async def abort_rebuild(self) -> bool:
        """Delete what an unfinished rebuild has made. Returns whether there was one."""
        return await abort_rebuild(await self.memory())

    async def memory(self) -> Memory:
        """For the project's own tools: what it returns may change in any release."""
        async with self._opening_memory:
            if not self._memory:
                database = await Database.connect(self.settings.redis)
                self._closing.push_async_callback(database.close)
                acknowledged = Acknowledged(self._log)
                self._closing.push_async_callback(acknowledged.close)
                self._memory = Memory(database, self.settings, acknowledged.offsets)
            return self._memory

    async def advisor(self) -> Advisor:
        """For the project's own tools, as `memory` is."""
        memory = await self.memory()
        self._advisor = self._advisor or Advisor(memory, self.settings)
        return self._advisor

    async def _dead_letters(self) -> DeadLetters:
        await self._exchange.prepare()
        return DeadLetters(self._log, await self.memory())

    def _record(self, event: Submitted | Problem, at: int | None = None) -> Outgoing:
        value = encode(with_results_cut(event))
        key = identity_key(event.tenant, subject_of(event))
        return Outgoing(
            self._topics.of(event),
            value,
            key,
            trace_headers(),
            timestamp_ms=at or self._clock.time_for(key),
        )

    async def _journal(self, change: Change, timeout: float | None) -> Receipt:
        return await self._receipt_for(journal_entry(self._topics, change), timeout)

    async def _receipt_for(self, record: Outgoing, timeout: float | None) -> Receipt:
        result = await self._exchange.request(record, self._topics.receipts, timeout)
        return Receipt.model_validate_json(result)
