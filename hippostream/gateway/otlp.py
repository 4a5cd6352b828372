"""OTLP over HTTP: how spans are sent, and how their sender is answered."""

import gzip
import io
import json
import zlib
from collections.abc import Mapping

from google.protobuf import json_format
from google.protobuf.message import DecodeError, Message
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTracePartialSuccess,
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)
from starlette.exceptions import HTTPException
from starlette.responses import Response

from hippostream.errors import Refusal
from hippostream.runs.formats.tracing.otlp import Span, spans_in
from hippostream.schemas.unicode import mended_json

PATH = "/v1/traces"
PROTOBUF, JSON = "application/x-protobuf", "application/json"
MAX_UNPACKED_BYTES = 64 * 2**20
MAX_SPANS = 50_000

_LONGEST_CAUSE = 200

Headers = Mapping[str, str]


def read_spans(headers: Headers, body: bytes) -> list[Span]:
    encoding = headers.get("content-encoding", "").strip().lower()
    if _media_type(headers) not in (PROTOBUF, JSON):
        raise HTTPException(415, f"Content-Type must be {PROTOBUF} or {JSON}")
    if encoding not in ("", "identity", "gzip"):
        raise HTTPException(415, "Content-Encoding must be gzip if there is one")
    request = _decoded(_unpacked(body) if encoding == "gzip" else body, _media_type(headers))
    scopes = (scope for resource in request.resource_spans for scope in resource.scope_spans)
    if sum(len(scope.spans) for scope in scopes) > MAX_SPANS:
        raise Refusal("too_large", f"a request may have up to {MAX_SPANS:,} spans")
    # JSON's hex ids are taken for base64 on the way in and on the way out, and so stay as they are.
    return list(spans_in(json_format.MessageToDict(request)))


def success(headers: Headers, rejected: int, message: str) -> Response:
    """With a message and no span rejected, it is a warning."""
    partial = ExportTracePartialSuccess(rejected_spans=rejected, error_message=message)
    reply = ExportTraceServiceResponse(partial_success=partial if message else None)
    return _response(headers, reply, 200, {})


def failure(headers: Headers, status: int, message: str, own_headers: Headers) -> Response:
    return _response(headers, Status(message=message), status, own_headers)


def _response(headers: Headers, reply: Message, status: int, own_headers: Headers) -> Response:
    if _media_type(headers) == PROTOBUF:
        return Response(reply.SerializeToString(), status, own_headers, PROTOBUF)
    return Response(json_format.MessageToJson(reply, indent=None), status, own_headers, JSON)


def _media_type(headers: Headers) -> str:
    return headers.get("content-type", "").partition(";")[0].strip().lower()


def _unpacked(body: bytes) -> bytes:
    try:
        unpacked = gzip.GzipFile(fileobj=io.BytesIO(body)).read(MAX_UNPACKED_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise Refusal("invalid_request", f"the body is not valid gzip: {error}") from None
    if len(unpacked) > MAX_UNPACKED_BYTES:
        raise Refusal("too_large", f"a body may unpack to {MAX_UNPACKED_BYTES:,} bytes")
    return unpacked


def _decoded(body: bytes, media_type: str) -> ExportTraceServiceRequest:
    request = ExportTraceServiceRequest()
    try:
        if media_type == PROTOBUF:
            request.ParseFromString(body)
        else:
            json_format.ParseDict(_json_object(body), request, ignore_unknown_fields=True)
    except (DecodeError, json_format.ParseError, ValueError, TypeError, RecursionError) as error:
        cause = str(error)[:_LONGEST_CAUSE]
        raise Refusal("invalid_request", f"the body is not OTLP as {media_type}: {cause}") from None
    return request


def _json_object(body: bytes) -> object:
    if not isinstance(fields := json.loads(mended_json(body)), dict):
        raise ValueError("it must be an object")
    return fields
