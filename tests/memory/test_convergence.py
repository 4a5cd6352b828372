"""Any order and any repetition of the same changes gives the same memory."""

import asyncio
import json
import random
import re
from functools import reduce
from itertools import permutations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hippostream.memory.model.alias import alias_of
from hippostream.memory.model.changes import Expiry
from hippostream.memory.model.head import Head, Shard
from hippostream.memory.write.writer import Writer
from hippostream.schemas.inputs import is_pseudonym, pseudonym_of
from tests.support.changes import (
    facts,
    forgetting,
    learned,
    pardon,
    removal,
    rereading,
    ruling,
    tombstone,
    verdict,
)
from tests.support.memory import arrival, open_memory, records

STEPS = ["Add 1.", "Now add 1.", "Halve 2."]


def source_change(rng, source_id):
    time = rng.randrange(1, 9)
    kind = rng.choices(["trajectory", "document", "tombstone", "expiry", "ruling"], [6, 3, 2, 1, 2])
    stamp = {"updated_at": rng.choice([None, rng.randrange(1, 9)]), "metadata": {"n": time % 2}}
    stamp["data_subject"] = rng.choice([None, "ilse", "bram"])
    placed = {"offset": rng.choice([None, 0, 1, 2])}
    match kind[0]:
        case "trajectory":
            fields = {
                "problem": f"Problem {rng.randrange(2)}",
                "steps": rng.choices(STEPS, k=rng.randint(1, 2)),
                "outcome": rng.choice(["correct", "unknown"]),
            }
            return arrival(fields, time, id=source_id, **stamp).model_copy(update=placed)
        case "document":
            text = f"Mirela Dovance lives in {rng.choice(['Ostry', 'Velmar'])}."
            return arrival({"text": text}, time, id=source_id, **stamp).model_copy(update=placed)
        case "tombstone":
            return tombstone(source_id, time // 2)
        case "expiry":
            return Expiry(tenant="default", source_id=source_id, time=time // 2, logged_at=time)
    return ruling(source_id, rng.random() < 0.5, time)


def of_tenant(change, tenant):
    """A pseudonym depends on the tenant."""
    is_forgetting = is_pseudonym(getattr(change, "source_id", ""))
    renamed = {"source_id": pseudonym_of(tenant, "ilse")} if is_forgetting else {}
    return change.model_copy(update={"tenant": tenant, **renamed})


def comparable(fact):
    """An id and its alias mean the same, and a pseudonym depends on the tenant."""
    fields = json.loads(re.sub(rb"data-subject:\w+", b"someone", fact))
    return json.dumps(fields | {"source_id": alias_of(fields.get("source_id", ""))})


def fold(changes, head=None):
    head = reduce(Head.after, changes, head or Head())
    return head.source, list(head.as_changes("default", "a"))


@settings(max_examples=300)
@given(st.integers(), st.integers(1, 7), st.randoms(use_true_random=False))
def test_a_head_ends_the_same_in_any_order(seed, count, order):
    rng = random.Random(seed)
    changes = [source_change(rng, "a") for _ in range(count)]
    source, as_exported = fold(changes)
    assert fold(order.sample(changes * 2, 2 * count)) == (source, as_exported)
    assert fold(as_exported) == (source, as_exported)


@settings(max_examples=500)
@given(st.integers(), st.integers(1, 7), st.integers(1, 9), st.integers(0, 7))
def test_a_head_ends_the_same_whenever_its_tenant_is_removed(seed, count, floor, moment):
    rng = random.Random(seed)
    changes = [source_change(rng, "a") for _ in range(count)]
    removed = reduce(Head.after, changes[:moment], Head(shelves=[Shard("document", 0)])).above(
        floor
    )
    again = changes[:moment] if removed.shadowed else []
    assert fold([*again, *changes[moment:]], removed) == fold(changes, Head(floor=floor))


@pytest.mark.parametrize("updated_at", [None, 7])
@pytest.mark.parametrize("texts", list(permutations(["Leith.", "Hull."])))
def test_of_two_versions_of_one_time_the_later_record_wins(texts, updated_at):
    versions = [
        arrival({"id": "a", "text": text}, updated_at=updated_at).model_copy(update={"offset": n})
        for n, text in enumerate(texts)
    ]
    assert {fold(order)[0].text for order in permutations(versions)} == {texts[1]}


@pytest.mark.parametrize(("seed", "shards"), [(1, 1), (3, 3), (11, 2)])
async def test_workers_end_with_the_same_sources_steps_and_utilities(
    database, settings, seed, shards
):
    store, embedder = await open_memory(database, settings.model_copy(update={"shards": shards}))
    rng = random.Random(seed)
    items = ["i1", "i2", "i3"]
    changes = [source_change(rng, rng.choice("abcdef")) for _ in range(24)]
    changes += [learned("l1", "a"), learned("l2", "l1", "b"), learned("l3", "f"), pardon("i1", 4)]
    changes += [
        verdict(
            n % 4, rng.random() < 0.5, rng.sample(items, 2), rng.randrange(9), lesson=f"l{n % 4}"
        )
        for n in range(10)
    ]
    changes += [
        verdict("a", True, items, 2).model_copy(update={"time": 9}),
        verdict("a", False, items, 6),
        forgetting("ilse", rng.randrange(1, 9)),
        removal(rng.randrange(1, 5)),
    ]

    results = []
    for tenant in map(str, range(5)):
        own = [of_tenant(change, tenant) for change in changes]
        writer = Writer(store, embedder, reread=rereading(own))
        shuffled = rng.sample(own * 2, 2 * len(own))
        await asyncio.gather(*(writer.apply(shuffled[worker::3]) for worker in range(3)))
        utilities = await store.verdicts.utilities(tenant, items)
        exported = {comparable(fact) for fact in await facts(store, tenant)}
        results.append((await records(store, tenant), exported, utilities))
    assert any(shard["sources"] for shard in results[0][0].values())
    assert any(utility.own.count for utility in results[0][2].values())
    assert all(result == results[0] for result in results)
