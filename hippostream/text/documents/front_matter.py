"""The block of YAML with which a Markdown file may open."""

import re
from typing import Any, NamedTuple

import orjson
import yaml

_BLOCK = re.compile(
    r"\ufeff?---[ \t]*\r?\n(?P<yaml>.{1,16000}?)\n(?:---|\.\.\.)[ \t]*(?:\r?\n|\Z)", re.DOTALL
)
_MOST_NESTING = 16


class FrontMatter(NamedTuple):
    fields: dict[str, Any]
    end: int
    """Where the text proper begins."""


def front_matter_of(text: str) -> FrontMatter:
    """What does not read as a mapping is text like any other."""
    if block := _BLOCK.match(text):
        try:
            if _is_plain(block["yaml"]) and isinstance(read := yaml.safe_load(block["yaml"]), dict):
                as_json = orjson.dumps(read, str, orjson.OPT_NON_STR_KEYS)
                return FrontMatter(orjson.loads(as_json), block.end())
        except (yaml.YAMLError, ValueError, TypeError):
            pass
    return FrontMatter({}, 0)


def _is_plain(block: str) -> bool:
    """With aliases, a few lines can stand for gigabytes."""
    depth = 0
    for event in yaml.parse(block, yaml.SafeLoader):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > _MOST_NESTING or isinstance(event, yaml.AliasEvent):
            return False
    return True
