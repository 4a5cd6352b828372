"""A stored run as the exchanges between its user and its agent."""

from pydantic import BaseModel

from hippostream.memory.model.cited_steps import lessons_by_step
from hippostream.memory.model.trajectory import StoredTrajectory
from hippostream.runs.model import Call
from hippostream.runs.values import as_text


class ToolUse(BaseModel):
    tool: str
    arguments: list[tuple[str, str]]
    """Each name with its value. Arguments that are not a JSON object are one, with no name."""
    result: str
    failed: bool
    repair: int | None = None
    """The step that did this one's job."""


class ChatExchange(BaseModel):
    """What the user said, if anything, and the agent's reply or call."""

    step: int
    item_ids: list[str]
    """These are its steps' ids, and the openings of the ids of the lessons that cite it."""
    heard: str
    words: str
    call: ToolUse | None = None


def conversation_of(run: StoredTrajectory) -> list[ChatExchange]:
    """Empty for a solution, which has no speakers."""
    exchanges: list[ChatExchange] = []
    for position, turn in enumerate(run.turns):
        words, item_ids = turn.words, [run.step_ids[position]]
        heard, use = turn.heard if position else run.problem, None
        if call := turn.call:
            result = turn.result or ""
            use = ToolUse(
                tool=call.tool, arguments=_arguments(call), result=result, failed=turn.failed
            )
        if heard or use or exchanges[-1].call:
            exchanges.append(
                ChatExchange(step=position, item_ids=item_ids, heard=heard, words=words, call=use)
            )
        else:  # in a chat without calls, each sentence of a reply is a step
            is_next_row = words.startswith("|") and exchanges[-1].words.endswith("|")
            exchanges[-1].words += f"\n{words}" if is_next_row else f"\n\n{words}"
            exchanges[-1].item_ids += item_ids
    _add_what_was_learned(exchanges, run)
    return exchanges


def _arguments(call: Call) -> list[tuple[str, str]]:
    given = call.arguments
    named = given if isinstance(given, dict) else {"": given} if given else {}
    return [(name, "null" if value is None else as_text(value)) for name, value in named.items()]


def _add_what_was_learned(exchanges: list[ChatExchange], run: StoredTrajectory) -> None:
    lessons, unjudged = lessons_by_step(run), run.judged("unknown")
    for each in exchanges:
        if each.call:
            each.call.repair = unjudged.repair(each.step)
            each.item_ids += sorted(lessons[each.step])
