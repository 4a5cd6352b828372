"""The proxy's connections to its upstreams. They add nothing to a request, and keep nothing."""

import asyncio
import logging
from functools import cache
from urllib.request import getproxies, proxy_bypass

import aiohttp
import httpx2
from yarl import URL

from hippostream.errors import one_line
from hippostream.proxy.upstreams import NotRelayed

log = logging.getLogger(__name__)

RawHeaders = list[tuple[bytes, bytes]]

DECOMPRESSED = ("gzip", "deflate", "br", "zstd")
"""The encodings that aiohttp takes off a response."""

_KEEP_ALIVE = 4  # many servers close after 5 s, and a request that meets the closing is lost
_LONGEST_HEADER, _MOST_HEADERS = 2**16, 1024
_WATCH_EVERY_S = 1


class Connections:
    def __init__(self) -> None:
        self._http = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(
                limit=0, keepalive_timeout=_KEEP_ALIVE, ssl=httpx2.create_ssl_context()
            ),
            # How long a model may think is the caller's business.
            timeout=aiohttp.ClientTimeout(total=None, connect=10),
            cookie_jar=aiohttp.DummyCookieJar(),  # one caller's cookie is not another's
            skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
            max_field_size=_LONGEST_HEADER,
            max_headers=_MOST_HEADERS,
        )
        self._proxy_for = cache(_proxy_for)

    async def aclose(self) -> None:
        await self._http.close()

    async def send(
        self, method: str, url: URL, body: bytes, headers: RawHeaders, *, decompresses: bool
    ) -> aiohttp.ClientResponse:
        if url.raw_user:  # the login in the upstream's URL takes the place of the caller's
            headers = [each for each in headers if each[0] != b"authorization"]
        try:
            response = await self._http.request(
                method,
                url,
                data=body or None,
                headers=[(name.decode(), text.decode(errors="replace")) for name, text in headers],
                allow_redirects=False,
                auto_decompress=decompresses,
                proxy=self._proxy_for(url.scheme, url.host_port_subcomponent),
            )
        except aiohttp.ClientError as error:
            raise _unreachable(error) from None
        _watch(response)
        return response


async def body_of(response: aiohttp.ClientResponse) -> bytes:
    try:
        return await response.read()
    except aiohttp.ClientError as error:
        raise _unreachable(error) from None


def _watch(response: aiohttp.ClientResponse, was_closed: bool = False) -> None:
    """At a malformed chunk, aiohttp closes the connection and leaves its reader waiting for ever.

    A body may also end by that closing, so it gets one more round to do so.
    """
    if not response.connection or response.content.is_eof():
        return
    if was_closed:
        response.content.set_exception(aiohttp.ClientPayloadError("its connection has closed"))
    else:
        loop = asyncio.get_running_loop()
        loop.call_later(_WATCH_EVERY_S, _watch, response, response.connection.closed)


def _proxy_for(scheme: str, host: str) -> str | None:
    """aiohttp's own reading of the environment would also send the logins in ~/.netrc."""
    proxies = {} if proxy_bypass(host) else getproxies()
    proxy = proxies.get(scheme) or proxies.get("all")
    return proxy and (proxy if "://" in proxy else f"http://{proxy}")


def _unreachable(error: Exception) -> NotRelayed:
    # Some of these errors quote the URL, whose query may hold a key.
    cause = one_line(error) if isinstance(error, aiohttp.ClientOSError) else type(error).__name__
    log.warning("The proxy cannot reach its upstream (%s).", cause)
    return NotRelayed(502, "upstream_unreachable", "the proxy cannot reach its upstream")
