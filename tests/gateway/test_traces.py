import asyncio
import gzip
import json
import random

import pytest
from google.rpc.status_pb2 import Status
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from prometheus_client import REGISTRY
from pydantic_ai import Agent
from pydantic_ai.capabilities import Instrumentation
from pydantic_ai.models.instrumented import InstrumentationSettings
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from hippostream import Client, Trajectory
from hippostream.database.keys import SideKeys
from hippostream.errors import Outage
from hippostream.gateway.otlp import MAX_UNPACKED_BYTES, PROTOBUF
from hippostream.memory.store.side import spans as span_store
from hippostream.stack.ports import free_ports
from tests.support import patience
from tests.support.changes import keys_holding
from tests.support.samples.agents import RIGHT, TASK
from tests.support.samples.traces import (
    CONVERSATION,
    ROOT,
    TRACE,
    batch,
    calling,
    genai,
    openinference,
    span,
    telling,
    tool,
    traced,
)
from tests.support.servers.upstream import DONE, run_sql
from tests.support.waiting import eventually

SPANS = traced(CONVERSATION)
AROUND = span(ROOT, {"user.id": "ann", "session.id": "s-1"}, parent=None, time=(1, 999))
AS_JSON = {"Content-Type": "application/json"}


@pytest.fixture
def send(http):
    async def send(*spans, to="", **resource):
        for _ in range(10):  # as an exporter does, while a new broker is not ready
            response = await http.post(f"{to}/v1/traces", json=batch(spans, **resource))
            if response.status_code != 503:
                break
        assert response.status_code == 200, response.text
        return response.json()

    return send


@pytest.fixture
def stored(client, kafka):
    async def stored(run_id=TRACE, tenant="default"):
        """Once all that was published is in the memory."""
        await kafka.records("receipts", kafka.size("trajectories") + kafka.size("retractions"))
        return await client.source(run_id, tenant=tenant)

    return stored


@pytest.fixture
def as_messages(client):
    async def as_messages(messages):
        await client.remember(Trajectory(id="run", tenant="as messages", messages=messages))
        return experience(await client.source("run", tenant="as messages"))

    return as_messages


@pytest.fixture
async def running(workers):
    workers.stream()
    await workers.gateway()


@pytest.fixture
def buffered(database, settings):
    async def buffered(text=""):
        return await keys_holding(database.redis, f"{settings.namespace}:spans", text)

    return buffered


def experience(run):
    return run.problem, run.steps, run.turns, run.repairs


def exporting(settings, **options):
    provider = TracerProvider(resource=Resource({"service.name": "harbour"}))
    exporter = OTLPSpanExporter(f"http://{settings.gateway}/v1/traces", timeout=120, **options)
    provider.add_span_processor(BatchSpanProcessor(exporter))
    return provider


def counted(result):
    return REGISTRY.get_sample_value("hippostream_spans_total", {"result": result}) or 0


@pytest.mark.parametrize(
    ("convention", "compression"),
    [(genai, Compression.NoCompression), (openinference, Compression.Gzip)],
)
async def test_opentelemetrys_exporter_gives_the_run_that_its_messages_give(
    running, settings, client, stored, as_messages, convention, compression
):
    secret, _ = await (await client.memory()).api_keys.create("acme", "write")
    headers = {"Authorization": f"Bearer {secret}"}
    provider = exporting(settings, compression=compression, headers=headers)
    tracer = provider.get_tracer("an instrumentation")
    about = {"user.id": "ann", "session.id": "s-1"}
    with tracer.start_as_current_span("POST /ask", attributes=about) as root:
        for n in (2, 4, 6):
            attributes, _ = convention(CONVERSATION[:n], CONVERSATION[n])
            tracer.start_span("chat", attributes={k: v for k, v in attributes.items() if v}).end()
    await asyncio.to_thread(provider.shutdown)

    trace = f"{root.get_span_context().trace_id:032x}"
    run = await stored(trace, "acme")
    assert experience(run) == await as_messages(CONVERSATION)
    assert run.data_subject == "ann"
    assert run.metadata == {"service.name": "harbour", "session.id": "s-1", "trace_id": trace}


@pytest.mark.parametrize("version", [5, 6])
async def test_pydantic_ais_instrumentation_gives_the_run_that_the_proxy_gives(
    workers, settings, upstream, stored, version
):
    workers.stream()
    await workers.gateway(upstream_url=upstream.url, proxy_deadline_s=30)
    provider = exporting(settings)
    instrumentation = InstrumentationSettings(tracer_provider=provider, version=version)
    proxy = OpenAIProvider(f"http://{settings.gateway}/proxy/v1", api_key="none")
    agent = Agent(
        OpenAIChatModel("scripted", provider=proxy),
        instructions="You keep the harbour's books.",
        tools=[run_sql],
        model_settings={"extra_headers": {"X-Hippostream-Run": "proxied"}},
        capabilities=[Instrumentation(instrumentation)],
    )
    with provider.get_tracer("a web server").start_as_current_span("POST /ask") as root:
        await agent.run(TASK)
    await asyncio.to_thread(provider.shutdown)

    async def the_proxy_has_recorded():
        return (run := await stored("proxied")) and run.steps[-1] == DONE

    await eventually(the_proxy_has_recorded)
    run = await stored(f"{root.get_span_context().trace_id:032x}")
    assert experience(run) == experience(await stored("proxied"))
    assert [turn.failed for turn in run.turns] == [True, False, False]


async def test_spans_that_race_to_two_gateways_twice_over_are_one_run(
    running, spawn, settings, send, stored, as_messages, client
):
    other = settings.model_copy(update={"gateway": f"127.0.0.1:{free_ports(1)[0]}"})
    await spawn(other, "gateway", module=patience.__name__).ready()
    traces = [f"{number:032x}" for number in range(1, 9)]
    spans = [each | {"traceId": trace} for trace in traces for each in (*SPANS, AROUND)] * 2
    random.Random(0).shuffle(spans)
    gateways = "", f"http://{other.gateway}"
    await asyncio.gather(*(send(each, to=gateways[n % 2]) for n, each in enumerate(spans)))

    runs = [await stored(trace) for trace in traces]
    assert list(map(experience, runs)) == [await as_messages(CONVERSATION)] * len(traces)
    assert {run.data_subject for run in runs} == {"ann"}
    assert (await client.stats()).trajectories == len(traces)


async def test_a_run_that_reaches_the_log_late_does_not_replace_a_fuller_one(
    running, send, stored, monkeypatch
):
    publish, is_held, may_go = Client.publish_at, asyncio.Event(), asyncio.Event()

    async def overtaken(self, versions, **options):
        if not is_held.is_set():
            is_held.set()
            await may_go.wait()
        await publish(self, versions, **options)
        may_go.set()

    monkeypatch.setattr(Client, "publish_at", overtaken)
    first = asyncio.create_task(send(SPANS[0]))
    await is_held.wait()
    await send(*SPANS[1:])
    await first
    assert len((await stored()).steps) == 3


async def test_what_a_killed_gateway_acknowledged_stays_and_a_late_span_grows_it(
    workers, spawn, settings, send, stored
):
    gateway = await spawn(settings, "gateway", module=patience.__name__).ready()
    await send(SPANS[0], SPANS[1], AROUND)
    gateway.process.kill()
    await gateway.status()
    workers.stream()
    assert len((await stored()).steps) == 1
    await workers.gateway()
    await send(SPANS[-1])
    run = await stored()
    assert (len(run.steps), run.data_subject) == (3, "ann")


async def test_spans_that_kafka_did_not_get_are_published_when_they_are_sent_again(
    running, http, send, stored, monkeypatch
):
    async def unreachable(*_, **__):
        raise Outage("Cannot reach Kafka.")

    with monkeypatch.context() as patch:
        patch.setattr(Client, "publish_at", unreachable)
        response = await http.post("/v1/traces", json=batch(SPANS))
    assert (response.status_code, response.headers["retry-after"]) == (503, "1")
    await send(*SPANS)
    assert len((await stored()).steps) == 3


async def test_after_its_buffer_has_expired_a_run_grows_and_never_shrinks(
    workers, send, stored, buffered
):
    workers.stream()
    await workers.gateway(span_ttl_s=1)
    await send(*SPANS[:3], AROUND)
    await stored()

    async def has_expired():
        return not await buffered()

    await eventually(has_expired)
    assert "expired" in (await send(SPANS[0]))["partialSuccess"]["errorMessage"]
    assert len((await stored()).steps) == 2
    await send(SPANS[-1])
    run = await stored()
    assert (len(run.steps), run.data_subject) == (3, "ann")


async def test_a_user_who_is_named_after_the_buffer_has_expired_can_be_forgotten(
    workers, send, stored, buffered, client
):
    async def has_expired():
        return not await buffered()

    async def has_gone():
        return not await client.source(TRACE)

    workers.stream()
    await workers.gateway(span_ttl_s=1)
    await send(*SPANS)
    assert await stored()
    await eventually(has_expired)
    await send(AROUND)
    await client.forget("ann")
    await eventually(has_gone)


async def test_a_buffer_holds_no_secret(workers, send, buffered, kafka):
    await workers.gateway()
    secret = "ghp_" + "a1B2" * 9
    conversation = [
        {"role": "user", "content": f"Log in with {secret}"},
        calling("c1", secret, secret),
        telling("c1", secret),
        calling("c2", "mysql -pwalrus shop"),
        telling("c2", "walrus was refused"),
    ]
    await send(*traced(conversation), **{"service.version": secret})
    assert await buffered("[masked API key]") != []
    assert await buffered(secret) == []
    assert await buffered("walrus") == []
    assert secret not in str(await kafka.events("trajectories", 1))


@pytest.mark.parametrize(
    "take_out",
    [lambda client: client.retract(TRACE), lambda client: client.forget("ann")],
    ids=["retracted", "forgotten"],
)
async def test_a_run_that_is_taken_out_loses_its_buffer_and_stays_out(
    running, send, stored, client, buffered, take_out
):
    await send(*SPANS[:3], AROUND)
    await stored()
    await take_out(client)
    assert await buffered() == []
    assert (await send(SPANS[-1]))["partialSuccess"]["rejectedSpans"] == "1"
    assert await buffered() == []
    assert await stored() is None


async def test_a_tenants_removal_takes_its_buffers_and_no_others(
    running, http, client, buffered, settings
):
    for tenant in ("her", "he"):
        await http.post("/v1/traces", params={"tenant": tenant}, json=batch([SPANS[1]]))
    await client.remove_tenant("her")
    assert set(await buffered()) == set(SideKeys(settings.namespace, "he").spans(TRACE))


async def test_a_run_past_a_megabyte_is_recorded(running, http, stored, database, settings):
    conversation = CONVERSATION[:2]
    for number in range(20):
        conversation += [calling(f"c{number}", RIGHT), telling(f"c{number}", f"{number} " * 25_000)]
    body = gzip.compress(json.dumps(batch(traced(conversation))).encode(), 1)
    await http.post("/v1/traces", content=body, headers=AS_JSON | {"Content-Encoding": "gzip"})
    assert sum(bool(turn.tool) for turn in (await stored()).turns) == 20
    held = await database.redis.hget(SideKeys(settings.namespace, "default").spans(TRACE)[2], "")
    assert int(held) < 2.1 * len(json.dumps(conversation))


async def test_a_trace_that_grows_reaches_the_log_once_with_its_advice(
    running, send, stored, kafka, as_messages
):
    conversation = CONVERSATION[:2]
    for number in range(20):
        advice = f"<hippostream>Try tide {number}.</hippostream>" * (number % 5 == 0)
        result = f"Berth {number} is free.{advice}"
        conversation += [calling(f"c{number}", f"SELECT {number}"), telling(f"c{number}", result)]
    conversation.append({"role": "assistant", "content": DONE})
    for each in traced(conversation):
        await send(each)
    assert experience(await stored()) == await as_messages(conversation)
    logged = str([e for e in await kafka.events("trajectories", 42) if e["id"] == TRACE])
    assert {logged.count(f"Berth {number} is") for number in range(20)} == {1}
    assert [logged.count(f"Try tide {number}.") for number in range(0, 20, 5)] == [1] * 4


async def test_arguments_that_are_nested_deeper_than_an_event_are_recorded(running, send, stored):
    deep = json.loads("[" * 40 + "]" * 40)
    await send(*traced([*CONVERSATION[:2], calling("c1", deep)]))
    assert (await stored()).steps == [f'Action: run_sql({{"query":{json.dumps(deep)}}})']


async def test_buffers_are_bounded_for_a_trace_and_for_a_tenant(
    workers, http, send, client, monkeypatch
):
    monkeypatch.setattr(span_store, "MAX_TRACE_BYTES", 3000)
    await workers.gateway(span_buffer_bytes=4000)
    await send(span(1, tool("c", "x" * 2000)))
    overflowing = await send(span(2, tool("c", "y" * 2000)))
    assert overflowing["partialSuccess"]["rejectedSpans"] == "1"
    another = span(1, tool("c", "x" * 2000), trace="1" * 32)
    assert (await http.post("/v1/traces", json=batch([another]))).status_code == 429
    await (await client.memory()).spans.drop("default", TRACE)
    assert await send(another) == {}


async def test_spans_that_are_not_an_agents_are_counted_and_leave_nothing(
    workers, http, send, buffered, kafka
):
    await workers.gateway()
    before = counted("skipped")
    of_mcp = span(2, tool(None, name="recall") | {"mcp.method.name": "tools/call"})
    assert await send(span(1, {"http.request.method": "GET"}), of_mcp) == {}
    assert await send(*SPANS, scope="hippostream") == {}
    assert counted("skipped") - before == 2 + len(SPANS)
    assert await buffered() == []
    assert kafka.size("trajectories") == 0


async def test_a_bad_span_is_rejected_alone_and_one_without_content_is_a_warning(
    running, http, send, stored
):
    assert await send(*SPANS, span(9, tool("c"), trace="0" * 32)) == {
        "partialSuccess": {
            "rejectedSpans": "1",
            "errorMessage": "a span needs a valid trace id and span id",
        }
    }
    assert len((await stored()).steps) == 3
    warned = await send(span(9, {"gen_ai.operation.name": "chat"}))
    assert list(warned["partialSuccess"]) == ["errorMessage"]
    cut_emoji = json.dumps(batch([span(9, tool("c", "\ud83d"))]) | {"aFutureField": 1})
    assert (await http.post("/v1/traces", content=cut_emoji, headers=AS_JSON)).json() == {}


async def test_an_error_is_a_status_in_the_encoding_of_its_request(workers, http, client):
    async def post(body, media_type=PROTOBUF, encoding="identity"):
        headers = {"Content-Type": media_type, "Content-Encoding": encoding}
        response = await http.post("/v1/traces", content=body, headers=headers)
        if media_type == PROTOBUF:
            return response.status_code, Status.FromString(response.content).message
        return response.status_code, response.json()["message"]

    await workers.gateway()
    assert await post(b"") == (200, "")
    bomb = gzip.compress(bytes(MAX_UNPACKED_BYTES + 1), 1)
    for request, status, cause in [
        ([b"\xff\xff"], 400, "not OTLP"),
        ([b"[]", "application/json"], 400, "must be an object"),
        ([b'{"resourceSpans": 5}', "application/json"], 400, "resourceSpans"),
        ([b"[" * 100_000, "application/json"], 400, "not OTLP"),
        ([gzip.compress(b"spans")[:-9], PROTOBUF, "gzip"], 400, "gzip"),
        ([bomb, PROTOBUF, "gzip"], 413, "unpack"),
        ([b"", PROTOBUF, "br"], 415, "Content-Encoding"),
        ([b"", "text/plain"], 415, "Content-Type"),
    ]:
        given, message = await post(*request)
        assert (given, cause in message) == (status, True), message
    await (await client.memory()).api_keys.create("her", "write")
    assert await post(b"") == (401, "send a valid key: Authorization: Bearer KEY")
