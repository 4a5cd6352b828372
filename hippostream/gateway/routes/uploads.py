"""The route that takes a file."""

import asyncio
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, TypeAdapter, ValidationError

from hippostream.gateway.access.callers import Caller
from hippostream.gateway.errors import HttpError
from hippostream.gateway.routes.context import Hippostream, Timeout, Writer
from hippostream.gateway.routes.publishing import receipts_for
from hippostream.importer.confinement import LEAST_MEBIBYTES, ZIP_WEIGHT, Allowance, Confinement
from hippostream.importer.containers.prose import part_id
from hippostream.importer.parts import surplus_parts
from hippostream.importer.upload import Upload, Uploaded
from hippostream.schemas import Receipt, encode
from hippostream.schemas.submitted import Submitted
from hippostream.schemas.wire import check_depth, check_size, validate

router = APIRouter(tags=["publishing"])

_AT_ONCE = 2
_MOST_SECONDS = 120
_FILE = {"type": "string", "format": "binary"}
_FORM = {"type": "object", "properties": {"file": _FILE}}
_CONTENT = {"application/octet-stream": {"schema": _FILE}, "multipart/form-data": {"schema": _FORM}}


class Taken(BaseModel):
    ids: list[str]
    """These are the ids of the sources that the file held."""
    warnings: list[str]
    receipts: list[Receipt] | None = None
    """With `wait`, there is one for each id."""


class UploadReaders:
    """A few confined processes, for which uploads wait in turn."""

    def __init__(self) -> None:
        self._idle = asyncio.LifoQueue[Confinement]()
        for _ in range(_AT_ONCE):
            self._idle.put_nowait(Confinement())

    async def read(self, upload: Upload) -> Uploaded:
        seconds = Allowance.of(ZIP_WEIGHT * len(upload.body)).seconds
        allowance = Allowance(min(seconds, _MOST_SECONDS), LEAST_MEBIBYTES)
        confinement = await self._idle.get()
        try:
            with NamedTemporaryFile() as scratch:
                reading = confinement.run(partial(upload.read, Path(scratch.name)), allowance)
                [uploaded] = await asyncio.to_thread(list, reading)
            return uploaded
        except asyncio.CancelledError:  # the caller has hung up
            confinement.stop()
            confinement = Confinement()
            raise
        finally:
            self._idle.put_nowait(confinement)


@router.post(
    "/files",
    name="Upload a file",
    status_code=202,
    responses={200: {"model": Taken, "description": "With `wait`."}},
    openapi_extra={"requestBody": {"required": True, "content": _CONTENT}},
)
async def upload_file(
    caller: Writer,
    client: Hippostream,
    request: Request,
    response: Response,
    name: Annotated[str | None, Query(description="The file's, and its document's id.")] = None,
    data_subject: str | None = None,
    metadata: Annotated[str | None, Query(description="A JSON object.")] = None,
    wait: bool = False,
    timeout: Timeout = 60,
) -> Taken:
    """Any file that `import` reads. If any of its rows is invalid, none is published."""
    given = _json_object(metadata or "{}")
    content_type = request.headers.get("content-type", "")
    upload = Upload(request.state.body, content_type, name, caller.tenant, client.settings)
    readers: UploadReaders = request.app.state.upload_readers
    uploaded = await readers.read(upload)

    sources = await asyncio.to_thread(_events, uploaded, caller, data_subject or None, given)
    ids = [source.source_id for source in uploaded.sources]
    events = [*sources, *await surplus_parts(client, caller.tenant, uploaded.name, ids)]
    await request.app.state.access.charge(caller, len(events) - 1)
    if not wait:
        await client.publish(*events)
        return Taken(ids=ids, warnings=uploaded.warnings)
    response.status_code = 200
    receipts = await receipts_for(client, events, timeout)
    return Taken(ids=ids, warnings=uploaded.warnings, receipts=receipts[: len(ids)])


def _json_object(text: str) -> dict[str, Any]:
    try:
        return TypeAdapter(dict[str, Any]).validate_json(text)
    except ValidationError:
        raise HttpError(
            400, "invalid_request", "metadata must be a JSON object", "metadata"
        ) from None


def _events(
    uploaded: Uploaded, caller: Caller, data_subject: str | None, metadata: dict[str, Any]
) -> list[Submitted]:
    events: list[Submitted] = []
    now = datetime.now(UTC)
    parts = {part_id(uploaded.name, number + 1) for number in range(len(uploaded.sources))}
    for source in uploaded.sources:
        fields = caller.owning(dict(source)) | {
            "data_subject": data_subject or source.data_subject,
            "metadata": (source.metadata or {}) | metadata,
        }
        if source.id in parts:  # only a dated version comes back after a retraction
            fields["updated_at"] = now
        check_depth(fields)
        events.append(validate(type(source), fields))
        check_size(encode(events[-1]))
    return events
