"""What the log says of how the workers are doing."""

from pydantic import BaseModel

from hippostream.broker.log import Log


class Activity(BaseModel):
    handled: int
    """Records so far. Its growth is the throughput."""
    lag: int


async def activity(log: Log) -> dict[str, Activity]:
    consumed = *log.topics.inputs, log.topics.journal
    committed, extents = await log.committed_by(log.topics.groups), await log.extents(consumed)
    found = {topic: Activity(handled=0, lag=0) for topic in consumed}
    for (topic, number), extent in extents.items():
        reached = max(committed.get((topic, number), 0), extent.start)
        found[topic].handled += reached
        found[topic].lag += max(extent.stop - reached, 0)
    return {topic.rpartition(".")[2]: each for topic, each in found.items()}
