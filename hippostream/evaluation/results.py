"""An evaluation's results on disk, a line each, so that it can resume."""

import secrets
from pathlib import Path

from pydantic import BaseModel, ValidationError

from hippostream.errors import HippostreamError
from hippostream.schemas import Answer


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
    conditions: Conditions


class ResultLog:
    def __init__(self, folder: Path, conditions: Conditions) -> None:
        self._path = folder / "results.jsonl"
        try:
            folder.mkdir(parents=True, exist_ok=True)
            self.run = _open_run(folder / "run.json", conditions)
            self.results = self._load()
        except (OSError, ValidationError) as error:
            cause = error.strerror if isinstance(error, OSError) else "it holds other files"
            raise HippostreamError(
                f"Cannot use {folder}: {cause}. Choose another --out."
            ) from error

    def add(self, result: CaseResult) -> None:
        earlier = next((r.answer.model for r in self.results.values() if r.answer.model), None)
        if earlier and result.answer.model not in (None, earlier):
            raise HippostreamError(
                f"{self._path.parent} holds answers of {earlier}, and now {result.answer.model} "
                "answers. Delete it, or choose another --out."
            )
        with self._path.open("ab") as file:
            file.write(result.model_dump_json().encode() + b"\n")
        self.results[result.arm, result.case] = result

    def _load(self) -> dict[tuple[str, str], CaseResult]:
        with self._path.open("a+b") as file:
            file.seek(0)
            content = file.read()
            whole = content[: content.rfind(b"\n") + 1]
            file.truncate(len(whole))  # a line that an interruption cut short
        results = map(CaseResult.model_validate_json, whole.splitlines())
        return {(result.arm, result.case): result for result in results}


def _open_run(path: Path, conditions: Conditions) -> str:
    if not path.exists():
        path.write_bytes(
            _Manifest(run=secrets.token_hex(4), conditions=conditions).model_dump_json().encode()
        )
    manifest = _Manifest.model_validate_json(path.read_bytes())
    for name, earlier in manifest.conditions:
        if earlier != getattr(conditions, name):
            raise HippostreamError(
                f"{path.parent} holds a run with {name} {earlier}, and now it is "
                f"{getattr(conditions, name)}. Delete it, or choose another --out."
            )
    return manifest.run
