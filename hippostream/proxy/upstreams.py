"""Chooses where a request goes. No caller can name a host, and no key goes to a rival provider."""

import re
from urllib.parse import unquote

from starlette.datastructures import Headers
from starlette.types import Scope
from yarl import URL

from hippostream.settings import Settings

PREFIX = "/proxy/v1/"

_ANTHROPICS_KEY = re.compile(r"(?i:bearer +)?sk-ant-")
_ANTHROPICS_HOST = re.compile(r"(?:.+\.)?anthropic\.com")
_OPENAIS_HOST = re.compile(r"(?:.+\.)?(?:openai|chatgpt|openai\.azure)\.com")


class NotRelayed(Exception):
    """Its arguments are the status, the code and the message that the caller is to get."""


def upstream_url(scope: Scope, settings: Settings) -> URL:
    path: bytes = scope["raw_path"].removeprefix(PREFIX.encode())
    if path.startswith(b"/") or ".." in re.split(r"[/\\;]", unquote(unquote(path))):
        raise NotRelayed(400, "invalid_request", "the path must stay below the upstream's")
    base = _base(Headers(scope=scope), path, settings)
    query = "&".join(filter(None, (base.raw_query_string, scope["query_string"].decode())))
    return URL.build(
        scheme=base.scheme,
        authority=base.raw_authority,
        path=f"{base.raw_path.rstrip('/')}/{path.decode()}",
        query_string=query,
        encoded=True,
    )


def _base(headers: Headers, path: bytes, settings: Settings) -> URL:
    """Many servers speak both APIs, so one upstream serves both unless that is surely wrong."""
    keys = (headers.get(name, "") for name in ("x-api-key", "authorization"))
    has_anthropics_key = any(map(_ANTHROPICS_KEY.match, keys))
    if has_anthropics_key or "anthropic-version" in headers or path.startswith(b"messages"):
        if settings.anthropic_upstream_url:
            return URL(settings.anthropic_upstream_url)
        setting, rival = "HIPPOSTREAM_ANTHROPIC_UPSTREAM_URL", _OPENAIS_HOST
    else:
        setting, rival = "HIPPOSTREAM_UPSTREAM_URL", _ANTHROPICS_HOST
    base = URL(settings.upstream_url or settings.llm_url or "")
    host = base.host or ""
    is_a_guess = not settings.upstream_url and not _ANTHROPICS_HOST.fullmatch(host)
    if not host or rival.fullmatch(host) or (has_anthropics_key and is_a_guess):
        raise NotRelayed(501, "no_upstream", f"the gateway has no {setting} for this provider")
    return base
