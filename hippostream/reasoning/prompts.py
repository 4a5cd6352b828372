"""The one place that holds prompts. A user's text is only ever a whole message."""

from hippostream.models.llm import Message
from hippostream.reasoning.experience import Experience
from hippostream.reasoning.final_answer import stated_answer

_INSTRUCTION = 'Solve the problem step by step. End with "The answer is" and the answer.'
_GO_ON = "Go on with the next step, and do not repeat the earlier ones."


def solving_prompt(problem: str, experience: Experience | None) -> list[Message]:
    """Experience is an earlier turn: small models follow that better than pasted text."""
    messages: list[Message] = [{"role": "system", "content": _INSTRUCTION}]
    if experience:
        messages.append({"role": "user", "content": experience.match.source.problem})
        messages.append({"role": "assistant", "content": _worked_solution(experience)})
    messages.append({"role": "user", "content": problem})
    return messages


def resumed(so_far: str) -> list[Message]:
    """For a model that goes on from the middle of its own reply."""
    return [{"role": "assistant", "content": so_far}] if so_far else []


def asked_to_go_on(so_far: str) -> list[Message]:
    return [*resumed(so_far), {"role": "user", "content": _GO_ON}] if so_far else []


def asked_to_correct(so_far: str, draft: str, note: str) -> list[Message]:
    request = f"{note} Write your last step again, corrected, and go on from there."
    return [*resumed(f"{so_far}\n{draft}".strip()), {"role": "user", "content": request}]


def _worked_solution(experience: Experience) -> str:
    solution = "\n".join(experience.steps)
    answer = experience.match.source.answer
    if answer and experience.reaches_the_answer and not stated_answer(solution):
        return f"{solution}\nThe answer is {answer}."
    return solution
