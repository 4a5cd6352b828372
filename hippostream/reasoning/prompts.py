"""The one place that holds prompts. A user's text is only ever a whole message."""

from hippostream.memory.source import Source
from hippostream.models.llm import Message
from hippostream.reasoning.final_answer import stated_answer

_INSTRUCTION = 'Solve the problem step by step. End with "The answer is" and the answer.'


def solving_prompt(problem: str, example: Source | None) -> list[Message]:
    """An example is an earlier turn: small models follow that better than pasted text."""
    messages: list[Message] = [{"role": "system", "content": _INSTRUCTION}]
    if example:
        messages.append({"role": "user", "content": example.problem})
        messages.append({"role": "assistant", "content": _worked_solution(example)})
    messages.append({"role": "user", "content": problem})
    return messages


def _worked_solution(example: Source) -> str:
    solution = "\n".join(example.steps)
    if example.answer and not stated_answer(solution):
        return f"{solution}\nThe answer is {example.answer}."
    return solution
