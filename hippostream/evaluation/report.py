"""Sums up an evaluation."""

from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import fmean, median

from pydantic import BaseModel

from hippostream.evaluation.intervals import Estimate, paired_gain, share
from hippostream.evaluation.results import Result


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


class Report(BaseModel):
    problems: int
    models: list[str]
    arms: dict[str, ArmReport]
    warnings: list[str]


def summarise(results: Mapping[str, Sequence[Result]], warnings: Sequence[str]) -> Report:
    """Each arm's results must be in the same order of cases."""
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
        problems=len(answers) // len(results),
        models=models,
        arms={arm: _arm_report(arm, each, outcomes) for arm, each in results.items()},
        warnings=warnings,
    )


def _arm_report(arm: str, results: Sequence[Result], outcomes: dict[str, list[bool]]) -> ArmReport:
    answers = [result.answer for result in results]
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
    )
