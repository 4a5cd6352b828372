"""The least that each kind of process must be allowed in Kafka and in Redis."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from hippostream.database.keys import any_key
from hippostream.schemas import Topics
from hippostream.settings import Settings


class Acl(NamedTuple):
    operation: Literal["Read", "Write", "Create", "Delete", "Describe", "DescribeConfigs"]
    resource: Literal["topic", "group"]
    name: str
    pattern: Literal["literal", "prefixed"] = "literal"


def acls_by_role(settings: Settings) -> dict[str, list[Acl]]:
    """`client` is the gateway and applications. `eraser` alone may take records out of Kafka."""
    t = Topics(settings.namespace)
    for_keys = [Acl("Create", "topic", t.keys_required), Acl("Describe", "topic", t.keys_required)]
    for_keys += [Acl(each, "topic", t.revoked_keys) for each in ("Create", "Read", "Write")]
    for_upkeep = for_keys + [Acl("DescribeConfigs", "topic", name) for name in t.all]
    results = t.receipts, t.dead_letters

    def role(reads: Iterable[str], writes: Iterable[str], joins: Iterable[str] = ()) -> list[Acl]:
        acls = [Acl("Read", "topic", name) for name in reads]
        acls += [Acl("Write", "topic", name) for name in writes]
        acls += [Acl("Read", "group", name) for name in joins]
        # To see that the topics exist, the lag, and whether Redis is behind the log.
        implied = {acl.name for acl in acls}
        acls += [Acl("Describe", "topic", name) for name in t.all if name not in implied]
        return acls + [Acl("Describe", "group", name) for name in t.groups if name not in implied]

    return {
        "stream-worker": role(
            t.streamed, (*results, t.journal, t.trajectories), map(t.stream_group, t.streamed)
        ),
        "query-worker": role(
            [t.problems], (*results, t.answers, t.feedback, t.lessons), [t.query_group]
        )
        + _for_replies(settings.reply_topics),
        "client": role(t.outputs, t.inputs) + for_keys,
        "operator": role((*t.outputs, *t.replayed), (*t.inputs, t.journal)) + for_upkeep,
        "eraser": role(t.all, (*t.inputs, t.journal, t.dead_letters))
        + for_upkeep
        + [Acl("Delete", "topic", name) for name in t.all]
        + [Acl("Describe", "group", "*")],  # to see what other consumers have yet to read
    }


def redis_acl(settings: Settings) -> str:
    """Returns the rules for a Redis user that can do all that we do, in one namespace."""
    return f"~{any_key(settings.namespace)} +@all -@admin -@dangerous -@pubsub +info"


def _for_replies(patterns: str) -> list[Acl]:
    """An ACL knows no wildcard but a prefix."""
    parted = (pattern.strip().partition("*") for pattern in patterns.split(",") if pattern.strip())
    return [
        Acl("Write", "topic", start or "*", "prefixed" if start and star else "literal")
        for start, star, _ in parted
    ]
