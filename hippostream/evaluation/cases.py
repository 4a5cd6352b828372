"""Problems with their expected answers or tests, read from a file."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from hippostream.errors import HippostreamError, Refusal
from hippostream.importer.containers import File
from hippostream.importer.rows import with_plain_names
from hippostream.reasoning.checking.answers import is_correct
from hippostream.reasoning.checking.code_tests import passes_tests
from hippostream.runs.values import has, structured
from hippostream.schemas import Answer
from hippostream.schemas.fields import Name, Text, TextOrNumber, digest
from hippostream.schemas.wire import describe
from hippostream.text.final_answer import stated_answer

_FIELD_NAMES = {
    "problem": ("problem", "question", "input", "text"),
    "expected": ("expected_answer", "target", "answer"),
    "aliases": ("answer_aliases", "aliases"),
    "supporting": ("supporting",),
    "tests": ("tests", "test_list"),
    "setup": ("test_setup_code",),
    "problem_type": ("problem_type",),
}
_LISTS = ("aliases", "supporting", "tests")


class Case(BaseModel):
    problem: Text
    expected: TextOrNumber | None = None
    aliases: list[TextOrNumber] = []
    supporting: list[Name] = []
    """The ids of the documents that the answer needs."""
    tests: list[str] = []
    setup: str = ""
    problem_type: Name | None = None

    @property
    def id(self) -> str:
        return digest(self.model_dump())

    @property
    def question(self) -> str:
        """For code, the first test is shown, as it is what gives the function its name."""
        if self.tests:
            return f"{self.problem}\nIt must pass this test: {self.tests[0]}"
        return self.problem

    async def is_solved_by(self, answer: Answer) -> bool:
        if answer.error:
            return False
        if self.tests:
            reply = "\n".join(step.text for step in answer.steps)
            return await passes_tests(reply, [self.setup, *self.tests])
        return any(is_correct(answer.answer, each, self.problem) for each in self.accepted)

    @property
    def accepted(self) -> list[str]:
        return [self.expected or "", *self.aliases]


def read_cases(path: Path) -> list[Case]:
    """Each distinct case once. A bad row stops it all: leaving it out would skew a figure."""
    cases = {}
    for row in File(path).rows(lambda names: has(names, _FIELD_NAMES["problem"])):
        try:
            if isinstance(row.content, Refusal):
                raise row.content
            case = _case(with_plain_names(row.content))
        except Refusal as refusal:
            raise HippostreamError(f"{path}:{row.line}: {refusal}.") from None
        cases[case.id] = case
    if not cases:
        raise HippostreamError(f"{path} holds no problems.")
    return list(cases.values())


def _case(row: dict[str, Any]) -> Case:
    fields = {
        field: structured(row[present[0]]) if field in _LISTS else row[present[0]]
        for field, names in _FIELD_NAMES.items()
        if (present := [name for name in names if name in row])
    }
    try:
        case = Case(**fields)
    except ValidationError as error:
        raise Refusal("invalid_event", describe(error)) from None
    if not case.tests and not case.expected:
        raise Refusal("invalid_event", "expected_answer, target, answer or tests is required")
    # GSM8K's answer is a whole solution, which ends in `#### N`.
    final = stated_answer(case.expected or "")
    return case.model_copy(update={"expected": final}) if final else case
