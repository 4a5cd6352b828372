"""An evaluation's results on disk, a line each, so that it can resume."""

import secrets
from pathlib import Path
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, ValidationError

from hippostream.errors import HippostreamError
from hippostream.schemas import Answer

R = TypeVar("R", bound=BaseModel)


class CaseResult(BaseModel):
    arm: str
    case: str
    correct: bool
    seconds: float
    answer: Answer


class Conditions(BaseModel):
    """Results that were got under other conditions must not be mixed in."""

    namespace: str
    tenant: str
    steps_in_memory: int
    passages_in_memory: int
    max_tokens: int | None


class _Manifest(BaseModel):
    run: str
    conditions: dict[str, Any]


class ResultFile(Generic[R]):
    """It refuses a folder whose results were got under other conditions."""

    def __init__(self, folder: Path, conditions: BaseModel, kind: type[R]) -> None:
        self._path = folder / "results.jsonl"
        try:
            folder.mkdir(parents=True, exist_ok=True)
            self.run = _open_run(folder / "run.json", conditions.model_dump())
            self.lines = list(map(kind.model_validate_json, self._whole_lines()))
        except (OSError, ValidationError) as error:
            cause = error.strerror if isinstance(error, OSError) else "it holds other files"
            raise HippostreamError(
                f"Cannot use {folder}: {cause}. Choose another --out."
            ) from error

    def append(self, result: R) -> None:
        with self._path.open("ab") as file:
            file.write(result.model_dump_json().encode() + b"\n")
        self.lines.append(result)

    def _whole_lines(self) -> list[bytes]:
        with self._path.open("a+b") as file:
            file.seek(0)
            content = file.read()
            whole = content[: content.rfind(b"\n") + 1]
            file.truncate(len(whole))  # a line that an interruption cut short
        return whole.splitlines()


class ResultLog(ResultFile[CaseResult]):
    """The answers to a file's problems, which must all be one model's."""

    def __init__(self, folder: Path, conditions: Conditions) -> None:
        super().__init__(folder, conditions, CaseResult)
        self.results = {(result.arm, result.case): result for result in self.lines}

    def add(self, result: CaseResult) -> None:
        earlier = next((r.answer.model for r in self.lines if r.answer.model), None)
        if earlier and result.answer.model not in (None, earlier):
            raise HippostreamError(
                f"{self._path.parent} holds answers of {earlier}, and now {result.answer.model} "
                "answers. Delete it, or choose another --out."
            )
        self.append(result)
        self.results[result.arm, result.case] = result


def _open_run(path: Path, conditions: dict[str, Any]) -> str:
    if not path.exists():
        path.write_bytes(
            _Manifest(run=secrets.token_hex(4), conditions=conditions).model_dump_json().encode()
        )
    manifest = _Manifest.model_validate_json(path.read_bytes())
    for name, earlier in manifest.conditions.items():
        if earlier != conditions.get(name):
            raise HippostreamError(
                f"{path.parent} holds a run with {name} {earlier}, and now it is "
                f"{conditions.get(name)}. Delete it, or choose another --out."
            )
    return manifest.run
