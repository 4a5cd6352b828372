"""A managed Redis may leave any field out of its INFO."""

from contextlib import aclosing

import pytest

from hippostream.database import Database
from hippostream.memory.store.evictions import Evictions
from hippostream.operations.doctor.checks import examine


@pytest.fixture
def only(monkeypatch):
    def report(**fields):
        async def info(self, *sections):
            return [fields]

        monkeypatch.setattr(Database, "info", info)

    return report


@pytest.mark.parametrize(("fields", "is_damaged"), [({}, False), ({"evicted_keys": 3}, True)])
async def test_evictions_are_judged_by_what_is_said(
    memory, database, settings, only, fields, is_damaged
):
    only(**fields)
    evictions = Evictions(database, settings.namespace)
    await evictions.require_none_to_come()
    assert await evictions.have_hit_the_live_generation() is is_damaged


@pytest.mark.parametrize(
    ("fields", "status", "words"),
    [
        ({}, "warning", "does not say whether it"),
        ({"maxmemory_policy": "noeviction", "aof_enabled": 1, "used_memory": 9}, "ok", ""),
        ({"maxmemory_policy": "noeviction", "aof_enabled": 1, "redis_version": 8.2}, "ok", ""),
    ],
)
async def test_the_doctor_says_what_it_cannot_know(settings, only, fields, status, words):
    only(**fields)
    found = {}
    async with aclosing(examine(settings)) as findings:
        while "persistence" not in found:
            finding = await anext(findings)
            found[finding.check] = finding
    for finding in found["redis"], found["persistence"]:
        assert finding.status == status
        assert words in finding.message
