"""How each topic is configured, and creating those that are missing."""

from collections.abc import Callable
from functools import partial

from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.errors import TopicAlreadyExistsError, for_code

from hippostream.errors import HippostreamError
from hippostream.kafka.brokers import Brokers, while_settling
from hippostream.kafka.publisher import Publisher
from hippostream.kafka.records import Outgoing
from hippostream.schemas import Topics
from hippostream.schemas.limits import MAX_INPUT_RECORD_BYTES, MAX_OUTPUT_RECORD_BYTES
from hippostream.settings import Settings

USUAL_REPLICAS = 3

Configs = dict[str, dict[str, str]]
"""Each topic's configs stand under its name."""

_IN_SYNC = "min.insync.replicas"


def topic_configs(topics: Topics, replicas: int) -> Configs:
    every = {
        "cleanup.policy": "delete",
        _IN_SYNC: str(replicas // 2 + 1 if replicas > 2 else 1),
        "max.message.bytes": str(MAX_OUTPUT_RECORD_BYTES),
    }
    # The inputs are the truth that Redis is a view of, so they are kept for good.
    kept = {**every, "retention.ms": "-1", "retention.bytes": "-1"}
    inputs = {**kept, "max.message.bytes": str(MAX_INPUT_RECORD_BYTES)}
    return {
        **dict.fromkeys(topics.inputs, inputs),
        **dict.fromkeys(topics.outputs, every),
        topics.journal: kept,
        topics.dead_letters: kept,
    }


async def ensure_topics(settings: Settings) -> None:
    await _ensure(settings, settings.partitions, partial(topic_configs, Topics(settings.namespace)))


async def note_that_keys_are_required(settings: Settings) -> None:
    topics = Topics(settings.namespace)

    def configs(replicas: int) -> Configs:
        kept = topic_configs(topics, replicas)[topics.journal]
        return {topics.keys_required: {}, topics.revoked_keys: kept}

    await _ensure(settings, 1, configs)


async def note_revocation(settings: Settings, key_id: str) -> None:
    await note_that_keys_are_required(settings)
    publisher = Publisher(Brokers(settings))
    try:
        await publisher.publish(
            [Outgoing(Topics(settings.namespace).revoked_keys, key_id.encode())]
        )
    finally:
        await publisher.close()


async def _ensure(
    settings: Settings, partitions: int, configs_for: Callable[[int], Configs]
) -> None:
    async with Brokers(settings).brief_admin() as admin:
        existing = await admin.list_topics()
        running = len((await admin.describe_cluster())["brokers"])
        replicas = settings.replication or min(running, USUAL_REPLICAS)
        create = partial(_create, admin, partitions, replicas)
        missing = {n: c for n, c in configs_for(replicas).items() if n not in existing}
        refused = await create(missing)
        # MSK Serverless decides that for itself, and lets no topic set it.
        refused = await create({n: _without(missing[n], _IN_SYNC) for n in refused})
    for name, cause in refused.items():
        raise HippostreamError(
            f"Kafka would not create the topic {name} ({cause}). "
            "`hippostream topics` prints what to create, and the ACLs that each role needs."
        )


async def _create(
    admin: AIOKafkaAdminClient, partitions: int, replicas: int, configs: Configs
) -> dict[str, str]:
    """Returns the topics that were refused, each with the cause, once the others are listed."""
    wanted = [NewTopic(n, partitions, replicas, topic_configs=c) for n, c in configs.items()]
    results = (await admin.create_topics(wanted)).topic_errors if wanted else []
    made = {name for name, code, *_ in results if code in (0, TopicAlreadyExistsError.errno)}
    async for _ in while_settling():
        if not made or made <= set(await admin.list_topics()):
            break
    return {name: for_code(code).__name__ for name, code, *_ in results if name not in made}


def _without(config: dict[str, str], name: str) -> dict[str, str]:
    return {each: value for each, value in config.items() if each != name}
