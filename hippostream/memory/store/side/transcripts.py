"""The masked messages of runs whose requests to the proxy may not bring all that came before.

A run's messages form a tree in one hash. A *checkpoint* is a reply from which a request can go on.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import orjson
from pydantic import BaseModel

from hippostream.database import Database
from hippostream.database.connections import RedisCall
from hippostream.database.keys import SideKeys

_MOST_AT_ONCE = 500  # a script takes only so many arguments


class Node(NamedTuple):
    after: str
    """The id of the message before it, which is empty for the first."""
    steps: int
    message: dict[str, Any]
    seen_as: Sequence[str] = ()


class Checkpoint(BaseModel):
    last: str
    """The id of its message."""
    part: str
    scope: str
    data_subject: str | None
    model: str | None
    waits_as: list[str] = []
    """The checkpoint's names, while its reply is being made in the background."""
    tools: list[Any] = []
    """They too are kept only for that time."""


class Past(NamedTuple):
    checkpoint: Checkpoint
    nodes: dict[str, Node]
    """The messages up to the checkpoint, in their order."""
    others: set[str]
    """The ids of the run's other messages."""
    parts: set[str]
    is_latest: bool
    """Whether its part of the run has not gone on from there."""


@dataclass(frozen=True)
class Transcripts:
    database: Database
    namespace: str

    async def add(
        self,
        tenant: str,
        run_id: str,
        nodes: Mapping[str, Node],
        checkpoint: Checkpoint,
        names: Sequence[str],
        ttl_s: int,
    ) -> None:
        """The checkpoint is written last, so that one which is found has all of its messages."""
        fields = [(f"node:{id_}", orjson.dumps([*node]).decode()) for id_, node in nodes.items()]
        fields.append((f"latest:{checkpoint.part}", checkpoint.last))
        fields += [(f"checkpoint:{name}", checkpoint.model_dump_json()) for name in names]
        key = SideKeys(self.namespace, tenant).transcript(run_id)
        for start in range(0, len(fields), _MOST_AT_ONCE):
            flat = [each for field in fields[start : start + _MOST_AT_ONCE] for each in field]
            await self.database.run([RedisCall("answers/note_run", [key], (ttl_s, *flat))])

    async def up_to(self, tenant: str, run_id: str, names: Sequence[str]) -> Past | None:
        """Finds the checkpoint by the first of these names that the run has."""
        key = SideKeys(self.namespace, tenant).transcript(run_id)
        held = await self.database.read("HGETALL", key)
        if not (found := next(filter(None, (held.get(f"checkpoint:{n}") for n in names)), None)):
            return None
        checkpoint, nodes = Checkpoint.model_validate_json(found), {}
        id_ = checkpoint.last
        while id_:
            if not (node := held.pop(f"node:{id_}", None)):
                return None
            nodes[id_] = Node(*orjson.loads(node))
            id_ = nodes[id_].after
        others, parts = (
            {name.removeprefix(kind) for name in held if name.startswith(kind)}
            for kind in ("node:", "latest:")
        )
        latest = held.get(f"latest:{checkpoint.part}", "")
        is_latest = latest == checkpoint.last or _is_a_straggler(latest, checkpoint.last, held)
        return Past(checkpoint, dict(reversed(nodes.items())), others, parts, is_latest)


def _is_a_straggler(id_: str, last: str, others: Mapping[str, str]) -> bool:
    """Whether it is a second reply to an earlier request, such as a slow gateway records late."""
    while (held := others.get(f"node:{id_}")) and (node := Node(*orjson.loads(held))).steps:
        id_ = node.after
    follows_the_last = f'["{last}"'
    return not held and not any(each.startswith(follows_the_last) for each in others.values())
