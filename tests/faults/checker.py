"""Reads what a run has left in Kafka and in Redis, and names each guarantee that it breaks."""

import asyncio
import json
from collections import Counter, defaultdict
from contextlib import closing
from dataclasses import dataclass, field, replace

from hippostream.database.keys import SideKeys
from hippostream.memory.model.changes import dump_change
from hippostream.memory.store.snapshot import snapshot
from hippostream.memory.store.store import Store
from tests.faults.load import MARKS, POISON, TOPICS, Event, expected_marks
from tests.support.kafka import Kafka
from tests.support.memory import evidence_in, records


@dataclass
class History:
    acknowledged: dict = field(default_factory=dict)
    """By topic, partition and offset, the events that the log has.

    A producer's word will not do: after a broker is killed, librdkafka may report as delivered,
    with no offset, a record that never was.
    """
    lag: dict = field(default_factory=dict)
    receipts: list = field(default_factory=list)
    answers: list = field(default_factory=list)
    letters: set = field(default_factory=set)
    prompts: list = field(default_factory=list)
    """Those of the workers' LLM, and of the proxy's upstream."""
    memory: dict = field(default_factory=dict)
    marks: Counter = field(default_factory=Counter)
    served: list = field(default_factory=list)
    conversations: list = field(default_factory=list)
    lost_answers: set = field(default_factory=set)
    """The problems whose stored answers Redis lost. No log holds those."""
    unjudged: set = field(default_factory=set)
    """Of these, the ones that have no verdict."""

    @property
    def events(self):
        return sorted(self.acknowledged.values(), key=lambda event: event.time)

    @property
    def repeatable(self):
        """The events that must give an undisturbed run the same memory.

        A lesson's id comes from the place of its problem, so each keeps its partition and order.
        """

        def again(partition, event):
            fields = event.fields
            if event.topic == "problems" and event.is_valid and fields["id"] in self.unjudged:
                fields = fields | {"expected_answer": None}
            return replace(event, fields=fields, partition=partition)

        by_offset = sorted(self.acknowledged, key=lambda place: place[2])
        return [again(place[1], self.acknowledged[place]) for place in by_offset]


async def history_of(run):
    lag = await run.settle()
    receipts, answers, letters, *inputs = await asyncio.to_thread(_topics, run.settings)
    memory = await run.client.memory()
    acknowledged = {
        (record.topic(), record.partition(), record.offset()): event
        for topic in inputs
        for record in topic
        if (event := _event_of(run, record))
    }
    asked = (e.fields for e in acknowledged.values() if e.is_valid and e.topic == "problems")
    lost = [
        each
        for each in asked
        if SideKeys(run.settings.namespace, each["tenant"]).answer(each["id"]) in run.lost_keys
    ]
    return History(
        acknowledged=acknowledged,
        lag=lag,
        receipts=[json.loads(record.value()) for record in receipts],
        answers=[record.value() for record in answers],
        letters={_origin(dict(record.headers())) for record in letters},
        prompts=[json.dumps(request["messages"]) for request in run.rig.llm.requests]
        + [request.body.decode() for request in run.rig.upstream.requests],
        memory=await memory.read(_contents),
        marks=await memory.read(_marks),
        served=run.callers.served,
        conversations=run.callers.conversations,
        lost_answers={each["id"] for each in lost},
        unjudged={
            each["id"]
            for each in lost
            if "expected_answer" in each
            and not await memory.read(Store.verdict, each["tenant"], each["id"])
        },
    )


def violations(history, undisturbed=None):
    """By guarantee, the cases that break it."""
    events = history.events
    statuses = defaultdict(set)
    for receipt in history.receipts:
        statuses[receipt["topic"], receipt["partition"], receipt["offset"]].add(receipt["status"])
    copies = defaultdict(set)
    for text in history.answers:
        copies[json.loads(text)["problem_id"]].add(text)
    retracted = {e.fields["source_id"] for e in events if e.is_valid and e.topic == "retractions"}

    def is_lost(place, event):
        if not event.is_valid:
            return place not in history.letters or not statuses[place]
        return not (copies[event.fields["id"]] if event.topic == "problems" else statuses[place])

    def may_differ(id_, texts):  # an answer is made anew if it is not stored, or no longer
        steps = (step for text in texts for step in json.loads(text)["steps"])
        cited = {item["source_id"] for step in steps for item in step["recalled"]}
        return id_.startswith(POISON) or id_ in history.lost_answers or cited & retracted

    def ends_as_it_should(answer):
        if answer["problem_id"].startswith(POISON):
            return answer["status"] == "failed" and answer["error"]["retryable"]
        return answer["status"] == "answered"

    counted, expected = history.marks, expected_marks(events)
    found = {
        "lost": [place for place, event in history.acknowledged.items() if is_lost(place, event)],
        "blamed for a fault": [
            *(
                p
                for p, e in history.acknowledged.items()
                if e.is_valid and "rejected" in statuses[p]
            ),
            *(text for text in history.answers if not ends_as_it_should(json.loads(text))),
        ],
        "copies differ": [
            id_ for id_, t in copies.items() if len(t) > 1 and not may_differ(id_, t)
        ],
        "counted twice": list(counted - expected),
        "not counted": list(expected - counted),
        "stalled": list(history.lag.items()),
        "crossed tenants": list(_crossings(history)),
        "served to the wrong tenant": [each for each in history.served if _is_misdirected(each)],
        "not served": [each for each in history.served if not _is_a_fair_reply(each)],
        "runs not recorded once": list(_misrecorded(history)),
        "records differ": list(_differences(history.memory, (undisturbed or history).memory)),
    }
    return {guarantee: cases for guarantee, cases in found.items() if cases}


def _differences(one, other, path=()):
    """The smallest parts in which two memories differ, each with the way to it."""
    if one == other:
        return
    if isinstance(one, dict) and isinstance(other, dict):
        for name in one.keys() | other.keys():
            yield from _differences(one.get(name), other.get(name), (*path, name))
    elif isinstance(one, set) and isinstance(other, set):
        yield path, sorted(one - other)[:3], sorted(other - one)[:3]
    else:
        yield path, str(one)[:500], str(other)[:500]


def _owners(text):
    return {tenant for tenant, mark in MARKS.items() if mark in text}


def _crossings(history):
    yield from (prompt for prompt in history.prompts if len(_owners(prompt)) > 1)
    yield from (a for a in history.answers if _owners(a.decode()) - {json.loads(a)["tenant"]})
    yield from (part for part, held in history.memory.items() if _owners(str(held)) - {part[0]})


def _is_misdirected(served):
    if served.status >= 300:
        return bool(_owners(served.text))
    named = json.loads(served.text).get("tenant", served.tenant)
    return not served.tenant or bool((_owners(served.text) | {named}) - {served.tenant})


def _is_a_fair_reply(served):
    """A key may be evicted. An outage may be reported, but not to an agent behind the proxy."""
    return served.status in (200, 401) or (served.status == 503 and served.path.startswith("/v1"))


def _misrecorded(history):
    runs = defaultdict(list)
    for tenant in MARKS:
        for shard in history.memory.get((tenant, "records"), {}).values():
            for source in shard["sources"].values():
                runs[tenant, source.problem].append(source.steps[-1])
    for each in history.conversations:
        if (endings := runs[each.tenant, each.task]) != [each.last_words]:
            yield each, endings


def _event_of(run, record):
    """None for what the workers publish themselves."""
    time, value = record.timestamp()[1], record.value()
    if sent := run.sent.get((time, value)):
        return sent
    fields = json.loads(value)
    is_the_gateways = fields.get("id", "").startswith(("web", "run-"))
    return Event(record.topic().rpartition(".")[2], time, fields) if is_the_gateways else None


def _topics(settings):
    names = "receipts", "answers", "dead-letters", *TOPICS
    with closing(Kafka(settings)) as kafka:
        for name in names:
            size = kafka.size(name)
            while len(kafka.seen(name)) < size:
                pass
        return [kafka.seen(name) for name in names]


def _origin(headers):
    topic, partition, offset = (
        headers[f"hippostream.{n}"] for n in ("topic", "partition", "offset")
    )
    return topic.decode(), int(partition), int(offset)


async def _contents(store):
    contents = {}
    for tenant in MARKS:
        tally = store.keys.verdicts(tenant).tally
        contents[tenant, "records"] = await records(store, tenant)
        contents[tenant, "evidence"] = await evidence_in(store, tenant)
        contents[tenant, "facts"] = {_unplaced(each) async for each in snapshot(store, tenant)}
        contents[tenant, "tally"] = await store.database.redis.hgetall(tally)
    return contents


def _unplaced(change):
    """Another run has the same events at other offsets."""
    return dump_change(change.model_copy(update={"offset": None}))


async def _marks(store):
    counts = Counter()
    for tenant in MARKS:
        for mark in await store.database.redis.zrange(store.keys.verdicts(tenant).marks, 0, -1):
            item, _, verdict = mark.partition("\0")
            counts[tenant, item, verdict.startswith("right")] += 1
    return counts
