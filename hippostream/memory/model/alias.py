"""What stands for a source's id once the source is forgotten, since an id may spell a person."""

import hashlib
import re

from hippostream.schemas.fields import digest

_ALIAS = re.compile("forgotten:[0-9a-f]{32}:[0-9a-f]{20}")


def alias_of(name: str) -> str:
    """Of an id, or of an alias, which is its own.

    It has two hashes: the one that chooses the head's shard, and one that Lua can make too.
    """
    if is_alias(name):
        return name
    short = hashlib.sha1(name.encode(), usedforsecurity=False).hexdigest()[:20]
    return f"forgotten:{digest(name)}:{short}"


def is_alias(name: str) -> bool:
    return _ALIAS.fullmatch(name) is not None


def head_shard_of(name: str, shards: int) -> int:
    return int(alias_of(name).split(":")[1], 16) % shards


def mark_of(name: str) -> str:
    """Under this, a shard notes that it no longer has the source. See common.lua."""
    return f"gone:{alias_of(name).split(':')[2]}"
