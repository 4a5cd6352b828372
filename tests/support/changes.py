"""Changes as the workers make them, and all that a memory holds."""

from hippostream import Retraction
from hippostream.memory.model.changes import (
    Pardon,
    Removal,
    Ruling,
    Tombstone,
    Verdict,
    change_of,
    dump_change,
)
from hippostream.memory.store.snapshot import snapshot
from tests.support.memory import arrival


def _at(time, tenant="default"):
    return {"tenant": tenant, "logged_at": time, "time": time}


def tombstone(source_id, time=5):
    return Tombstone(source_id=source_id, **_at(time))


def forgetting(data_subject, time):
    return change_of(Retraction(data_subject=data_subject), time)


def ruling(source_id, correct, time=5):
    return Ruling(source_id=source_id, correct=correct, **_at(time))


def verdict(problem_id, correct, items, time=5, **fields):
    return Verdict(problem_id=str(problem_id), correct=correct, items=items, **_at(time), **fields)


def pardon(item_id, time):
    return Pardon(item_id=item_id, **_at(time))


def removal(time):
    return Removal(tenant="default", logged_at=time)


def learned(source_id, *parents, time=3, text="It was learned."):
    origin = {"problem_id": source_id, "asked_at": time, "sources": dict.fromkeys(parents, 0)}
    fields = {"id": source_id, "problem": f"Problem {source_id}", "steps": [text]}
    return arrival(fields, time, learned_from=origin)


async def facts(store, tenant=None):
    """What an export would hold, without when or where it was logged, or whose it is."""
    blank = {"logged_at": 0, "offset": None, "tenant": "-"}
    return {dump_change(c.model_copy(update=blank)) async for c in snapshot(store, tenant)}


def rereading(changes):
    """A log of these changes, as a writer reads it again after a removal."""

    async def reread(time):
        yield [change for change in changes if change.logged_at >= time]

    return reread


async def keys_holding(redis, namespace, text):
    """Every key of the namespace that has the text in its name or its content."""
    found = []
    async for key in redis.scan_iter(f"{namespace}:*", count=1000):
        command = {
            "string": ["GET", key],
            "hash": ["HGETALL", key],
            "set": ["SMEMBERS", key],
            "zset": ["ZRANGE", key, 0, -1],
            "stream": ["XRANGE", key, "-", "+"],
            "vectorset": ["VRANDMEMBER", key, 10**6],
            "none": ["ECHO", ""],  # deleted since the scan, and it may come back as any type
        }[await redis.type(key)]
        if text.lower() in f"{key} {await redis.execute_command(*command)}".lower():
            found.append(key)
    return found
