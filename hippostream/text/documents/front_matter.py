"""The block of YAML with which a Markdown file may open."""

import re
from contextlib import suppress
from typing import Any, NamedTuple

import orjson
import yaml

_BLOCK = re.compile(
    r"\ufeff?---[ \t]*\r?\n(?P<yaml>.{1,16000}?)\n(?:---|\.\.\.)[ \t]*(?:\r?\n|\Z)", re.DOTALL
)
_JSON = re.compile(r"true|false|null|0|-?[1-9][0-9]{0,14}|-?(?:0|[1-9][0-9]{0,6})\.[0-9]{0,6}[1-9]")
_MOST_NESTING = 16


class FrontMatter(NamedTuple):
    fields: dict[str, Any]
    end: int
    """Where the text proper begins."""


class _AsWritten(yaml.BaseLoader):
    """YAML's own types would make 668 of the postcode 01234, and false of the country NO."""

    def construct_scalar(self, node: yaml.ScalarNode | yaml.MappingNode) -> Any:
        is_bare = isinstance(node, yaml.ScalarNode) and not node.style
        return orjson.loads(node.value) if is_bare and _JSON.fullmatch(node.value) else node.value


def front_matter_of(text: str) -> FrontMatter:
    """What does not read as a mapping is text like any other."""
    if block := _BLOCK.match(text):
        with suppress(yaml.YAMLError, ValueError, OverflowError, orjson.JSONEncodeError):
            read = yaml.load(block["yaml"], _AsWritten) if _is_plain(block["yaml"]) else None
            if isinstance(read, dict):
                as_json = orjson.dumps(read, option=orjson.OPT_NON_STR_KEYS)
                return FrontMatter(orjson.loads(as_json), block.end())
    return FrontMatter({}, 0)


def _is_plain(block: str) -> bool:
    """With aliases, a few lines can stand for gigabytes."""
    depth = 0
    for event in yaml.parse(block, yaml.BaseLoader):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > _MOST_NESTING or isinstance(event, yaml.AliasEvent):
            return False
    return True
