"""One batch of feedback, from bytes to receipts.

A verdict on an answer means something only while that answer is stored. So it is resolved here,
once, and a replay reads the result from the journal.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from hippostream.kafka.ledger import Ledger
from hippostream.kafka.publisher import Publisher
from hippostream.kafka.records import Outgoing, Record
from hippostream.kafka.remarks import Remarks
from hippostream.kafka.results import identity_key, receipt, rejection
from hippostream.memory import Memory
from hippostream.memory.model.changes import Descent, Ruling, Verdict, time_of
from hippostream.memory.model.trajectory import StoredTrajectory
from hippostream.memory.store.side.answers import StoredAnswer
from hippostream.memory.store.side.runs import AdvisedRun
from hippostream.memory.store.store import Store
from hippostream.outages import retry_outages, together
from hippostream.reasoning.learning import learned_trajectory
from hippostream.runtime.catch_up import CatchUp
from hippostream.runtime.parsing import journal_entry
from hippostream.schemas import Feedback, Refusal, Topics, Trajectory, decode, encode
from hippostream.schemas.wire import check_tenant
from hippostream.settings import Settings

_CLOCK_SKEW_MS = 60_000
_SUBJECTS_AT_ONCE = 16


class _Resolved(NamedTuple):
    change: Verdict | Ruling
    learned: Trajectory | None = None
    warnings: Sequence[str] = ()
    on_source: Sequence[Descent | Ruling] = ()
    """A verdict on a caller's run is the outcome of that run's trajectory too."""


class _Accepted(NamedTuple):
    record: Record
    feedback: Feedback
    resolved: _Resolved


@dataclass(frozen=True)
class FeedbackIntake:
    topics: Topics
    memory: Memory
    catch_up: CatchUp
    publisher: Publisher
    ledger: Ledger
    settings: Settings

    async def handle(self, records: Sequence[Record]) -> None:
        consequences, results = await retry_outages(self._apply, records)
        await retry_outages(self.publisher.publish, consequences)
        await retry_outages(self.publisher.publish, results)
        self.ledger.close(*records)

    async def refuse(self, record: Record, refusal: Refusal) -> None:
        await retry_outages(self.publisher.publish, self._rejection(record, refusal))
        self.ledger.close(record)

    def _rejection(self, record: Record, refusal: Refusal) -> list[Outgoing]:
        return rejection(self.topics, record, Feedback.kind, refusal.error, self.memory.redactor)

    async def _apply(self, records: Sequence[Record]) -> tuple[list[Outgoing], list[Outgoing]]:
        await self.catch_up.run()  # or an earlier verdict may be missing
        accepted, results = await self._resolve_all(records)
        consequences = []
        # Changes of one kind are written together, and the order among kinds does not matter.
        accepted.sort(key=lambda each: isinstance(each.resolved.change, Ruling))
        statuses = await self.memory.apply([resolved.change for *_, resolved in accepted], {})
        further = [(f.subject, change) for _, f, r in accepted for change in r.on_source]
        if further:
            await self.memory.apply([change for _, change in further], {})
            consequences += [journal_entry(self.topics, each, run_id) for run_id, each in further]
        for (record, feedback, resolved), status in zip(accepted, statuses, strict=True):
            change, learned, warnings, _ = resolved
            consequences.append(journal_entry(self.topics, change, feedback.subject))
            if (
                learned
                and feedback.correct
                and self.settings.learn
                and status in ("applied", "duplicate")
            ):
                key = identity_key(learned.tenant, learned.id)
                consequences.append(Outgoing(self.topics.trajectories, encode(learned), key))
            identity = Feedback.kind, feedback.tenant, feedback.id or feedback.subject
            warnings = [*warnings, *Remarks.warnings_of(feedback, record)]
            results.append(receipt(self.topics, record, *identity, status, warnings=warnings))
        return consequences, results

    async def _resolve_all(
        self, records: Sequence[Record]
    ) -> tuple[list[_Accepted], list[Outgoing]]:
        """Resolves or rejects each record. Only verdicts on one problem wait for each other."""
        accepted: list[_Accepted] = []
        rejections: list[Outgoing] = []
        by_subject: defaultdict[tuple[str, str], list[tuple[Record, Feedback]]] = defaultdict(list)

        @contextmanager
        def rejecting(record: Record) -> Iterator[None]:
            try:
                yield
            except Refusal as refusal:
                rejections.extend(self._rejection(record, refusal))

        async def take_subjects() -> None:
            for of_subject in subjects:
                earlier = None
                for record, feedback in of_subject:
                    with rejecting(record):
                        resolved = await self._resolve(feedback, record.logged_at, earlier)
                        accepted.append(_Accepted(record, feedback, resolved))
                        if isinstance(resolved.change, Verdict):
                            earlier = resolved.change

        for record in records:
            with rejecting(record):
                check_tenant(feedback := decode(Feedback, record.value))
                by_subject[feedback.tenant, feedback.subject].append((record, feedback))
        subjects = iter(by_subject.values())
        async with together() as tasks:
            for _ in range(min(len(by_subject), _SUBJECTS_AT_ONCE)):
                tasks.create_task(take_subjects())
        return accepted, rejections

    async def _resolve(
        self, feedback: Feedback, logged_at: int, in_batch: Verdict | None
    ) -> _Resolved:
        if feedback.source_id:
            return await self._ruling(feedback, logged_at)
        tenant, problem_id = feedback.tenant, feedback.subject
        verdict = Verdict(
            tenant=tenant,
            logged_at=logged_at,
            problem_id=problem_id,
            time=time_of(feedback, logged_at),
            correct=feedback.correct,
            items=sorted(set(feedback.used or ())),
            group=feedback.group,
            owner=feedback.pseudonym,
        )
        earlier = in_batch or await self.memory.read(Store.verdict, tenant, problem_id)
        stored = await self.memory.answers.get(tenant, problem_id)
        if stored and _is_about(verdict, stored, earlier):
            learned = learned_trajectory(tenant, stored, verdict.time)
            resolved = {
                "logged_at": min(logged_at, stored.asked_at),
                "items": verdict.items or sorted({item.id for item in stored.answer.recalled}),
                "answer": stored.fingerprint,
                "group": stored.answer.group,
                "lesson": learned.id if learned else None,
                "owner": stored.asker or verdict.owner,
            }
            return _Resolved(verdict.model_copy(update=resolved), learned)
        if not (earlier and earlier.answer) and (
            on_run := await self._on_run(feedback, verdict, earlier)
        ):
            return on_run
        if earlier and (earlier.answer or not feedback.is_about_own_run):
            # Its answer may have gone since the first verdict, which can still be reversed.
            revised = verdict.model_dump(include={"time", "correct"})
            revised["items"] = verdict.items or earlier.items
            return _Resolved(earlier.model_copy(update=revised))
        if feedback.is_about_own_run:
            return _Resolved(verdict)
        raise Refusal(
            "unknown_answer",
            f"the tenant has no answer to the problem {problem_id!r}: it is not answered yet, or "
            "it failed, expired or cited a retracted source. For a run of your own, list `used`",
        )

    async def _on_run(
        self, feedback: Feedback, verdict: Verdict, earlier: Verdict | None
    ) -> _Resolved | None:
        """Resolves a verdict on a run that asked for advice or is stored. Others give None."""
        tenant, run_id = verdict.tenant, verdict.problem_id
        used = [await self.memory.read(Store.item, tenant, item_id) for item_id in verdict.items]
        source_ids = {item.source_id for item in used if item}
        source_ids |= {verdict.owner} if verdict.owner else set()
        await self.memory.runs.cite(tenant, run_id, source_ids, self.settings.answer_ttl_s)
        if run := await self.memory.runs.get(tenant, run_id):
            group, given = run.group, {item_id for each in run.given for item_id in each.item_ids}
            links = _ownership(verdict, run)
        else:
            source = (
                None
                if feedback.is_about_own_run
                else await self.memory.read(Store.source, tenant, run_id)
            )
            if not isinstance(source, StoredTrajectory) or not source.has_evidence:
                return None
            group, given, links = source.group, set(), []
        items = verdict.items or sorted(given) or (earlier.items if earlier else [])
        ruling = Ruling(
            source_id=run_id,
            **verdict.model_dump(include={"tenant", "logged_at", "time", "correct"}),
        )
        return _Resolved(
            verdict.model_copy(update={"items": items, "group": verdict.group or group}),
            on_source=[*links, ruling],
        )

    async def _ruling(self, feedback: Feedback, logged_at: int) -> _Resolved:
        tenant, source_id = feedback.tenant, feedback.subject
        ruling = Ruling(
            tenant=tenant,
            logged_at=logged_at,
            source_id=source_id,
            time=time_of(feedback, logged_at),
            correct=feedback.correct,
        )
        source = await self.memory.read(Store.source, tenant, source_id)
        warning = "no trajectory has this id now; the verdict is kept for one that may come"
        return _Resolved(ruling, warnings=() if isinstance(source, StoredTrajectory) else [warning])


def _ownership(verdict: Verdict, run: AdvisedRun) -> list[Descent]:
    """The ruling leaves the run's id in a head, even if its trajectory never comes."""
    if not run.owner:
        return []
    link = {"parent": run.owner, "child": verdict.problem_id, "until": 0}
    return [
        Descent(tenant=verdict.tenant, logged_at=verdict.logged_at, dated_at=run.begun_at, **link)
    ]


def _is_about(verdict: Verdict, stored: StoredAnswer, earlier: Verdict | None) -> bool:
    """A verdict that is late, or is delivered again, may be about an earlier answer to this id."""
    if (
        earlier
        and earlier.answer not in (None, stored.fingerprint)
        and verdict.time <= earlier.time
    ):
        return False
    is_too_early = verdict.logged_at < stored.asked_at - _CLOCK_SKEW_MS
    return stored.answer.status == "answered" and not is_too_early
