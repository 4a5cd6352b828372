"""`--map`: which of a row's own fields to read as one of ours."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from hippostream.errors import Refusal
from hippostream.importer.rows import names_of, with_plain_names
from hippostream.runs.values import Fields, plain_name, structured

_IN_METADATA = "metadata."
_OWN_LABELS = ("data_subject", "scope")
_REQUIRED = ("problem", "solution", "steps", "messages", "text")


class Mapped(NamedTuple):
    row: Fields
    metadata: Fields
    copied: Collection[str] = ()
    """The fields that gave a label. They stay in the row, since a shape may read them too."""
    misses: Collection[str] = ()
    """The flags for labels that found nothing."""


@dataclass(frozen=True)
class FieldMap:
    paths: Mapping[str, str]
    """From our name to the row's own, which may be a dotted path. An empty one leaves it out."""

    @property
    def labels(self) -> dict[str, str]:
        """The paths of the data subject, the scope and the metadata's keys."""
        return {name: path for name, path in self.paths.items() if _is_label(name) and path}

    def names_given(self, names: Collection[str]) -> set[str]:
        """Ours that a row with these fields would gain."""
        return {name for name, path in self.paths.items() if _field_of(names, path) in names}

    def apply(self, row: Fields, first_part: Fields | None = None) -> Mapped:
        labels = self.labels
        found = {name: _label_at(row, first_part, path) for name, path in labels.items()}
        misses = [f"--map {name}={labels[name]}" for name in labels if found[name] is None]
        own = {name: value for name in _OWN_LABELS if (value := found.pop(name, None)) is not None}
        return Mapped(
            self._moved(row, labels) | own,
            {name.removeprefix(_IN_METADATA): v for name, v in found.items() if v is not None},
            {_field_of(row, path) for path in labels.values()},
            misses,
        )

    def _moved(self, row: Fields, labels: Collection[str]) -> Fields:
        paths = {name: path for name, path in self.paths.items() if name not in labels}
        values = {name: _at(row, path) for name, path in paths.items()}
        for name in _REQUIRED:
            if paths.get(name) and values[name] is None:
                fault = f"--map {name}={paths[name]} finds nothing"
                raise Refusal("invalid_event", f"{fault}; the row has {names_of(row)}")
        moved = {plain_name(path) for path in paths.values()} | values.keys()
        if values.get("text") is not None:
            moved |= {"problem", "question", "solution", "steps", "messages", "answer"}
        if values.get("solution") is not None:
            moved |= {"steps", "ground_truth", "response", "generated_solution", "model_output"}
        kept = {name: value for name, value in row.items() if name not in moved}
        return kept | {name: value for name, value in values.items() if value is not None}


def _is_label(name: str) -> bool:
    return name in _OWN_LABELS or name.startswith(_IN_METADATA)


def _label_at(row: Fields, first_part: Fields | None, path: str) -> Any:
    """A run that was joined from rows of one message each has its labels in those."""
    messages = row.get("messages")
    holders = [row, first_part, *messages] if isinstance(messages, list) else [row]
    values = (_at(each, path) for each in holders if isinstance(each, dict))
    return next((value for value in values if value is not None), None)


def _field_of(names: Collection[str], path: str) -> str:
    return plain_name(path) if plain_name(path) in names else plain_name(path.partition(".")[0])


def _at(value: Any, path: str) -> Any:
    """A name may itself hold dots, as a flattened table's and OpenTelemetry's do."""
    value = structured(value)
    name, _, rest = path.partition(".")
    if isinstance(value, list) and name.isdecimal() and int(name) < len(value):
        inner = value[int(name)]
    elif isinstance(value, dict):
        fields = with_plain_names(value)
        if plain_name(path) in fields:
            return fields[plain_name(path)]
        inner = fields.get(plain_name(name))
    else:
        return None
    return _at(inner, rest) if rest else inner
