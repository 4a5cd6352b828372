"""What a worker's process says of itself, and how it stops."""

import asyncio
import json
import signal
import threading

import httpx2
import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from prometheus_client.parser import text_string_to_metric_families

from hippostream import Problem, Trajectory
from hippostream.schemas import Topics
from hippostream.telemetry.health import Health
from tests.support.memory import APPLES, LIKE_APPLES
from tests.support.servers.http_stub import http_stub
from tests.support.servers.scripted_llm import Fault
from tests.support.waiting import eventually

TRACE, SPAN = "ab" * 16, "cd" * 8
TRACEPARENT = f"00-{TRACE}-{SPAN}-01"


def get(worker, path):
    return httpx2.get(worker.monitor + path, trust_env=False, timeout=60)


def metric(worker, name, **labels):
    families = text_string_to_metric_families(get(worker, "/metrics").text)
    samples = (sample for family in families for sample in family.samples)
    return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())


async def test_an_event_shows_in_metrics_logs_and_its_own_trace(spawn, settings, kafka, client):
    settings = settings.model_copy(update={"log_format": "json"})
    with http_stub() as (url, exports):
        roles = "stream-worker", "query-worker"
        stream, query = (spawn(settings, role, OTEL_EXPORTER_OTLP_ENDPOINT=url) for role in roles)
        await asyncio.gather(stream.ready(" ready: "), query.ready(" ready: "))
        headers = [("traceparent", TRACEPARENT)]
        kafka.send("trajectories", APPLES, APPLES, {"id": "bad"}, headers=headers, partition=0)
        await kafka.records("receipts", 3)
        kafka.send("problems", {"id": "p", "problem": LIKE_APPLES}, headers=headers)
        [answer] = await kafka.records("answers", 1)
        await eventually(lambda: metric(query, "hippostream_events_total", status="answered"))
        # An event is counted after its receipt is sent, and committed after that.
        group = Topics(settings.namespace).stream_group(kafka.topic("trajectories"))

        async def all_are_committed():
            return await kafka.committed(group) == 3

        await eventually(all_are_committed)

        for status in ("indexed", "duplicate", "rejected"):
            assert metric(stream, "hippostream_events_total", status=status) == 1
        assert metric(stream, "hippostream_dead_letters_total", code="invalid_event") == 1
        assert metric(query, "hippostream_llm_tokens_total", kind="completion") == 7
        assert metric(query, "hippostream_llm_seconds_count") == 1
        assert metric(query, "hippostream_recall_seconds_count") >= 1
        stream.process.terminate()
        await stream.status()
        await client.publish(Trajectory(**APPLES))
        await eventually(lambda: metric(query, "hippostream_lag", topic="trajectories") == 1)
        query.process.terminate()
        await query.status()

    lines = [json.loads(line) for line in (stream.stderr + query.stderr).splitlines()]
    about = {
        (line["event_id"], line["status"], line["trace_id"]) for line in lines if "status" in line
    }
    assert {
        ("apples", "indexed", TRACE),
        ("bad", "rejected", TRACE),
        ("p", "answered", TRACE),
    } < about

    sent = (ExportTraceServiceRequest.FromString(body).resource_spans for _, body in exports)
    spans = {
        s.name: s
        for each in sent
        for r in each
        for scope in r.scope_spans
        for s in scope.spans
        if s.trace_id.hex() == TRACE
    }
    work = spans[f"process {kafka.topic('problems')}"]
    assert spans[f"process {kafka.topic('trajectories')}"].parent_span_id.hex() == SPAN
    assert work.parent_span_id.hex() == SPAN
    assert spans["recall"].parent_span_id == spans["chat scripted"].parent_span_id == work.span_id
    assert answer.headers() == [("traceparent", TRACEPARENT.encode())]


async def test_the_gateway_passes_a_trace_on(workers, http, kafka):
    await workers.gateway()
    await http.post("/v1/trajectories", json=APPLES, headers={"traceparent": TRACEPARENT})
    [record] = await kafka.records("trajectories", 1)
    assert record.headers() == [("traceparent", TRACEPARENT.encode())]


@pytest.mark.parametrize("status", [429, 401])
async def test_an_llm_outage_turns_readiness_red_and_fails_no_problem(
    spawn, settings, kafka, llm, status
):
    def faults():
        return get(worker, "/readyz").json()["faults"]

    def prompts():
        return {json.dumps(request["messages"]) for request in llm.requests}

    worker = await spawn(settings, "query-worker", "--concurrency", 2).ready()
    await eventually(lambda: get(worker, "/readyz").status_code == 200)
    usual, llm.reply = llm.reply, lambda _: Fault(status)
    kafka.send("problems", *({"problem": f"Problem {n}"} for n in range(10)))
    await eventually(lambda: len(llm.requests) >= 6 and len(prompts()) >= 2)

    # A service that is slow for a moment is a fault too, until it has answered.
    await eventually(lambda: [str(status) in fault for fault in faults()] == [True])
    assert get(worker, "/readyz").status_code == 503
    assert get(worker, "/healthz").status_code == 200
    assert metric(worker, "hippostream_ready") == 0
    assert len(prompts()) == 2
    assert kafka.seen("answers") == []

    llm.reply = usual
    assert {answer["status"] for answer in await kafka.events("answers", 10)} == {"answered"}
    await eventually(lambda: get(worker, "/readyz").status_code == 200)


async def test_an_idle_worker_notices_that_the_llm_is_away(spawn, settings, llm):
    worker = await spawn(settings, "query-worker").ready()
    await eventually(lambda: get(worker, "/readyz").status_code == 200)
    llm.close()
    await eventually(lambda: "Cannot reach the LLM" in get(worker, "/readyz").text)


async def test_sigterm_finishes_what_it_can_and_hands_back_the_rest(
    spawn, workers, settings, kafka, client, llm
):
    stopping, never = threading.Event(), threading.Event()

    def reply(request):
        (never if "endless" in json.dumps(request) else stopping).wait(120)
        return "The answer is 1."

    llm.reply = reply
    worker = await spawn(settings, "query-worker").ready()
    await client.publish(Problem(id="a", problem="brief"), Problem(id="b", problem="endless"))
    await eventually(lambda: len(llm.requests) == 2)
    worker.process.send_signal(signal.SIGTERM)
    await eventually(lambda: "stopping" in get(worker, "/readyz").text)
    stopping.set()
    assert await worker.status() == 0
    assert [answer["problem_id"] for answer in await kafka.events("answers", 1)] == ["a"]
    assert await kafka.committed(Topics(settings.namespace).query_group) <= 1

    never.set()
    workers.query()
    await eventually(lambda: "b" in [each["problem_id"] for each in kafka.seen_events("answers")])


def test_a_process_whose_loop_is_stuck_is_not_alive():
    health = Health()
    assert health.liveness() == []
    assert health.readiness() == ["It is starting."]
    health._last_beat = -1000
    assert "stuck" in health.liveness()[0]
