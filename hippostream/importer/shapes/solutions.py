"""A problem and its solution: GSM8K, MATH, MBPP, HumanEval, Alpaca, steps, reasoning fields."""

import re
from typing import Any

from hippostream.errors import Refusal
from hippostream.importer.shape import RowShape, listed, text_of
from hippostream.importer.shapes.outcomes import CORRECTNESS
from hippostream.runs.values import Fields, as_text, has, structured, take
from hippostream.text.excerpts import CALCULATOR_MARK
from hippostream.text.final_answer import stated_answer

_PROBLEM = listed("problem question instruction prompt query task problem_statement input")
_THINKING = listed(
    "reasoning reasoning_content thinking message_thinking rationale cot"
    " chain_of_thought complex_cot thought thoughts explanation"
)
_SOLUTION = listed(
    "solution canonical_solution generated_solution response output"
    " completion message_content generation model_output code"
)
_OF_A_MODEL = ("generated_solution", "response", "generation", "model_output", "completion")
_STEPS = ("steps", "reasoning_steps", "solution_steps", "completions")
_ANSWER = ("answer", "final_answer", "ground_truth")
_TESTS = ("test_list",)

_FINAL_LINE = re.compile(r"(?:^|(?<=\s))####[ \t]*(?=\S)([-$]?[\d.,/]+|(?<=^#### ).*)\Z", re.M)
_BARE_NUMBER = re.compile(r"\n[ \t]*(-?[\d.,]*\d)\Z")


def _read_task(row: Fields) -> Fields:
    return {"problem": take(row, ("text", "prompt")), "solution": take(row, ("code",))}


def _read_solved(row: Fields) -> Fields | None:
    if "text" in row and not has(row, ("solution", "steps", "answer", "output", "response")):
        return None  # a passage, with a question about it
    if has(row, ("solution",), _OF_A_MODEL, CORRECTNESS):
        raise Refusal(
            "ambiguous",
            "the row has a solution, a model's output and a verdict; name the one that the verdict "
            "is on with --map solution=FIELD",
        )
    problem = _problem(row)
    if steps := _steps(take(row, _STEPS)):
        take(row, ("solution",))
        return {"problem": problem, "steps": steps, "answer": text_of(take(row, _ANSWER))}

    is_a_models = "solution" not in row and has(row, _OF_A_MODEL)
    texts = [text_of(take(row, names)) for names in (_THINKING, _SOLUTION)]
    given = [text for text in texts if text is not None]
    if not given:  # the answer is the solution, as in GSM8K
        return {"problem": problem, **_worked(text_of(take(row, _ANSWER)), ends_in_answer=True)}
    if len(given) == 1 and isinstance(given[0], list):
        return {"problem": problem, "steps": _steps(given[0]), "answer": take(row, _ANSWER)}
    solution = "\n\n".join(given) if all(isinstance(text, str) for text in given) else given[-1]
    event = {"problem": problem, **_worked(solution, ends_in_answer=False)}
    if is_a_models and "answer" in row and stated_answer(str(solution)):
        row.setdefault("expected_answer", row.pop("answer"))  # which the model's may differ from
    if (answer := take(row, _ANSWER[:2])) is not None:
        event["answer"] = text_of(answer)
    return event


def _problem(row: Fields) -> Any:
    is_instruction = isinstance(row.get("instruction"), str) and not has(row, _PROBLEM[:2])
    problem = text_of(take(row, _PROBLEM))
    if is_instruction and (detail := take(row, ("input", "context"))) is not None:
        return f"{problem}\n\n{as_text(detail)}"
    return problem


def _steps(value: Any) -> list[Any] | None:
    steps = structured(value)
    if steps is None:
        return None
    if isinstance(steps, str):
        return steps.split("\n")
    if not isinstance(steps, list):
        raise Refusal("invalid_event", "steps must be a list of texts")
    return [_step(step) for step in steps if step is not None]


def _step(step: Any) -> Any:
    """Joins the texts of a step that is an object, and leaves out its number or rating."""
    if not isinstance(step, dict):
        return step
    texts = (text for text in step.values() if isinstance(text, str) and not text.isdecimal())
    return "\n".join(texts) or step


def _worked(text: Any, *, ends_in_answer: bool) -> Fields:
    """Drops GSM8K's calculator marks from a solution, and takes its `#### N` as the answer."""
    if not isinstance(text, str):
        return {"solution": text}
    text = CALCULATOR_MARK.sub("", text).rstrip() if "####" in text else text.rstrip()
    tail = max(len(text) - 200, 0)
    final = _FINAL_LINE.search(text, tail) if "####" in text[tail:] else None
    final = final or (_BARE_NUMBER.search(text, tail) if ends_in_answer else None)
    if not final:
        return {"solution": text}
    return {"solution": text[: final.start()].rstrip() or final[1], "answer": final[1]}


PROGRAMMING_TASK = RowShape(
    "programming task", lambda names: has(names, ("text", "prompt"), ("code",), _TESTS), _read_task
)
SOLVED_PROBLEM = RowShape(
    "solved problem",
    lambda names: has(names, _PROBLEM, _THINKING + _SOLUTION + _STEPS + _ANSWER),
    _read_solved,
)
