"""What the proxy has no business with passes untouched."""

import asyncio
import json

import httpx2
import pytest

from hippostream.stack.ports import free_ports
from tests.support.samples.agents import STARTING
from tests.support.servers.scripted_llm import Fault
from tests.support.servers.upstream import DONE

COMPLETIONS = "/proxy/v1/chat/completions"
ODD = b"""{ "seed": 123456789012345678901234567890, "x-new": {"a": 1.10},
  "messages": [{"role": "user", "content": "%s"}] }"""


@pytest.fixture
async def gateway(workers, upstream):
    await workers.gateway(upstream_url=f"{upstream.url}?api-version=7", proxy_deadline_s=30)


async def test_without_advice_the_body_goes_byte_for_byte(gateway, http, upstream):
    upstream.reply = lambda _: DONE
    bodies = [
        ODD % b"caf\\u00e9",
        ODD % b"half \\ud83d",
        b'{"messages": [7, {"role": "?"}]}',
        b'{"messages": 3}',
        b'{"messages": ["bare", {"role": "user", "content": "Hi"}]}',
    ]
    for body in bodies:
        assert (await http.post(COMPLETIONS, content=body)).status_code == 200
    assert [request.body for request in upstream.requests] == bodies


async def test_with_advice_nothing_else_changes(start, http, upstream):
    await start(taught=True)
    await http.post(COMPLETIONS, content=(body := ODD % STARTING[0]["content"].encode()))
    sent = upstream.requests[0].json
    [message] = sent["messages"]
    message["content"], advice = message["content"].split("\n\n", 1)
    assert advice.startswith("<hippostream>")
    assert sent == json.loads(body)


async def test_the_callers_headers_go_upstream_and_ours_do_not(gateway, http, upstream):
    ours = {f"X-Hippostream-{name}": "a" for name in ("Key", "Tenant", "Run", "Subject", "Scope")}
    theirs = {"Authorization": "Bearer sk-theirs", "anthropic-beta": "b"}
    await http.post(f"{COMPLETIONS}?beta=true", json={"messages": STARTING}, headers=ours | theirs)
    [request] = upstream.requests
    assert {name: request.headers[name] for name in theirs} == theirs
    assert [name for name in request.headers if "hippostream" in name] == []
    assert request.path == "/v1/chat/completions?api-version=7&beta=true"


async def test_an_error_comes_back_with_its_status_and_headers(gateway, http, upstream):
    upstream.reply = lambda _: Fault(429, "slow down", {"retry-after": "17"})
    response = await http.post(COMPLETIONS, json={"messages": STARTING})
    assert (response.status_code, response.json()) == (429, {"error": {"message": "slow down"}})
    assert response.headers["retry-after"] == "17"
    assert response.headers["x-ratelimit-remaining-requests"] == "41"


async def test_other_paths_pass_through_and_none_leaves_the_upstreams(gateway, http, upstream):
    assert (await http.get("/proxy/v1/models")).json()["data"][0]["id"] == "scripted"
    for path in ("%2e%2e/admin", "a/..%2F..%2Fadmin", "/elsewhere"):
        assert (await http.get(f"/proxy/v1/{path}")).status_code == 400
    assert len(upstream.requests) == 1


async def test_a_stream_passes_chunk_by_chunk_and_a_hang_up_ends_it(gateway, http, upstream):
    upstream.streams_one_event = True
    async with http.stream(
        "POST", "/proxy/v1/responses", json={"input": "Hi", "stream": True}
    ) as response:
        assert b"response.created" in await anext(response.aiter_raw())
    assert await asyncio.to_thread(upstream.was_hung_up_on.wait, 60)


@pytest.mark.parametrize("last", [b"", b"HTTP/1.1 502 Bad Gateway\r\n\r\n"], ids=["cut", "garbled"])
async def test_a_stream_that_breaks_off_does_so_for_the_caller(workers, http, last):
    has_begun = asyncio.Event()

    async def serve(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n2\r\nHi\r\n")
        await has_begun.wait()
        writer.write(last)
        writer.close()

    [port] = free_ports(1)
    await workers.gateway(upstream_url=f"http://127.0.0.1:{port}/v1")
    server = await asyncio.start_server(serve, "127.0.0.1", port)
    async with server, http.stream("GET", "/proxy/v1/files/1/content") as response:
        chunks = response.aiter_raw()
        assert await anext(chunks) == b"Hi"
        has_begun.set()
        with pytest.raises(httpx2.RemoteProtocolError):
            await anext(chunks)


async def test_an_upstream_that_is_away_or_not_set_is_named(workers, http):
    other = f"127.0.0.1:{free_ports(1)[0]}"
    await workers.gateway(upstream_url=f"http://127.0.0.1:{free_ports(1)[0]}/v1")
    await workers.gateway(gateway=other, llm_url=None)
    assert (await http.get("/proxy/v1/models")).json()["error"]["code"] == "upstream_unreachable"
    assert "UPSTREAM_URL" in (await http.get(f"http://{other}/proxy/v1/models")).text


async def test_once_keys_are_on_it_needs_one_that_may_write(gateway, http, client, upstream):
    keys = (await client.memory()).api_keys
    (writing, _), (reading, _) = await keys.create("her", "write"), await keys.create("her", "read")

    async def status(**headers):
        own = {f"X-Hippostream-{name}": value for name, value in headers.items()}
        return (await http.get("/proxy/v1/models", headers=own)).status_code

    assert await status() == await status(key="hsk_0") == 401
    assert await status(key=reading) == await status(key=writing, tenant="his") == 403
    assert upstream.requests == []
    assert await status(key=writing) == 200


async def test_no_cookie_is_kept_no_redirect_followed_and_no_header_added(workers, http, upstream):
    await workers.gateway(upstream_url=upstream.url.replace("127.0.0.1", "localhost"))
    moved = {"location": f"{upstream.url}/models", "set-cookie": "who=ann; Path=/"}
    upstream.reply = lambda _: Fault(307, "moved", moved)
    for _ in range(2):
        http.cookies.clear()
        request = http.build_request("POST", COMPLETIONS, content=ODD % b"Hi")
        for name in ("accept", "user-agent"):
            del request.headers[name]
        response = await http.send(request)
        assert (response.status_code, response.headers["set-cookie"]) == (307, moved["set-cookie"])
    names = [sorted(map(str.lower, each.headers)) for each in upstream.requests]
    assert names == [["content-length", "host"]] * 2


async def test_the_environments_proxy_is_used_but_not_its_logins(
    workers, http, upstream, monkeypatch, tmp_path
):
    (tmp_path / "netrc").write_text("default login operator password tide7Gate9x")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    monkeypatch.setenv("http_proxy", upstream.url.removesuffix("/v1"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    await workers.gateway(upstream_url=f"http://localhost:{free_ports(1)[0]}/v1")
    assert (await http.get("/proxy/v1/models")).status_code == 200
    [request] = upstream.requests
    assert request.path.startswith("http://localhost:")
    assert "authorization" not in request.headers


async def test_a_login_in_the_upstreams_url_replaces_the_callers(workers, http, upstream):
    await workers.gateway(upstream_url=upstream.url.replace("//", "//ann:p%40ss@"))
    await http.get("/proxy/v1/models", headers={"Authorization": "Bearer none"})
    assert upstream.requests[0].headers.get_all("authorization") == ["Basic YW5uOnBAc3M="]


async def test_with_advice_half_an_emoji_stays_as_it_was(start, http, upstream):
    await start(taught=True)
    messages = [{"role": "system", "content": "half \ud83d"}, *STARTING]
    await http.post(COMPLETIONS, content=json.dumps({"messages": messages}))
    system, advised = upstream.requests[0].prompt
    assert (system, "<hippostream>" in advised["content"]) == (messages[0], True)


async def test_many_headers_and_an_unknown_encoding_come_back(gateway, http, upstream):
    headers = {f"x-{number}": "a" for number in range(200)} | {"content-encoding": "x-other"}
    upstream.reply = lambda _: Fault(429, "slow down", headers)
    response = await http.post(COMPLETIONS, json={"messages": STARTING})
    assert {name: response.headers[name] for name in headers} == headers
