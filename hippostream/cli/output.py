"""How results look in a terminal."""

import re
import sys
import textwrap
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

import orjson

from hippostream.runs.values import bounded
from hippostream.schemas import Answer, Recalled, Receipt

if TYPE_CHECKING:
    from hippostream.memory.model.document import StoredDocument
    from hippostream.memory.model.trajectory import StoredTrajectory
    from hippostream.memory.store.store import Stats

_CONTROL = re.compile(r"\r(?!\n)|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")
_EXCERPT = 200


class CommandResult(NamedTuple):
    """What a command gives: a value for --json, or else a text. Notes go to standard error."""

    value: object
    text: str
    failed: bool = False
    notes: Sequence[str] = ()

    def show(self, *, as_json: bool) -> int:
        if as_json:
            text = orjson.dumps(self.value, lambda m: m.model_dump(), orjson.OPT_NON_STR_KEYS)
            sys.stdout.buffer.write(text + b"\n")
        elif self.text:
            print(printable(self.text))
        sys.stdout.flush()
        warn(*self.notes)
        return int(self.failed)


def receipts_result(receipts: list[Receipt], subject: str | None = None) -> CommandResult:
    lines, notes = [], []
    for receipt in receipts:
        name = subject or receipt.event_id
        remarks = [receipt.error.message] if receipt.error else receipt.warnings
        if receipt.status == "superseded":
            remarks = ["something dated later holds; overrule it with a later --updated-at"]
        lines.append(f"{name}: {receipt.status}")
        notes += [f"{name}: {remark}" for remark in remarks]
    failed = any(receipt.status in ("rejected", "superseded") for receipt in receipts)
    value = receipts[0] if len(receipts) == 1 else {"receipts": receipts}
    return CommandResult(value, "\n".join(lines), failed, notes)


def warn(*lines: str) -> None:
    sys.stderr.writelines(f"{printable(line)}\n" for line in lines)


@contextmanager
def progress_bar(
    label: str, on_progress: Callable[[], None] = lambda: None
) -> Iterator[Callable[[int, int | None], None]]:
    """Call what it yields with the work that is done, and its total. It shows from then on."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    bar = Progress(*columns, console=Console(stderr=True), refresh_per_second=2, transient=True)
    task = bar.add_task(label, total=None)

    def show(done: int, total: int | None) -> None:
        on_progress()
        bar.update(task, completed=done, total=total)
        bar.start()

    try:
        yield show
    finally:
        if bar.live.is_started:
            bar.stop()


def printable(text: str) -> str:
    """Stored text must not drive the terminal."""
    return _CONTROL.sub(lambda control: repr(control[0])[1:-1], text)


def format_answer(answer: Answer) -> str:
    lines = []
    for number, step in enumerate(answer.steps, start=1):
        if step.draft:
            lines.append(f"Dropped ({step.trigger}): {excerpt(step.draft)}")
        lines += [f"Recalled ({step.trigger}): {format_recalled(item)}" for item in step.recalled]
        lines.append(_numbered(number, step.text))
    lines += [f"Warning: {warning}" for warning in answer.warnings]
    if answer.error:
        lines.append(f"Failed ({answer.error.code}): {answer.error.message}")
    else:
        usage = answer.usage
        lines.append(f"\nAnswer: {answer.answer}")
        if answer.correct is not None:
            lines.append(f"That is {'' if answer.correct else 'not '}the expected answer.")
        if answer.group == "control":
            lines.append("This problem is in the control group, and had no memory.")
        lines.append(
            f"(problem {answer.problem_id}; {answer.model}; {usage.prompt_tokens} prompt and "
            f"{usage.completion_tokens} completion tokens; LLM calls: {usage.llm_calls})"
        )
    return "\n".join(lines)


def format_recalled(item: Recalled) -> str:
    citation = f"[{item.citation}] " if item.citation else ""
    detail = "characters {} to {}".format(*item.span) if item.span else item.outcome
    detail = "an action that failed" if item.failed else detail
    about = [
        f"{citation}{item.source_id}",
        item.updated_at and f"{item.updated_at:%Y-%m-%d}",
        item.page and f"page {item.page}",
        detail,
        f"score {item.score:.2f}",
        item.relevance is not None and f"relevance {item.relevance:.2f}",
        item.count > 1 and f"{item.count} times",
    ]
    lines = [", ".join(str(each) for each in about if each)]
    parts = {
        "state": item.state and bounded(" ".join(item.state.split()), _EXCERPT),
        "title": item.title,
        "path": " > ".join(item.path or []),
        "step" if item.kind == "step" else "text": item.text,
        "next": item.next,
    }
    lines += [f"  {label:5}  {excerpt(text)}" for label, text in parts.items() if text]
    return "\n".join(lines)


def format_document(document: "StoredDocument") -> str:
    heading = f"{document.id}: {document.title}" if document.title else document.id
    triples = "\n".join(" | ".join(triple) for triple in document.triples)
    return f"{heading}\n\n{document.text}\n\n{triples}".rstrip()


def format_trajectory(source: "StoredTrajectory") -> str:
    lines = [f"{source.id}, {source.outcome}\n\n{source.problem}\n"]
    for position, step in enumerate(source.steps):
        if heard := source.turn(position).heard:
            lines.append(f"User: {heard}")
        lines.append(_numbered(position + 1, step))
    if source.answer:
        lines.append(f"\nAnswer: {source.answer}")
    if source.stated_outcome:
        lines.append(f"Feedback has set its outcome. It came as {source.stated_outcome}.")
    if origin := source.learned_from:
        drew_on = f", which drew on {', '.join(origin.sources)}" if origin.sources else ""
        lines.append(f"Learned from the answer to {origin.problem_id}{drew_on}.")
    return "\n".join(lines)


def format_stats(stats: "Stats") -> str:
    counts = {name: n for name, n in stats if isinstance(n, int) and name != "missing"}
    lines = [f"{name.replace('_', ' '):14}{count:>12,}" for name, count in counts.items()]
    if stats.missing:
        lines.append(
            f"Redis has lost data: {stats.missing:,} records are yet to be taken in again."
        )
    if trial := stats.trial:
        for name, tally in (("with memory", trial.memory), ("control group", trial.control)):
            lines.append(f"{name:14}{tally.right:>12,} right of {tally.count:,}")
        if gain := trial.gain:
            interval = f"95% interval {100 * gain.low:+.1f} to {100 * gain.high:+.1f}"
            lines.append(f"{'gain':14}{100 * gain.value:>+12.1f} points, {interval}")
    if calls := stats.failed_calls:
        for name, side in (("with advice", calls.memory), ("control group", calls.control)):
            lines.append(f"{name:14}{side.failed_calls:>12,} failed calls in {side.runs:,} runs")
        if saved := calls.saved:
            interval = f"95% interval {saved.low:+.2f} to {saved.high:+.2f}"
            lines.append(f"{'saved':14}{saved.value:>+12.2f} failed calls a run, {interval}")
    for unit, spending, digits in (("calls", stats.calls, 2), ("tokens", stats.tokens, 0)):
        if spending and (saved := spending.saved):
            usual, form = spending.control.total / spending.control.runs, f",.{digits}f"
            interval = f"95% interval {saved.low:+{form}} to {saved.high:+{form}}"
            of = f"of {usual:{form}} {unit} a run"
            lines.append(f"{'saved':14}{saved.value:>+12{form}} {of}, {interval}")
    return "\n".join([*lines, *stats.warnings])


def _numbered(number: int, text: str) -> str:
    return f"{number:2}. {textwrap.indent(printable(text), '    ').lstrip()}"


def excerpt(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= _EXCERPT else f"{line[:_EXCERPT]}..."
