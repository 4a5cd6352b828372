"""The order of service, with no Kafka and no clock."""

import json
from itertools import count

import pytest

from hippostream.kafka.records import SENDER_HEADER, Record
from hippostream.runtime.fairness import backlog as limits
from hippostream.runtime.fairness.backlog import Backlog
from hippostream.streams.batches import BATCH_SIZE, next_batch

_offsets = count()


@pytest.fixture
def backlog():
    return Backlog(log=None)


def records(tenant, number=1, sender=b"", key=None, text=""):
    value, headers = (
        json.dumps({"tenant": tenant, "text": text}).encode(),
        [(SENDER_HEADER, sender)],
    )
    return [Record("t", 0, next(_offsets), 0, key, value, headers) for _ in range(number)]


def take(backlog):
    [ticket] = backlog.lines.take(next(backlog.lines.in_turn()), 1)
    return ticket


def served(backlog, number):
    tickets = []
    for _ in range(number):
        tickets.append(take(backlog))
        backlog.finish(tickets[-1:])
    return tickets


def tenants(tickets):
    return [ticket.line.tenant.name for ticket in tickets]


def batches(backlog):
    in_hand = []
    while batch := next_batch(backlog.lines, in_hand):
        in_hand.append(batch)
    return in_hand


def test_tenants_take_turns_however_many_records_each_has(backlog):
    backlog.add(records("a", 1000) + records("b", 2) + records("c"))
    assert tenants(served(backlog, 7)) == list("abcabaa")


def test_a_free_place_goes_to_the_tenant_with_least_in_hand(backlog):
    backlog.add(records("a", 1000))
    for _ in range(3):
        take(backlog)
    backlog.add(records("b", 1000))
    assert tenants(take(backlog) for _ in range(5)) == list("bbbab")


def test_many_senders_get_their_tenant_no_more_turns(backlog):
    for sender in range(50):
        backlog.add(records("a", sender=bytes([sender])))
    backlog.add(records("b", 50))
    assert tenants(served(backlog, 6)) == list("ababab")


def test_a_tenants_senders_take_turns(backlog):
    backlog.add(records("a", 1000, sender=b"import") + (live := records("a", sender=b"agent")))
    assert served(backlog, 2)[1].coordinates == live[0].coordinates


def test_a_record_never_passes_one_with_its_tenant_and_key(backlog):
    sent = records("a", 5, b"x") + records("a", 1, b"x", b"k") + records("a", 1, b"y", b"k")
    backlog.add(sent)
    assert [ticket.coordinates for ticket in served(backlog, 7)] == [
        each.coordinates for each in sent
    ]


def test_a_key_that_two_tenants_use_holds_up_neither(backlog):
    backlog.add(records("a", 1000, key=b"k") + records("b", key=b"k"))
    assert tenants(served(backlog, 2)) == ["a", "b"]


@pytest.mark.parametrize("value", [None, b"\xff", b"[]", b'{"tenant": [[]]}', b"[" * 9999])
def test_a_record_whose_tenant_cannot_be_read_waits_with_the_default_tenant(backlog, value):
    backlog.add([Record("t", 0, 0, 0, None, value, ())])
    assert tenants(served(backlog, 1)) == ["default"]


def test_live_writes_share_one_batch_which_comes_before_bulk(backlog):
    backlog.add(records("bulk", 7000) + records("a") + records("b", 2))
    assert list(map(tenants, batches(backlog))) == [["a", "b", "b"], ["bulk"] * BATCH_SIZE]


def test_a_live_write_finds_a_place_when_bulk_has_taken_all_that_it_may(backlog):
    for tenant in range(20):
        backlog.add(records(tenant, 300))
    in_hand = batches(backlog)
    backlog.add(records("live"))
    assert len(in_hand) == 4
    assert tenants(next_batch(backlog.lines, in_hand)) == ["live"]


def test_large_documents_go_alone_and_are_passed_by_their_senders_small_one(backlog):
    large, small = records("a", 3, text="x" * 900_000), records("a")
    backlog.add(large + small)
    in_hand = [[ticket.coordinates for ticket in batch] for batch in batches(backlog)]
    assert in_hand == [[small[0].coordinates], [large[0].coordinates]]


def test_the_bytes_that_are_held_are_bounded_and_all_given_back(backlog):
    for tenant in range(30):
        backlog.add(records(tenant, 20, text="x" * 60_000))
    assert 0 < backlog.bytes_held <= limits._BYTES_HELD
    in_hand = take(backlog)
    backlog.forget()
    backlog.finish([in_hand])
    assert backlog.bytes_held == 0
    assert list(backlog.lines.in_turn()) == []
