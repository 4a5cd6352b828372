"""Sums up an evaluation."""

from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import fmean, median

from pydantic import BaseModel

from hippostream.evaluation.cases import Case
from hippostream.evaluation.results import CaseResult
from hippostream.evaluation.retrieval import RetrievalReport
from hippostream.intervals import Estimate, paired_gain, share
from hippostream.reasoning.checking.answers import word_overlap


class ArmReport(BaseModel):
    accuracy: Estimate
    gain_over: dict[str, Estimate]
    """Against each other arm, paired by problem."""
    prompt_tokens: float
    completion_tokens: float
    llm_calls: float
    median_seconds: float
    recalled: float
    """The share of problems for which anything was recalled."""
    redone: dict[str, int]
    """Steps, by trigger."""
    failed: int
    exact_match: float | None = None
    f1: float | None = None
    """Both only for questions that name their supporting documents."""


class Report(BaseModel):
    problems: int
    models: list[str]
    arms: dict[str, ArmReport]
    retrieval: dict[str, RetrievalReport]
    warnings: list[str]


def summarise(
    cases: Sequence[Case],
    results: Mapping[str, Sequence[CaseResult]],
    retrieval: dict[str, RetrievalReport],
    warnings: Sequence[str],
) -> Report:
    """Each arm's results must be in the order of the cases."""
    outcomes = {arm: [result.correct for result in each] for arm, each in results.items()}
    answers = [result.answer for each in results.values() for result in each]
    models = sorted({answer.model for answer in answers if answer.model})
    failures = Counter(answer.error.code for answer in answers if answer.error)
    warnings = [
        *warnings,
        *(
            f"{count} answers failed with {code}, and count as wrong."
            for code, count in failures.items()
        ),
    ]
    if len(models) > 1:
        warnings.append("The answers come from more than one model.")
    return Report(
        problems=len(cases),
        models=models,
        arms={arm: _arm_report(arm, cases, each, outcomes) for arm, each in results.items()},
        retrieval=retrieval,
        warnings=warnings,
    )


def _arm_report(
    arm: str, cases: Sequence[Case], results: Sequence[CaseResult], outcomes: dict[str, list[bool]]
) -> ArmReport:
    answers = [result.answer for result in results]
    overlaps = [
        max(word_overlap(answer.answer, each) for each in case.accepted)
        for case, answer in zip(cases, answers, strict=True)
        if case.supporting
    ]
    return ArmReport(
        accuracy=share(outcomes[arm]),
        gain_over={
            other: paired_gain(outcomes[arm], baseline)
            for other, baseline in outcomes.items()
            if other != arm
        },
        prompt_tokens=fmean(answer.usage.prompt_tokens for answer in answers),
        completion_tokens=fmean(answer.usage.completion_tokens for answer in answers),
        llm_calls=fmean(answer.usage.llm_calls for answer in answers),
        median_seconds=median(result.seconds for result in results),
        recalled=fmean(bool(answer.recalled) for answer in answers),
        redone=Counter(s.trigger for a in answers for s in a.steps if s.draft and s.trigger),
        failed=sum(answer.error is not None for answer in answers),
        exact_match=fmean(exact for exact, _ in overlaps) if overlaps else None,
        f1=fmean(f1 for _, f1 in overlaps) if overlaps else None,
    )
