"""The solving loop: think; at a bottleneck, recall and redo the step; go on."""

from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field, replace

from hippostream.errors import Outage
from hippostream.models.llm import (
    LLM,
    Message,
    Meter,
    PromptFailed,
    PromptRefused,
    PromptTooLong,
    ReplyFailed,
)
from hippostream.outages import retry_outages
from hippostream.reasoning import prompts
from hippostream.reasoning.budget import Budget, ProblemFailure
from hippostream.reasoning.context.chooser import Context, ContextChooser
from hippostream.reasoning.reply_splitting import Draft, ReplySplitter
from hippostream.reasoning.signals import Bottleneck, Correction, Signal
from hippostream.schemas import AnswerStep, Problem, Recalled
from hippostream.text.final_answer import spoken, stated_answer, without_think_tags

Listener = Callable[[str], None]
"""Is given the reply so far, whenever a step has become final."""

_COOLDOWN = 2  # steps that pass unjudged after a stop: the redone one and the next
_FEWEST_TOKENS_TO_GO_ON = 16


@dataclass(frozen=True)
class _Turn:
    """Why an LLM call is made, and with what."""

    trigger: str | None = None
    recalled: Context = field(default_factory=Context)
    earlier: Context = field(default_factory=Context)
    """What the call before was shown."""
    dropped: Draft | None = None
    correction: Correction | None = None
    unnamed: tuple[Recalled, ...] = ()
    """What was shown to a call that was stopped at its first step, so that no step names it."""

    @property
    def context(self) -> Context:
        return self.earlier + self.recalled

    @property
    def to_name(self) -> tuple[Recalled, ...]:
        return self.unnamed + self.recalled.items

    def shortened(self) -> "_Turn":
        """With less to read: experience goes first, and then the passages, from the last."""
        recalled, earlier = self.recalled, self.earlier
        if self.context.experiences:
            recalled, earlier = recalled.without_experience(), earlier.without_experience()
        elif recalled:
            recalled = recalled.without_last_passage()
        else:
            earlier = earlier.without_last_passage()
        trigger = self.trigger if recalled or self.dropped else None
        return replace(self, trigger=trigger, recalled=recalled, earlier=earlier)

    def step(self, text: str) -> AnswerStep:
        """The call's first step, which carries its provenance."""
        return AnswerStep(
            text=text,
            trigger=self.trigger,
            recalled=list(self.to_name),
            draft=self.dropped.text if self.dropped else None,
        )


@dataclass
class Loop:
    """The work on one problem."""

    problem: Problem
    llm: LLM
    chooser: ContextChooser
    signals: Sequence[Signal]
    budget: Budget
    stops_left: int
    warnings: list[str]
    listener: Listener | None = None
    steps: list[AnswerStep] = field(default_factory=list)
    reply: str = ""
    """The steps that were kept, as the model wrote them."""
    truncated: bool = False

    async def run(self) -> None:
        context = await self.chooser.at_start()
        turn: _Turn | None = _Turn("start" if context else None, context)
        while turn:
            turn = await self._take_turn(turn)
        if self.truncated and not spoken(self.reply):
            raise ProblemFailure(
                "token_limit",
                f"the LLM used up its {self.budget.usage.completion_tokens:,} tokens on thinking, "
                "before it had answered. Raise max_tokens, or lower reasoning_effort",
            )
        if self.truncated:
            self.warnings.append("the reply was cut off at the token limit")
        if not self.steps:
            raise ProblemFailure("empty_reply", "the LLM replied with no text", retryable=True)

    async def _take_turn(self, turn: _Turn) -> _Turn | None:
        try:
            return await retry_outages(self._call, turn)
        except PromptRefused as refusal:
            if turn.context and isinstance(refusal, PromptTooLong):
                what = "experience was" if turn.context.experiences else "passages were"
                self.warnings.append(f"{what} left out: the model's window is too small")
                return turn.shortened()
            if isinstance(refusal, ReplyFailed) or not (turn.dropped or self.steps):
                raise ProblemFailure(
                    refusal.code, str(refusal), retryable=refusal.retryable
                ) from None
            self._end_early(replace(turn, recalled=Context()))  # which the model never read
            return None

    async def _call(self, turn: _Turn) -> _Turn | None:
        """One LLM call. Returns the next turn, if it was stopped.

        An outage leaves no trace, except for the steps that a listener has heard.
        """
        steps, reply = list(self.steps), self.reply
        async with self.budget.call() as meter:
            try:
                following = await self._write(turn, meter)
            except (Outage, PromptFailed):
                if self.listener and self.steps != steps and self.budget.tokens_left > 0:
                    return _Turn(earlier=turn.context)
                self.steps, self.reply = steps, reply
                raise
        if following:
            self.stops_left -= 1
            return following
        if self.steps == steps and (turn.dropped or steps):
            self._end_early(turn)
        self.truncated = meter.truncated
        return None

    async def _write(self, turn: _Turn, meter: Meter) -> _Turn | None:
        """Keeps each step of one reply, until there is reason to stop it."""
        written = 0
        async with aclosing(self._drafts(turn, meter)) as drafts:
            async for draft in drafts:
                if not written and self._restates(draft):
                    continue
                cooling = turn.dropped is not None and written < _COOLDOWN
                bottleneck = None if cooling else self._judge(draft)
                step = turn.step(draft.text) if not written else AnswerStep(text=draft.text)
                if bottleneck:
                    if following := await self._second_try(bottleneck, draft, turn):
                        return replace(following, unnamed=() if written else turn.to_name)
                    step = step.model_copy(update={"trigger": step.trigger or bottleneck.trigger})
                self._keep(step, draft, is_first=not written)
                written += 1
                if following := await self._further_facts(draft, turn):
                    return following
        return None

    def _keep(self, step: AnswerStep, draft: Draft, *, is_first: bool) -> None:
        # A server's model begins a new message, with no white space to join it to the last.
        is_glued = is_first and self.reply[-1:].strip() and draft.raw[:1].strip()
        self.steps.append(step)
        self.reply += f"\n{draft.raw}" if is_glued else draft.raw
        if self.listener:
            self.listener(self.reply)

    def _end_early(self, turn: _Turn) -> None:
        if not turn.dropped:
            last = self.steps.pop()
            self.steps.append(last.model_copy(update={"recalled": [*last.recalled, *turn.to_name]}))
            self.warnings.append("the LLM did not go on after a recall")
            return
        self.steps.append(turn.step(turn.dropped.text).model_copy(update={"draft": None}))
        self.reply += turn.dropped.raw
        self.warnings.append("a step could not be redone, and the reasoning ends with its draft")

    async def _drafts(self, turn: _Turn, meter: Meter) -> AsyncGenerator[Draft, None]:
        opening = turn.correction.opening if turn.correction and self.llm.resumes_replies else ""
        splitter = ReplySplitter(opening)
        chunks = self.llm.stream(
            self._prompt(turn, opening), self.budget.tokens_left, meter, self.problem.sampling
        )
        async with aclosing(chunks):
            async for chunk in chunks:
                for draft in splitter.feed(chunk):
                    yield draft
        for draft in splitter.finish():
            yield draft

    def _prompt(self, turn: _Turn, opening: str) -> list[Message]:
        messages = prompts.solving_prompt(self.problem, turn.context)
        if self.llm.resumes_replies:
            # A space belongs to the token after it, which the model has yet to choose.
            return messages + prompts.resumed((self.reply + opening).rstrip(" "))
        so_far = without_think_tags(self.reply)
        if turn.dropped and turn.correction:
            note = turn.correction.note
            return messages + prompts.asked_to_correct(so_far, turn.dropped.text, note)
        return messages + prompts.asked_to_go_on(so_far)

    def _restates(self, draft: Draft) -> bool:
        """Asked to go on, a chat model often begins again from the top."""
        return any(step.text == draft.text for step in self.steps)

    def _judge(self, draft: Draft) -> Bottleneck | None:
        earlier = [step.text for step in self.steps]
        # Every signal sees every step, since some calibrate themselves on what they see.
        found = [bottleneck for signal in self.signals if (bottleneck := signal(draft, earlier))]
        return found[0] if found else None

    async def _second_try(self, bottleneck: Bottleneck, draft: Draft, turn: _Turn) -> _Turn | None:
        """With nothing new to show, a greedy model would only write the same step again."""
        if not self._may_stop():
            return None
        recalled = await self.chooser.at_bottleneck(draft.text)
        if not recalled and not bottleneck.correction:
            return None
        return _Turn(bottleneck.trigger, recalled, turn.context, draft, bottleneck.correction)

    async def _further_facts(self, thought: Draft, turn: _Turn) -> _Turn | None:
        """Every step is a query for further passages, as in IRCoT."""
        if not self.problem.interleave or not self._may_stop() or stated_answer(thought.text):
            return None
        recalled = await self.chooser.after_thought(thought.text)
        return _Turn("thought", recalled, turn.context) if recalled else None

    def _may_stop(self) -> bool:
        return self.stops_left > 0 and self.budget.tokens_left >= _FEWEST_TOKENS_TO_GO_ON
