"""Recall and feedback for an agent with its own loop, within the trial of the control group."""

from pydantic import BaseModel

from hippostream.client import Client
from hippostream.memory.model.utility import group_of
from hippostream.memory.recall.eligibility import Reader
from hippostream.schemas import Feedback, Group, Recalled
from hippostream.schemas.inputs import RecallOptions, RecallRequest

_OPTIONS = RecallOptions.model_fields.keys() - {"id", "metadata", "updated_at"}


class Recollection(BaseModel):
    items: list[Recalled]
    group: Group | None
    """The run's side of the trial, if it has a `problem_id` and there is a control group."""
    warnings: list[str]
    """They are about the request, such as a field that is not known."""


async def recall_for(
    client: Client, request: RecallRequest, reader: Reader | None = None
) -> Recollection:
    share = client.settings.control_share if request.problem_id else 0
    group = group_of(request.tenant, request.problem_id or "", share)
    if group == "control":
        return Recollection(items=[], group=group, warnings=request.warnings)
    items = await client.recall(
        request.text,
        messages=request.messages,
        problem=request.problem,
        steps=request.steps or (),
        reader=reader,
        **request.model_dump(include=_OPTIONS, by_alias=True),
    )
    if request.problem_id:
        runs, source_ids = (await client.memory()).runs, {item.source_id for item in items}
        await runs.cite(
            request.tenant, request.problem_id, source_ids, client.settings.answer_ttl_s
        )
    return Recollection(items=items, group=group, warnings=request.warnings)


def as_own_run(feedback: Feedback, control_share: float) -> Feedback:
    """Puts a verdict in the group of its run's recalls, so a run that used nothing counts too."""
    if not feedback.problem_id:
        return feedback
    group = feedback.group or group_of(feedback.tenant, feedback.problem_id, control_share)
    return feedback.model_copy(update={"group": group, "own_run": True})
