"""Masks a problem before the LLM reads it, and an answer before anybody does."""

import re
from collections import Counter
from dataclasses import dataclass

from hippostream.privacy.events import masked
from hippostream.privacy.redaction import Redactor
from hippostream.schemas import Answer, AnswerStep, Problem

_LONG_WORD = re.compile(r"[\w+/-]{16,}")


@dataclass(frozen=True)
class Masking:
    redactor: Redactor

    def text(self, text: str) -> str:
        return str(self.redactor.value(text, Counter()))

    def problem(self, problem: Problem) -> Problem:
        return masked(problem, self.redactor)[0]

    def answer(self, answer: Answer) -> Answer:
        """What it recalled was masked when it was stored."""
        whole = self.text("\n".join(step.text for step in answer.steps))
        changes = {
            "answer": self._within(answer.answer, whole),
            "reply": answer.reply and self.text(answer.reply),
            "steps": [self._step(step, whole) for step in answer.steps],
            "error": answer.error
            and answer.error.model_copy(update={"message": self.text(answer.error.message)}),
        }
        return answer.model_copy(update=changes)

    def _step(self, step: AnswerStep, whole: str) -> AnswerStep:
        text, draft = self._within(step.text, whole), step.draft and self.text(step.draft)
        return step.model_copy(update={"text": text, "draft": draft})

    def _within(self, part: str, whole: str) -> str:
        """A line of a private key, or a token after its name, is only known by what is near it."""
        part = self.text(part)
        if "[masked " not in whole:
            return part
        kept = set(_LONG_WORD.findall(whole))
        return _LONG_WORD.sub(lambda word: word[0] if word[0] in kept else "[masked]", part)
