"""Outcomes and errors as plain texts, for the outlines of runs."""

from hippostream.actions import recognisers
from hippostream.actions.errors import error_line, error_of, says
from hippostream.actions.outcomes import outcome_of
from hippostream.actions.results import output_of


def reports_failure(result: str) -> bool:
    return outcome_of((), result) != "worked"


def gist_of(error: str) -> str:
    return error_line(output_of(error).lines)


def template_of(masked_error: str) -> str:
    return error_of(masked_error).kind


def is_transient(gist: str) -> bool:
    return says(recognisers.TRANSIENT, gist)


def is_refusal(error: str) -> bool:
    return outcome_of((), error, is_error=True) == "refused"
