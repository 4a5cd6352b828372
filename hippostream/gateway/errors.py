"""Every error has OpenAI's shape, with the contract's `code` and `retryable` in it.

Only those of traces have another, which OTLP prescribes.
"""

import logging

from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from hippostream.errors import HippostreamError, Outage, Refusal
from hippostream.gateway import otlp

log = logging.getLogger(__name__)

_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}


class HttpError(Exception):
    def __init__(
        self,
        status: int,
        code: str,
        message: str,
        param: str | None = None,
        *,
        retry_after: int = 1,
    ) -> None:
        super().__init__(message)
        self.status, self.code, self.param = status, code, param
        self._retry_after = retry_after

    @property
    def body(self) -> dict[str, object]:
        otherwise = "server_error" if self.status >= 500 else "invalid_request_error"
        fields = {
            "message": str(self),
            "type": _TYPES.get(self.status, otherwise),
            "param": self.param,
            "code": self.code,
            "retryable": self.status == 429 or self.status >= 500,
        }
        return {"error": fields}

    @property
    def headers(self) -> dict[str, str]:
        headers = {"Retry-After": str(self._retry_after)} if self.status in (429, 503) else {}
        return headers | ({"WWW-Authenticate": "Bearer"} if self.status == 401 else {})


EXPECTED = (HttpError, Refusal, HippostreamError, RequestValidationError, HTTPException)


def response_to(request: Request, error: Exception) -> Response:
    fault = as_http(error)
    if request.scope["path"] == otlp.PATH:
        return otlp.failure(request.headers, fault.status, str(fault), fault.headers)
    return JSONResponse(fault.body, fault.status, fault.headers)


def as_http(error: Exception) -> HttpError:
    match error:
        case HttpError():
            return error
        case Refusal():
            return HttpError(
                413 if error.error.code == "too_large" else 400, error.error.code, str(error)
            )
        case RequestValidationError():
            [first, *_] = error.errors()
            name = str(first["loc"][-1])
            return HttpError(400, "invalid_request", f"{name}: {first['msg']}", name)
        case HTTPException():
            return HttpError(
                error.status_code, error.detail.lower().replace(" ", "_"), error.detail
            )
    # It names addresses and settings, which are the operator's business.
    log.warning("%s", error)
    public = error.public if isinstance(error, Outage) else None
    return HttpError(
        503, "unavailable", public or "a service behind the gateway failed; its log says which"
    )
