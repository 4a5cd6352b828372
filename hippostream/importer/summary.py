"""What an import has read, and what became of it."""

from collections import Counter
from typing import Any

from pydantic import BaseModel, PrivateAttr

from hippostream.importer.containers import File, name_of
from hippostream.importer.reading import Read
from hippostream.importer.tally import Calls
from hippostream.memory.model.document import StoredDocument
from hippostream.memory.model.trajectory import StoredTrajectory
from hippostream.schemas import Error, Receipt, Trajectory

_MOST_LISTED = 1000
_MOST_FIELDS = 30
_MOST_IDS = 300_000
_SAMPLES = 3


class Rejection(BaseModel):
    file: str
    line: int
    code: str
    message: str


class FileSummary(BaseModel):
    file: str
    container: str = ""
    shapes: Counter[str] = Counter()
    unused_fields: list[str] = []
    misses: Counter[str] = Counter()
    """For each `--map` of a data subject or of metadata, the rows in which it found nothing."""
    calls: Calls | None = None
    """It counts the calls in the file's chats and runs, if it has any."""
    samples: list[dict[str, Any]] = []
    """In a dry run, how the first records split."""

    def note(self, read: Read, *, sampling: bool) -> None:
        self.shapes[read.shape] += 1
        self.misses.update(read.misses)
        if read.calls:
            self.calls = self.calls or Calls()
            self.calls.add(read.calls)
        if not set(read.unused) <= set(self.unused_fields):
            names = map(name_of, read.unused)
            self.unused_fields = list(dict.fromkeys([*self.unused_fields, *names]))[:_MOST_FIELDS]
        if sampling and len(self.samples) < _SAMPLES:
            self.samples.append({"line": read.line, **_split(read)})


class ImportSummary(BaseModel):
    read: int = 0
    indexed: int = 0
    duplicate: int = 0
    superseded: int = 0
    retracted: int = 0
    rejected: int = 0
    outcomes: Counter[str] = Counter()
    masked: Counter[str] = Counter()
    files: list[FileSummary] = []
    rejections: list[Rejection] = []
    warnings: list[str] = []
    _ids: set[int] = PrivateAttr(default_factory=set)

    @property
    def counts(self) -> dict[str, int]:
        return {name: value for name, value in self if isinstance(value, int)}

    @property
    def settled(self) -> int:
        return min(sum(self.counts.values()) - self.read, self.read)  # a sync also retracts

    def begin(self, file: File) -> FileSummary:
        self.files.append(FileSummary(file=name_of(file.path)))
        return self.files[-1]

    def note(self, file: FileSummary, read: Read) -> None:
        source = read.source
        self.masked.update(read.masked)
        if isinstance(source, Trajectory):
            self.outcomes[source.resolved_outcome] += 1
        if read.has_own_id:
            if (identity := hash((source.tenant, source.id))) in self._ids:
                self.warn(f"{file.file}:{read.line}: it replaces an earlier row with the same id")
            elif len(self._ids) < _MOST_IDS:
                self._ids.add(identity)

    def settle(self, file: FileSummary, line: int, receipt: Receipt) -> None:
        self.masked.update(receipt.masked)
        for warning in receipt.warnings:  # one about the language would come with every row
            if not any(
                each.startswith(file.file) and each.endswith(warning) for each in self.warnings
            ):
                self.warn(f"{file.file}:{line}: {warning}")
        if receipt.error:
            self.reject(file, line, receipt.error)
        else:
            status = receipt.status if receipt.status in self.counts else "superseded"
            setattr(self, status, getattr(self, status) + 1)

    def reject(self, file: FileSummary, line: int, error: Error) -> None:
        self.rejected += 1
        if len(self.rejections) < _MOST_LISTED:
            self.rejections.append(
                Rejection(file=file.file, line=line, code=error.code, message=error.message)
            )

    def warn(self, warning: str) -> None:
        if len(self.warnings) < _MOST_LISTED:
            self.warnings.append(warning)


def _split(read: Read) -> dict[str, Any]:
    if isinstance(read.source, Trajectory):
        source = StoredTrajectory.of(read.source)
        shown = source.model_dump(include={"id", "problem", "steps", "answer", "outcome"})
        return {"kind": source.kind, **shown}
    document = StoredDocument.of(read.source)
    shown = document.model_dump(include={"id", "title"})
    return {"kind": document.kind, **shown, "passages": [piece.text for piece in document.pieces()]}
