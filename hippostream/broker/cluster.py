"""Reaching the brokers, and creating the topics that are missing."""

from collections.abc import Iterator
from contextlib import contextmanager

from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.errors import KafkaConnectionError, KafkaError, TopicAlreadyExistsError, for_code

from hippostream.errors import HippostreamError, Outage, one_line
from hippostream.schemas import Topics
from hippostream.schemas.limits import MAX_INPUT_RECORD_BYTES, MAX_OUTPUT_RECORD_BYTES
from hippostream.settings import Settings

_MOST_REPLICAS = 3
_TIMEOUT_MS = 15_000


@contextmanager
def faults_as_outages(servers: str) -> Iterator[None]:
    try:
        yield
    except (KafkaConnectionError, OSError) as error:
        raise Outage(
            f"Cannot reach Kafka at {servers}. Run `hippostream up`, or correct HIPPOSTREAM_KAFKA."
        ) from error
    except KafkaError as error:
        raise Outage(f"Kafka at {servers} failed ({one_line(error)}).") from error


async def ensure_topics(settings: Settings) -> None:
    admin = AIOKafkaAdminClient(bootstrap_servers=settings.kafka, request_timeout_ms=_TIMEOUT_MS)
    try:
        with faults_as_outages(settings.kafka):
            await admin.start()
            existing = await admin.list_topics()
            replicas = min(len((await admin.describe_cluster())["brokers"]), _MOST_REPLICAS)
            missing = [
                NewTopic(name, settings.partitions, replicas, topic_configs=config)
                for name, config in _configs(Topics(settings.namespace)).items()
                if name not in existing
            ]
            results = (await admin.create_topics(missing)).topic_errors if missing else []
    finally:
        await admin.close()
    for name, code, *_ in results:
        if code not in (0, TopicAlreadyExistsError.errno):
            raise HippostreamError(
                f"Kafka would not create the topic {name} ({for_code(code).__name__}). "
                "Create it as docs/events.md describes."
            )


def _configs(topics: Topics) -> dict[str, dict[str, str]]:
    # The inputs are the truth that Redis is a view of, so they are kept for good.
    kept = {"retention.ms": "-1", "retention.bytes": "-1"}
    inputs = {**kept, "max.message.bytes": str(MAX_INPUT_RECORD_BYTES)}
    outputs = {"max.message.bytes": str(MAX_OUTPUT_RECORD_BYTES)}
    return {
        **dict.fromkeys(topics.inputs, inputs),
        **dict.fromkeys(topics.outputs, outputs),
        topics.journal: {**kept, **outputs},
        topics.dead_letters: {**kept, **outputs},
    }
