"""Prepares the write that keeps a run's evidence, or takes it out."""

import orjson

from hippostream.database.connections import RedisCall
from hippostream.database.keys import Keys
from hippostream.lessons.evidence import Observation, RunFacts
from hippostream.memory.model.evidence import Cost, cost_topic, dumped, failed_calls_topic
from hippostream.memory.model.head import Head
from hippostream.memory.model.listing import Position
from hippostream.memory.model.trajectory import StoredTrajectory
from hippostream.memory.store.heads import Identity


def evidence_call(keys: Keys, identity: Identity, head: Head) -> RedisCall:
    """The head is not settled, so it holds its source."""
    (tenant, source_id), run = identity, head.source
    arguments: list[str | bytes] = ["", orjson.dumps({"terms": ""})]
    if head.live and isinstance(run, StoredTrajectory) and run.has_evidence:
        arguments = _arguments(run, head.live.time)
    return RedisCall(
        "evidence/place", keys.evidence(tenant), (source_id, head.revision, *arguments)
    )


def _arguments(run: StoredTrajectory, time: int) -> list[str | bytes]:
    evidence = run.read_evidence()
    observations: dict[str, Observation | Cost] = {**evidence.observations}
    observations |= dict.fromkeys(evidence.trial_topics(run.outcome))
    if run.group:
        observations[failed_calls_topic(run.group, sum(turn.failed for turn in run.turns))] = None
        calls = sum(bool(turn.tool) for turn in run.turns)
        observations[cost_topic(run.group)] = Cost(calls, run.tokens)
    filing = {
        "time": str(Position(time, "")),
        "terms": " ".join(sorted(observations)),
        "failures": {topic + tool: calls for topic, (tool, calls) in evidence.failures.items()},
        "topics": {topic + run.scope: 1 for topic in evidence.subjects},
    }
    facts = RunFacts(evidence.person, evidence.told, run.outcome)
    pairs = (each for topic, seen in observations.items() if seen for each in (topic, dumped(seen)))
    return [dumped(facts), orjson.dumps(filing), *pairs]
