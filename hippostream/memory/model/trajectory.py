"""A trajectory as the memory holds it, and the ids that come from its content."""

import re
from collections.abc import Iterable, Iterator, Mapping
from enum import IntEnum
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from hippostream.actions.calls import actions_of
from hippostream.actions.errors import error_of
from hippostream.actions.model import Operand, Role
from hippostream.actions.reading import outcome_for, run_of
from hippostream.lessons.episodes import repairs_in
from hippostream.lessons.evidence import Evidence
from hippostream.lessons.history import History
from hippostream.lessons.observing import evidence_of
from hippostream.memory.model.caching import unlocked_property
from hippostream.memory.model.evidence import dumped, parse_evidence
from hippostream.memory.model.old_steps import with_steps_as_data
from hippostream.memory.model.recipes import Halves, Recipe
from hippostream.runs.model import Result, Run, Step, is_greeting
from hippostream.runs.prose import without_thinking_tags
from hippostream.runs.rendering import Cue, RenderedRun, StepRecord, cues
from hippostream.runs.values import bounded
from hippostream.schemas import Group, Origin, Outcome, Recalled, Refusal, Trajectory
from hippostream.schemas.fields import digest
from hippostream.schemas.limits import MAX_STATE_CHARS
from hippostream.text.keywords import code_keywords_in, keywords_in, without_codes
from hippostream.text.languages import language_of
from hippostream.text.signature import names_in, signature
from hippostream.text.splitting import split_steps
from hippostream.text.words import normalise

# A step's sources are sorted by this, so that recall names a correct one if there is any.
OUTCOME_RANKS: dict[Outcome, int] = {"correct": 0, "unknown": 1, "incorrect": 2}

UNPRINTED = {"evidence"}
"""The fields that mean nothing outside the memory, so HTTP and the CLI leave them out."""

_BUCKET_LENGTH = 16
_GIST_LENGTH = 13
_MOST_KEYWORDS = 20_000
_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
_NO_TURN = StepRecord()


class Opening(IntEnum):
    """What a step is the first answer to. Format 1 holds the first two as false and true."""

    NONE = 0
    OF_THE_PROBLEM = 1
    OF_A_LATER_REQUEST = 2


class StoredTrajectory(BaseModel):
    model_config = ConfigDict(frozen=True)
    kind: ClassVar[str] = Trajectory.kind

    id: str
    problem: str
    turns: list[StepRecord] = Field(default_factory=list)
    """A run's steps as data. A solution has none."""
    steps: list[str] = Field(default_factory=lambda fields: [t.text for t in fields["turns"]])
    """The texts of the steps. Those of a run are rendered from its `turns`."""
    heard_last: str = ""
    """What the user said after the last step."""
    evidence: str | None = None
    """What a run leaves for lessons, drawn from its whole results. A recall never parses it."""
    repairs: dict[int, int] = Field(default_factory=dict)
    """It maps the position of each failed step to that of the step which did its job."""
    tools: dict[str, Mapping[str, Any]] = Field(default_factory=dict)
    """The tools that were on offer. Only those that the run called have their schemas."""
    scope: str = ""
    from_messages: bool = False
    answer: str | None = None
    problem_type: str | None = None
    outcome: Outcome
    stated_outcome: Outcome | None = None
    """What the trajectory itself says, where feedback has set another outcome."""
    learned_from: Origin | None = None
    group: Group | None = None
    tokens: int | None = None
    """All that a run on either side of the trial has used, if it says so."""
    data_subject: str | None = None
    metadata: dict[str, Any] | None = None

    @model_validator(mode="before")
    @classmethod
    def _read_older_formats(cls, fields: Any) -> Any:
        return with_steps_as_data(fields) if isinstance(fields, dict) else fields

    @classmethod
    def of(cls, trajectory: Trajectory, failure_pattern: str | None = None) -> Self:
        """Raises a `Refusal` for messages that hold no experience."""
        if run := run_of(trajectory, failure_pattern):
            run.check()
        text = RenderedRun.of(run) if run else _solution_of(trajectory)
        called = {turn.tool for turn in text.turns}
        if not text.steps:
            raise Refusal("invalid_event", "there is no step in its solution")
        has_calls = run and any(step.call for step in run.steps)
        history = (
            History(run, trajectory.scope, trajectory.data_subject) if run and has_calls else None
        )
        return cls(
            id=trajectory.source_id,
            problem=text.problem,
            steps=text.steps,
            turns=text.turns,
            heard_last=text.heard,
            evidence=history and dumped(evidence_of(history, trajectory.told, trajectory.group)),
            repairs=repairs_in(history) if history else {},
            tools={n: s if n in called else {} for n, s in run.tools.items()} if run else {},
            scope=trajectory.scope,
            from_messages=not trajectory.has_solution,
            answer=trajectory.answer,
            problem_type=trajectory.problem_type,
            outcome=trajectory.resolved_outcome,
            learned_from=trajectory.learned_from,
            group=trajectory.group,
            tokens=trajectory.tokens_in_trial,
            data_subject=trajectory.data_subject,
            metadata=trajectory.metadata,
        )

    def record(self) -> dict[str, Any]:
        """Returns what a shard stores, which is nothing that can be rendered from the rest."""
        is_rendered = self.steps == [turn.text for turn in self.turns]
        left_out = {"id", "metadata", *["steps"] * is_rendered}
        return self.model_dump(
            exclude=left_out, exclude_defaults=True, exclude_computed_fields=True, mode="json"
        )

    def judged(self, outcome: Outcome | None) -> Self:
        """Returns a copy with the outcome that feedback has set, or else with its own."""
        stated = self.stated_outcome or self.outcome
        differs = outcome not in (None, stated)
        return self.model_copy(
            update={"outcome": outcome or stated, "stated_outcome": stated if differs else None}
        )

    @unlocked_property
    def problem_id(self) -> str:
        return digest(normalise(self.problem))

    @unlocked_property
    def step_ids(self) -> list[str]:
        """Each id covers the state before its step, so sources that begin alike share steps."""
        ids = [self.problem_id]
        for position, step in enumerate(self.steps):
            turn = self.turn(position)
            context = [normalise(turn.heard), turn.tool, turn.failed] if self.turns else []
            ids.append(digest(ids[-1], normalise(step), *context))
        return ids[1:]

    @unlocked_property
    def run(self) -> Run:
        """The run with its long calls and results cut, and with one step for each of `turns`."""
        steps = []
        for turn in self.turns:
            heard, words = [turn.heard] * bool(turn.heard), [turn.words] * bool(turn.words)
            steps.append(step := Step(heard, words, turn.call, is_parallel=turn.is_parallel))
            if step.call and turn.result is not None:
                step.result = Result(turn.result, is_error=turn.failed or None)
                schema = self.tools.get(step.call.tool)
                step.outcome = turn.outcome or outcome_for(step.call, step.result, schema)
        return Run(self.problem, steps, [self.heard_last] * bool(self.heard_last), self.tools)

    def turn(self, position: int) -> StepRecord:
        return self.turns[position] if self.turns else _NO_TURN

    def embedded(self, recipe: Recipe, positions: Iterable[int]) -> Iterator[Halves]:
        """Gives for each of these steps what is embedded: for its state, and for itself."""
        if not self.turns:
            problem = recipe.problem(self.problem)
            yield from (Halves(problem, recipe.step(self.steps[n])) for n in positions)
            return
        states, has_calls = cues(self.problem, self.turns), any(t.tool for t in self.turns)
        for position in positions:
            cue, step, turn = states[position], self.steps[position], self.turns[position]
            # An action that failed is found by its error, and leads to its repair.
            if turn.failed and (error := turn.result):
                opens = position == 0 or (position == 1 and is_greeting(self.problem))
                yield Halves(recipe.state(cue if opens else Cue(error)), recipe.turn(turn, error))
            else:
                own = recipe.turn(turn, step) if has_calls else recipe.step(step)
                yield Halves(recipe.state(cue), own)

    def opening(self, position: int) -> Opening:
        if not position:
            return Opening.OF_THE_PROBLEM
        return Opening.OF_A_LATER_REQUEST if self.turn(position).heard else Opening.NONE

    def is_state_of(self, position: int) -> bool:
        """Whether the problem is what was embedded as a step's state."""
        return not position or not self.turns

    def searchable(self, position: int) -> str:
        """A step with the words that it answers, and the codes that were cut from it."""
        turn = self.turn(position)
        return "\n".join([turn.heard, self.steps[position], *turn.omitted])

    def keywords(self) -> list[str]:
        """Gives its keywords and its steps' gists. If there are too many, codes are kept first."""
        text = "\n".join([self.problem, *map(self.searchable, range(len(self.steps)))])
        found = keywords_in(text)
        if len(found) > _MOST_KEYWORDS:
            codes = code_keywords_in(text)
            found = set(sorted(found, key=lambda k: (k not in codes, k))[:_MOST_KEYWORDS])
        return sorted(found | set(self.gists))

    @unlocked_property
    def gists(self) -> list[str]:
        return [gist_of(self.wording(position)) for position in range(len(self.steps))]

    def wording(self, position: int) -> str:
        """A step without its run's data."""
        if call := self.call_wording(position):
            result = "" if (turn := self.turns[position]).failed else turn.result or ""
            return f"{call} {_NUMBER.sub('#', without_codes(result))}"
        text = normalise(without_codes(self.steps[position], self._given))
        return _NUMBER.sub(lambda n: "#" if n[0] in self._given_numbers else n[0], text)

    def call_wording(self, position: int) -> str | None:
        """A step's call and the kind of its error, without its run's data."""
        turn = self.turn(position)
        if not turn.tool or turn.result is None:
            return None
        actions = actions_of(turn.tool, turn.arguments)
        error = [without_codes(error_of(turn.result).kind)] if turn.failed else []
        return " ".join([*(each.render(self._without_data) for each in actions), *error])

    def _without_data(self, operand: Operand) -> str:
        if operand.role in (Role.VALUE, Role.TEXT, Role.SECRET):
            return "#"
        is_the_tools = operand.role in (Role.VERB, Role.FLAG, Role.NAME)
        return operand.value if is_the_tools else without_codes(operand.value, self._given)

    @unlocked_property
    def _given(self) -> str:
        """Joins all that the run was given, by its user or in a result."""
        return "\n".join([self.problem, *(f"{t.heard} {t.result or ''}" for t in self.turns)])

    @unlocked_property
    def _given_numbers(self) -> set[str]:
        return set(_NUMBER.findall(self.problem))

    def buckets(self) -> list[str]:
        """Gives each step a name that it shares with every step that could be its rewording."""
        names = names_in(normalise(self.problem))
        # In a run, each step has a state of its own, and so shares with none.
        states = self.step_ids if self.turns else [self.problem_id] * len(self.steps)
        return [
            digest(states[position], position, signature(normalise(step), names))[:_BUCKET_LENGTH]
            for position, step in enumerate(self.steps)
        ]

    def repair(self, position: int) -> int | None:
        """Returns the position of the step that repaired a failed one, unless the run failed."""
        if not self.turn(position).failed or self.outcome == "incorrect":
            return None
        return self.read_repairs().get(position)

    def told(self, start: int, end: int, *, failures: bool = True) -> list[str]:
        """A stretch of steps, with what the user said between them."""
        lines = []
        for position, step in enumerate(self.steps[start:end], start):
            turn = self.turn(position)
            lines += [f"User: {turn.heard}"] if turn.heard else []
            lines += [step] if failures or not turn.failed else []
        return lines

    @property
    def has_evidence(self) -> bool:
        return bool(self.group or self.evidence) or any(turn.tool for turn in self.turns)

    def with_evidence(self, evidence: str) -> Self:
        """Returns a run of an earlier format with the evidence from its whole results."""
        return self.model_copy(update={"evidence": evidence, "repairs": repairs_in(self.history)})

    def read_repairs(self) -> dict[int, int]:
        return self.repairs if self.evidence else repairs_in(self.history)

    def read_evidence(self) -> Evidence:
        """Formats 1 and 2 kept none, so theirs is drawn from what their steps have kept."""
        return parse_evidence(self.evidence) if self.evidence else evidence_of(self.history)

    @unlocked_property
    def history(self) -> History:
        return History(self.run, self.scope, self.data_subject)

    @property
    def language(self) -> str | None:
        return language_of(self.problem)

    def shard(self, shards: int) -> int:
        """Where its tenant has no centroids."""
        return int(self.problem_id, 16) % shards

    def recalled(self, position: int) -> Recalled:
        turn, following = self.turn(position), self.repair(position) or position + 1
        state = "\n".join([self.problem, *self.told(0, position + 1)[:-1]])
        return Recalled(
            kind="step",
            id=self.step_ids[position],
            source_id=self.id,
            text=self.steps[position],
            score=0,
            state=bounded(state, MAX_STATE_CHARS, tail=MAX_STATE_CHARS // 2),
            outcome="incorrect" if turn.failed else self.outcome,
            next=self.steps[following] if following < len(self.steps) else None,
            tool=turn.tool,
            failed=turn.failed if turn.tool else None,
        )


class HeldTrajectory(StoredTrajectory):
    """As a recall reads it from a shard, with what was worked out when it was written."""

    on_shard: int
    held_ids: list[str]
    held_gists: str = Field(default="", alias="gists")
    """One after the other. Format 1 has none."""

    @unlocked_property
    def step_ids(self) -> list[str]:
        return self.held_ids

    def gist(self, position: int) -> str:
        start = position * _GIST_LENGTH
        return self.held_gists[start : start + _GIST_LENGTH] or gist_of(self.wording(position))


def gist_of(wording: str) -> str:
    """A keyword that the steps share which say the same, each of its own run's data."""
    return f"={digest(wording)}"[:_GIST_LENGTH]


def _solution_of(trajectory: Trajectory) -> RenderedRun:
    steps = trajectory.given_steps or split_steps(without_thinking_tags(trajectory.solution or ""))
    return RenderedRun(trajectory.problem or "", steps, [])
