"""Turns the rows of a file into trajectories and documents, ready to be published."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import orjson

from hippostream.actions.compaction import within_limit
from hippostream.actions.reading import read_run, run_of
from hippostream.errors import Refusal
from hippostream.importer.cells import formula_errors, read_time
from hippostream.importer.containers import File
from hippostream.importer.containers.prose import TextRow
from hippostream.importer.gathering import gathered, is_part
from hippostream.importer.mapping import FieldMap
from hippostream.importer.rows import FileRow, names_of, with_plain_names
from hippostream.importer.shapes import SHAPES
from hippostream.importer.shapes.chats import CHAT
from hippostream.importer.shapes.guesses import are_actions, is_a_stray_line
from hippostream.importer.shapes.outcomes import CORRECTNESS, take_outcome
from hippostream.importer.tally import Calls
from hippostream.privacy.redaction import Redactor
from hippostream.runs.formats import format_of
from hippostream.runs.model import Run
from hippostream.runs.parts import Part
from hippostream.runs.values import Fields, as_text, has, objects, plain_name, structured, take
from hippostream.runs.writing import messages_of
from hippostream.schemas import Document, Outcome, Trajectory, encode
from hippostream.schemas.fields import digest
from hippostream.schemas.limits import MAX_NAME_LENGTH
from hippostream.schemas.wire import check_depth, check_size, validate
from hippostream.text.words import normalise

_ROW_NUMBER = re.compile(r"\d{1,8}")
_TYPE = ("problem_type", "subject", "category", "topic", "domain", "type")
# Several rows may share one of these, so it is kept and is not the source's id.
_REFERENCES = ("task_id", "instance_id", "qid", "question_id", "trial", "url", "source")


@dataclass(frozen=True)
class Read:
    line: int
    source: Trajectory | Document
    shape: str
    masked: Counter[str]
    unused: Collection[str]
    """The row's fields that are not in the source."""
    has_own_id: bool
    misses: Collection[str] = ()
    """The `--map` flags that found nothing in the row."""
    calls: Calls | None = None
    """It counts the calls of a chat or a run, and is None for any other source."""
    run: Run | None = None
    """The masked source's, in the place of `calls`, from a reader that gives runs."""


@dataclass(frozen=True)
class SourceReader:
    tenant: str
    redactor: Redactor
    mapping: Mapping[str, str] = field(default_factory=dict)
    """The paths of a `FieldMap`."""
    outcome: Outcome | None = None
    keep_ids: bool = False
    failure_pattern: str | None = None
    gives_runs: bool = False
    scope_of_folder: Callable[[str], str] | None = None
    """It gives a scope to an agent's session that has none, from the folder in which it worked."""

    def read(self, file: File) -> Iterator[Read | tuple[int, Refusal]]:
        return (read for _, read in self.read_all([file]))

    def read_all(self, files: Sequence[File]) -> Iterator[tuple[File, Read | tuple[int, Refusal]]]:
        for file, row in gathered(files, partial(_recognises, self.mapping)):
            try:
                yield file, self.read_row(row, is_mapped=not isinstance(row, TextRow))
            except Refusal as refusal:
                yield file, (row.line, refusal)

    def read_row(self, given: FileRow, *, is_mapped: bool = True) -> Read:
        if isinstance(fields := given.content, Refusal):
            raise fields
        row = with_plain_names(fields)
        if any(plain_name(name) in CORRECTNESS for name in fields) and not has(row, CORRECTNESS):
            row["outcome"] = "unknown"  # a file that judges its rows has not judged this one
        paths = self.mapping if is_mapped else FieldMap(self.mapping).labels
        mapped = FieldMap(paths).apply(row, given.first_part)
        is_stray = is_a_stray_line(row := mapped.row, is_among_parts=given.is_among_parts)
        errors = formula_errors(row)
        shape, event = _shaped(row)
        if "text" not in event:
            event |= _judged(row, event, paths)
        elif is_stray and not paths.get("text"):
            raise _stray(fields)
        event |= self._envelope(row, mapped.metadata)
        folder = (
            (given.first_part or fields).get("cwd") if given.log and "messages" in event else None
        )
        if self.scope_of_folder and isinstance(folder, str) and not event.get("scope"):
            event["scope"] = self.scope_of_folder(folder)[:MAX_NAME_LENGTH]
        if used := [name for name in errors if name not in row]:
            raise errors[used[0]]
        instructions = event.pop("instructions", "")
        try:
            source, run = (validate(Document, event), None) if "text" in event else self._run(event)
            published, masked = self._prepared(source, run, instructions)
        except orjson.JSONEncodeError as error:
            raise Refusal("invalid_event", f"it cannot be written as JSON ({error})") from None
        if self.gives_runs and masked and isinstance(published, Trajectory):
            run = run_of(published, self.failure_pattern)
        return Read(
            line=given.line,
            source=published,
            shape=given.log or shape,
            masked=masked,
            unused=[name for name in row if name not in mapped.copied],
            has_own_id=source.id is not None,
            misses=mapped.misses,
            calls=Calls.of(run) if run and not self.gives_runs else None,
            run=run if self.gives_runs else None,
        )

    def _run(self, event: Fields) -> tuple[Trajectory, Run | None]:
        """Raises a `Refusal` for messages that a worker would refuse."""
        run, pattern = None, self.failure_pattern
        if any(isinstance(each, Part) for each in event.get("messages") or ()):
            # Of a log or a trace, only the run is published, and none of the bookkeeping.
            request = as_text(event.get("problem"))
            run = read_run(event["messages"], failure_pattern=pattern, request=request)
            event = event | {"messages": messages_of(run)}
        trajectory = validate(Trajectory, event)
        if run := run or run_of(trajectory, pattern):
            run.check()
        return trajectory, run

    def _envelope(self, row: Fields, mapped: Fields) -> Fields:
        """A row that names its own tenant stays with it."""
        metadata = structured(row.pop("metadata", {}))
        references = {
            name: row.pop(name) for name in _REFERENCES if type(row.get(name)) in (str, int)
        }
        return {
            "id": take(row, ("id", "uuid")),
            "tenant": row.pop("tenant", self.tenant),
            "data_subject": row.pop("data_subject", None),
            "updated_at": read_time("updated_at", row.pop("updated_at", None)),
            "metadata": references
            | (metadata if isinstance(metadata, dict) else {"value": metadata})
            | mapped,
        }

    def _prepared(
        self, source: Trajectory | Document, run: Run | None, instructions: str
    ) -> tuple[Trajectory | Document, Counter[str]]:
        """The id does not depend on the options, so an import with other ones replaces."""
        changes: Fields = {}
        if isinstance(source, Trajectory) and self.outcome and source.outcome in (None, "unknown"):
            changes["outcome"] = self.outcome
        whole = source
        if instructions and isinstance(source, Trajectory):  # they are no part of its id either
            prompt = {"role": "system", "content": instructions}
            whole = source.model_copy(update={"messages": [prompt, *(source.messages or ())]})
            if run:
                run.instructions = f"{instructions}\n\n{run.instructions}".strip()
        masked, counts = self.redactor.source(whole)
        if source.id and _ROW_NUMBER.fullmatch(source.id) and not self.keep_ids:
            # Every file has a row 1. With a hash of its problem or text two files cannot collide,
            # whatever they are called, and a corrected solution still replaces the old one.
            changes["id"] = f"{source.id}@{digest(normalise(_about(source)))[:12]}"
        elif changes or counts or instructions:
            changes["id"] = source.source_id
        masked = masked.model_copy(update=changes) if changes else masked
        if isinstance(masked, Trajectory):
            return within_limit(masked, None if counts else run), counts
        check_size(encode(masked))
        return masked, counts


def as_in_its_file(source_id: str) -> str:
    """An imported source's id, without what was added to a row's number."""
    qualified = re.fullmatch(rf"({_ROW_NUMBER.pattern})@[0-9a-f]{{12}}", source_id)
    return qualified[1] if qualified else source_id


def _recognises(mapping: Mapping[str, str], names: Collection[str]) -> bool:
    """Not a method: it is pickled for the process that reads a workbook."""
    names = {*names, *FieldMap(mapping).names_given(names)}
    return is_part(names) or any(shape.matches(names) for shape in SHAPES)


def _about(source: Trajectory | Document) -> str:
    """A chat's opening, which may be "Hi", does not tell it from others."""
    if isinstance(source, Document):
        return source.text
    return source.problem if source.has_solution and source.problem else source.content_hash


def _judged(row: Fields, event: Fields, paths: Mapping[str, str]) -> Fields:
    outcome, kind = take_outcome(row, event), take(row, _TYPE)
    mapped = [paths[name] for name in ("steps", "solution") if paths.get(name)]
    if not outcome and mapped and are_actions(mapped, event.get("steps") or event.get("solution")):
        outcome = "unknown"
    has_scope = "messages" in event and type(row.get("scope")) in (str, int)
    scope = row.pop("scope") if has_scope else None
    kind = kind if type(kind) in (str, int) else None
    return {"outcome": outcome, "problem_type": kind, "scope": scope}


def _stray(fields: Fields) -> Refusal:
    return Refusal(
        "unknown_shape",
        f"it looks like a line of a log, and fits no run; it has {names_of(fields)}. "
        "If it is a document, say so with --map text=FIELD",
    )


def _shaped(row: Fields) -> tuple[str, Fields]:
    for shape in SHAPES:
        if shape.matches(row) and (event := shape.read(row)):
            found = shape is CHAT and format_of(*objects(event["messages"]))
            return found.name if found else shape.name, event
    check_depth(row)
    has_problem = any(name in row for name in ("problem", "question", "input", "instruction"))
    lack = "solution or steps is required" if has_problem else "problem is required"
    raise Refusal(
        "unknown_shape",
        f"{lack}, or else messages or a text; the row has {names_of(row)}. "
        "Name its fields with --map problem=FIELD --map solution=FIELD",
    )
