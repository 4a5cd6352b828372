"""Picks the runs that the LLM compares, and shortens them for its prompt."""

import re
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from hippostream.lessons.observing import word_topics
from hippostream.lessons.playbook import Playbook
from hippostream.memory.model.changes import Source
from hippostream.memory.model.trajectory import StoredTrajectory
from hippostream.models.llm import Message
from hippostream.privacy.vocabulary import is_code, is_few_valued, is_personal, name_words
from hippostream.reasoning.prompts import distilling_prompt
from hippostream.runs.rendering import StepRecord
from hippostream.runs.values import as_text, bounded

ReadSources = Callable[[Sequence[str]], Awaitable[Mapping[str, Source]]]

_LEAST_LIKENESS = 0.5
_RUN_CHARS, _LINE_WIDTHS = 1900, (600, 400, 300, 200, 160, 130, 100, 80, 60)
_STEPS_BEFORE, _STEPS_AFTER = 16, 4
# A stored result is cut, so its JSON no longer parses.
_FIELD = re.compile(r'"(\w+)": ?(?:"((?>(?:[^"\\]|\\.)*))"|([-\w.]+))')
_TOKEN = re.compile(r'[^\s,"\[\]{}]+')


@dataclass(frozen=True)
class Comparison:
    run: StoredTrajectory
    """It failed, or its user corrected it."""
    success: StoredTrajectory | None
    others: Sequence[StoredTrajectory]
    """Runs of the same scope, which show what words are common there. The LLM sees none."""

    @property
    def shown(self) -> list[StoredTrajectory]:
        return [self.run, *filter(None, [self.success])]

    @property
    def prompt(self) -> list[Message]:
        corrected = corrected_step(self.run)
        failure = "failed" if corrected is None else "was corrected by its user"
        success = [("succeeded", _lines(self.success, None))] if self.success else []
        return distilling_prompt([(failure, _lines(self.run, corrected)), *success])


def can_teach(run: StoredTrajectory) -> bool:
    return run.has_evidence and (run.outcome == "incorrect" or corrected_step(run) is not None)


def corrected_step(run: StoredTrajectory) -> int | None:
    episodes = run.read_evidence().episodes.values()
    return next((each.steps[0] for each in episodes if each.setback == "correction"), None)


async def case_of(
    run: StoredTrajectory, playbook: Playbook, read: ReadSources
) -> Comparison | None:
    """A correction speaks for itself. A failure is no case until a like run has succeeded."""
    like = await playbook.like_runs(word_topics(run.scope, run.run.task))
    likeness = {row.source_id: its for row, its in like}
    rows = [*(row for row, _ in like), *await playbook.summaries()]
    is_corrected = corrected_step(run) is not None
    if not is_corrected and all(row.run.outcome != "correct" for row in rows):
        return None
    found = (await read(sorted({row.source_id for row in rows}))).values()
    others = [e for e in found if isinstance(e, StoredTrajectory) and e.scope == run.scope]
    if is_corrected:
        return Comparison(run, None, others)

    def likeness_of(other: StoredTrajectory) -> float:
        ours, theirs = ({turn.tool for turn in each.turns if turn.tool} for each in (run, other))
        shared = len(ours & theirs) / (len(ours | theirs) or 1)
        # One that called the very same tools shows less of what went wrong.
        return likeness.get(other.id, 0) + (_LEAST_LIKENESS if shared == 1 else shared)

    best = max((e for e in others if e.outcome == "correct"), key=likeness_of, default=None)
    return Comparison(run, best, others) if best and likeness_of(best) >= _LEAST_LIKENESS else None


def fields_in(text: str) -> list[tuple[str, str]]:
    """Returns the names and the plain values in a text of JSON, which may be cut."""
    return [(name, quoted or bare) for name, quoted, bare in _FIELD.findall(text)]


def _lines(run: StoredTrajectory, about: int | None) -> list[str]:
    """Returns the request and the steps near this one, or near the end, as wide as they fit."""
    end = len(run.turns) if about is None else about + 1 + _STEPS_AFTER
    turns = run.turns[max(end - _STEPS_BEFORE - _STEPS_AFTER, 0) : end]
    whole = [f"user: {run.problem}", *(line for turn in turns for line in _lines_of(turn))]
    if turns[-1].tool and run.heard_last:
        whole.append(f"user: {run.heard_last}")
    whole = [" ".join(_TOKEN.sub(_without_code, line).split()) for line in whole]
    for width in _LINE_WIDTHS:
        # What the agent says is mostly what it has just read.
        lines = [bounded(e, width // 2 if e.startswith("agent") else width) for e in whole]
        if sum(map(len, lines)) <= _RUN_CHARS:
            break
    return lines


def _lines_of(turn: StepRecord) -> Iterator[str]:
    if turn.heard:
        yield f"user: {turn.heard}"
    if turn.tool:
        result = f"failed: {turn.result}" if turn.failed else _gist(turn.result or "")
        yield f"call: {turn.tool}({_gist(as_text(turn.arguments))}) -> {result}"
    else:
        yield f"agent: {turn.words}"


def _gist(text: str) -> str:
    """Of a record, the states come first. Ids and personal fields could be in no rule."""
    if not text.startswith(("{", "[")) or not (fields := fields_in(text)):
        return text
    kept = [(n, v) for n, v in fields if not is_personal(n) and name_words(n)[-1:] != ("id",)]
    kept = [(n, v) for n, v in kept if v != "null" and (" " in v or not is_code(v))]
    kept.sort(key=lambda field: not is_few_valued(*field))
    return ", ".join(f"{name}={value}" for name, value in dict.fromkeys(kept))


def _without_code(token: re.Match[str]) -> str:
    return "#" if is_code(token[0]) else token[0]
