"""The faust app and its agent."""

import asyncio
from contextlib import AsyncExitStack
from functools import partial
from tempfile import TemporaryDirectory
from typing import Any

import faust
from faust.auth import OAuthCredentials, SASLCredentials, SSLCredentials
from faust.contrib.asgi import faust_app_running
from faust.types import StreamT
from faust.types.auth import CredentialsT

from hippostream.kafka.brokers import Brokers
from hippostream.kafka.consumer import REBALANCE_TIMEOUT, SESSION_TIMEOUT
from hippostream.outages import together
from hippostream.runtime.fairness.backlog import Backlog
from hippostream.runtime.fairness.lines import Ticket
from hippostream.runtime.fairness.serving import Serving
from hippostream.runtime.quarantine import Handler
from hippostream.runtime.watch import WatchedConsumer
from hippostream.streams.batches import BATCH_SIZE, next_batch
from hippostream.streams.driver import LedgerConsumer, NoTables


class BatchAgent:
    """Reads one topic into its backlog, and has it served a batch at a time."""

    def __init__(self, backlog: Backlog, handle: Handler, drain_time: float) -> None:
        """The handler closes a batch in the ledger."""
        self.serving = Serving(backlog, next_batch, self._serve, drain_time)
        self.failure: asyncio.Future[None] = asyncio.Future()
        self._backlog = backlog
        self._handle = handle

    async def consume(self, stream: StreamT[bytes]) -> None:
        # faust would restart an agent that fails, past the events that it held. End the worker.
        try:
            async with together() as tasks:
                tasks.create_task(self.serving.run())
                async for event in stream.noack().events():  # type: ignore[attr-defined]
                    # What was fetched before a rebalance is not claimed, and is fetched again.
                    last = event.message
                    self._backlog.add(self._backlog.ledger.claim(last.tp, last.offset))
                raise RuntimeError("faust ended the stream")
        except Exception as error:  # noqa: BLE001 - raised again by whoever awaits `failure`
            if not self.failure.done():
                self.failure.set_exception(error)

    async def _serve(self, batch: list[Ticket]) -> None:
        await self._handle(await self._backlog.records(batch))


class TopicReader:
    """A faust app that reads one topic."""

    def __init__(self, brokers: Brokers, group: str, topic: str, agent: BatchAgent) -> None:
        self.started = asyncio.Future[WatchedConsumer]()
        self._reading = partial(WatchedConsumer, topic, group, agent.serving)
        self._agent = agent
        self._build = partial(_build_app, brokers, group, topic, self._agent)

    async def run(self) -> None:
        """Until cancelled, or until the handler or faust fails."""
        async with AsyncExitStack() as stack:
            app = self._build(stack.enter_context(TemporaryDirectory(prefix="hippostream-faust-")))
            running = faust_app_running(app, stop_timeout=2 * self._agent.serving.drain_time)
            starting = asyncio.create_task(stack.enter_async_context(running))
            try:
                await asyncio.shield(starting)
            except BaseException:
                self._agent.failure.cancel()
                raise
            finally:  # an app that is cancelled half started keeps threads that nothing can stop
                await asyncio.wait([starting], timeout=REBALANCE_TIMEOUT)
            stack.push_async_callback(app.consumer.wait_empty)
            stack.callback(app.consumer.stop_flow)
            stack.callback(app.flow_control.suspend)
            stack.callback(self._agent.failure.cancel)  # stopping ends the stream, and is no fault
            self.started.set_result(self._reading(app.consumer.assignment))
            while not app.crashed:
                await asyncio.wait([self._agent.failure], timeout=1)
                if self._agent.failure.done():
                    self._agent.failure.result()
            raise RuntimeError("faust crashed") from app.crash_reason


def _build_app(
    brokers: Brokers, group: str, topic: str, agent: BatchAgent, folder: str
) -> faust.App:
    app = faust.App(
        group,
        broker=[f"kafka://{server}" for server in brokers.address.split(",")],
        broker_credentials=_credentials(brokers.security),
        datadir=folder,
        web_enabled=False,
        # One value that faust cannot decode would end the stream, so the handler decodes.
        key_serializer="raw",
        value_serializer="raw",
        topic_allow_declare=False,
        topic_disable_leader=True,
        table_standby_replicas=0,
        consumer_auto_offset_reset="earliest",
        consumer_metadata_max_age_ms=brokers.options["metadata_max_age_ms"],
        broker_commit_every=None,
        broker_commit_interval=brokers.timings.commit_interval,
        broker_heartbeat_interval=brokers.timings.heartbeat_interval,
        broker_session_timeout=SESSION_TIMEOUT,
        broker_rebalance_timeout=REBALANCE_TIMEOUT,
        broker_max_poll_records=BATCH_SIZE,
        stream_buffer_maxsize=BATCH_SIZE,
        stream_recovery_delay=0,
        TableManager=NoTables,
    )
    # We publish and measure for ourselves, and these would only poll.
    app.boot_strategy = app.BootStrategy(app, enable_kafka_producer=False, enable_sensors=False)
    consumer = partial(LedgerConsumer, serving=agent.serving)
    app.transport.Consumer = consumer  # type: ignore[misc, assignment]
    app.agent(app.topic(topic, acks=False), name=topic)(agent.consume)
    return app


def _credentials(security: dict[str, Any]) -> CredentialsT | None:
    tls = security["ssl_context"]
    if tokens := security.get("sasl_oauth_token_provider"):
        return OAuthCredentials(oauth_cb=tokens, ssl_context=tls)
    if mechanism := security.get("sasl_mechanism"):
        user, password = security["sasl_plain_username"], security["sasl_plain_password"]
        return SASLCredentials(
            username=user, password=password, ssl_context=tls, mechanism=mechanism
        )
    return SSLCredentials(tls) if tls else None
