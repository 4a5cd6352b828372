"""Masks a problem before the LLM reads it, and an answer before anybody does."""

import re
from collections import Counter
from dataclasses import dataclass

from hippostream.privacy.redaction import Redactor
from hippostream.schemas import Answer, AnswerStep, Problem

_TEXTS_OF_A_PROBLEM = {"problem", "instructions", "expected_answer", "metadata"}
_LONG_WORD = re.compile(r"[\w+/-]{16,}")


@dataclass(frozen=True)
class Masking:
    redactor: Redactor

    def text(self, text: str) -> str:
        masked: str = self.redactor.value(text, Counter())
        return masked

    def problem(self, problem: Problem) -> Problem:
        changes = self.redactor.value(problem.model_dump(include=_TEXTS_OF_A_PROBLEM), Counter())
        changes["conversation"] = problem.conversation and [
            said.model_copy(update={"content": self.text(said.content)})
            for said in problem.conversation
        ]
        return problem.model_copy(update=changes)

    def answer(self, answer: Answer, *, of_masked_problem: bool) -> Answer:
        """What it recalled was masked when it was stored."""
        whole = self.text("\n".join(step.text for step in answer.steps))
        changes = {
            "answer": self._within(answer.answer, whole),
            "reply": answer.reply and self.text(answer.reply),
            "steps": [self._step(step, whole) for step in answer.steps],
            "error": answer.error
            and answer.error.model_copy(update={"message": self.text(answer.error.message)}),
        }
        warnings = ["a part of the problem was masked before the LLM read it"] * of_masked_problem
        return answer.model_copy(update={**changes, "warnings": answer.warnings + warnings})

    def _step(self, step: AnswerStep, whole: str) -> AnswerStep:
        text, draft = self._within(step.text, whole), step.draft and self.text(step.draft)
        return step.model_copy(update={"text": text, "draft": draft})

    def _within(self, part: str, whole: str) -> str:
        """A line of a private key, or a token after its name, is only known by what is near it."""
        masked = self.text(part)
        if "[masked " not in whole:
            return masked
        kept = set(_LONG_WORD.findall(whole))
        return _LONG_WORD.sub(lambda word: word[0] if word[0] in kept else "[masked]", masked)
