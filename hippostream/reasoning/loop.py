"""The solving loop: think; at a bottleneck, recall and redo the step; go on."""

import logging
from collections.abc import AsyncGenerator, Awaitable, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field, replace

from hippostream.errors import Outage
from hippostream.models.llm import LLM, Message, Meter, PromptRefused, PromptTooLong
from hippostream.outages import outlast
from hippostream.reasoning import prompts
from hippostream.reasoning.budget import Budget, Failure
from hippostream.reasoning.cutter import Draft, StepCutter
from hippostream.reasoning.experience import Advisor, Experience
from hippostream.reasoning.final_answer import without_think_tags
from hippostream.reasoning.signals import Bottleneck, Correction, Signal
from hippostream.schemas import AnswerStep

log = logging.getLogger(__name__)

_COOLDOWN = 2  # steps that pass unjudged after a stop: the redone one and the next
_FEWEST_TOKENS_TO_REDO = 16


@dataclass(frozen=True)
class _Turn:
    """Why an LLM call is made, and with what."""

    trigger: str | None = None
    recalled: Experience | None = None
    earlier: Experience | None = None
    """What the call before was shown. One experience beats several, so a new one replaces it."""
    dropped: Draft | None = None
    correction: Correction | None = None
    unnamed: tuple[Experience, ...] = ()
    """What was shown to a call that was stopped at its first step, so that no step names it."""

    @property
    def experience(self) -> Experience | None:
        return self.recalled or self.earlier

    @property
    def to_name(self) -> tuple[Experience, ...]:
        return (*self.unnamed, self.recalled) if self.recalled else self.unnamed

    def step(self, text: str) -> AnswerStep:
        """The call's first step, which carries its provenance."""
        return AnswerStep(
            text=text,
            trigger=self.trigger,
            recalled=[experience.match.recalled for experience in self.to_name],
            draft=self.dropped.text if self.dropped else None,
        )


@dataclass
class Loop:
    """The work on one problem."""

    problem: str
    llm: LLM
    advisor: Advisor
    signals: Sequence[Signal]
    budget: Budget
    stops_left: int
    warnings: list[str]
    steps: list[AnswerStep] = field(default_factory=list)
    reply: str = ""
    """The steps that were kept, as the model wrote them."""

    async def run(self, example: Experience | None) -> None:
        turn: _Turn | None = _Turn("start", example) if example else _Turn()
        while turn:
            turn = await self._take_turn(turn)
        if not self.steps:
            raise Failure("empty_reply", "the LLM replied with no text", retryable=True)

    async def consult(self, recall: Awaitable[Experience | None]) -> Experience | None:
        """An answer without memory is better than none."""
        try:
            return await recall
        except Outage as outage:
            log.warning("%s Going on without memory.", outage)
            self.warnings.append("the memory could not be reached, so a recall was skipped")
            return None

    async def _take_turn(self, turn: _Turn) -> _Turn | None:
        try:
            return await outlast(lambda: self._call(turn))
        except PromptRefused as refusal:
            if turn.experience and isinstance(refusal, PromptTooLong):
                self.warnings.append("experience was left out: the model's window is too small")
                trigger = turn.trigger if turn.dropped else None
                return replace(turn, trigger=trigger, recalled=None, earlier=None)
            if not turn.dropped:
                raise Failure(refusal.code, str(refusal)) from None
            self._keep_draft(turn, turn.dropped)
            return None

    async def _call(self, turn: _Turn) -> _Turn | None:
        """One LLM call. Returns the next turn, if it was stopped. An outage leaves no trace."""
        steps, reply, following = list(self.steps), self.reply, None
        async with self.budget.call() as meter, aclosing(self._drafts(turn, meter)) as drafts:
            async for draft in drafts:
                written = len(steps) - len(self.steps)
                if not written and self._restates(draft, turn):
                    continue
                cooling = turn.dropped is not None and written < _COOLDOWN
                bottleneck = None if cooling else self._judge(draft, steps)
                step = turn.step(draft.text) if not written else AnswerStep(text=draft.text)
                if bottleneck:
                    following = await self._second_try(bottleneck, draft, turn)
                    if following:
                        following = replace(following, unnamed=() if written else turn.to_name)
                        break
                    step = step.model_copy(update={"trigger": step.trigger or bottleneck.trigger})
                steps.append(step)
                reply += draft.raw

        wrote_nothing = len(steps) == len(self.steps)
        self.steps, self.reply = steps, reply
        if following:
            self.stops_left -= 1
            return following
        if turn.dropped and wrote_nothing:
            self._keep_draft(turn, turn.dropped)
        if meter.truncated:
            self.warnings.append("the reply was cut off at the token limit")
        return None

    def _keep_draft(self, turn: _Turn, draft: Draft) -> None:
        self.steps.append(turn.step(draft.text).model_copy(update={"draft": None}))
        self.reply += draft.raw
        self.warnings.append("a step could not be redone, and the reasoning ends with its draft")

    async def _drafts(self, turn: _Turn, meter: Meter) -> AsyncGenerator[Draft, None]:
        opening = turn.correction.opening if turn.correction and self.llm.resumes_replies else ""
        cutter = StepCutter(opening)
        chunks = self.llm.stream(self._prompt(turn, opening), self.budget.tokens_left, meter)
        async with aclosing(chunks):
            async for chunk in chunks:
                for draft in cutter.feed(chunk):
                    yield draft
        for draft in cutter.finish():
            yield draft

    def _prompt(self, turn: _Turn, opening: str) -> list[Message]:
        messages = prompts.solving_prompt(self.problem, turn.experience)
        if self.llm.resumes_replies:
            # A space belongs to the token after it, which the model has yet to choose.
            return messages + prompts.resumed((self.reply + opening).rstrip(" "))
        so_far = without_think_tags(self.reply)
        if turn.dropped and turn.correction:
            note = turn.correction.note
            return messages + prompts.asked_to_correct(so_far, turn.dropped.text, note)
        return messages + prompts.asked_to_go_on(so_far)

    def _restates(self, draft: Draft, turn: _Turn) -> bool:
        """Asked to go on, a chat model often begins again from the top."""
        return turn.dropped is not None and any(step.text == draft.text for step in self.steps)

    def _judge(self, draft: Draft, steps: list[AnswerStep]) -> Bottleneck | None:
        earlier = [step.text for step in steps]
        # Every signal sees every step, since some calibrate themselves on what they see.
        found = [bottleneck for signal in self.signals if (bottleneck := signal(draft, earlier))]
        return found[0] if found else None

    async def _second_try(self, bottleneck: Bottleneck, draft: Draft, turn: _Turn) -> _Turn | None:
        """With nothing new to show, a greedy model would only write the same step again."""
        if not self.stops_left or self.budget.tokens_left < _FEWEST_TOKENS_TO_REDO:
            return None
        recalled = await self.consult(self.advisor.step_for(draft.text))
        if not recalled and not bottleneck.correction:
            return None
        return _Turn(bottleneck.trigger, recalled, turn.experience, draft, bottleneck.correction)
