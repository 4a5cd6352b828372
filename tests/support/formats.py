"""Memories as earlier releases have stored them."""

import json
import shutil
from contextlib import asynccontextmanager, closing

from hippostream import Client
from hippostream.database.keys import log_keys
from hippostream.kafka.topics import ensure_topics
from hippostream.stack.ports import free_ports
from hippostream.stack.servers import redis_server
from tests.support.kafka import Kafka


@asynccontextmanager
async def loaded(sample, settings, folder, *, is_trimmed=True):
    """A client of a Redis that has loaded a dump, and of a log that is whole or all trimmed."""
    shutil.copytree(sample / "appendonlydir", folder / "appendonlydir")
    [port], namespace = free_ports(1), f"{settings.namespace}-dump"
    own = settings.model_copy(update={"redis": f"redis://127.0.0.1:{port}", "namespace": namespace})
    await ensure_topics(own)
    async with redis_server(folder, port), Client(own) as client:
        redis, applied = (await client.memory()).database.redis, log_keys(namespace).applied
        for key in await redis.keys():
            await redis.rename(key, f"{namespace}:{key.partition(':')[2]}")
        with closing(Kafka(own)) as kafka:
            for record in [] if is_trimmed else logged(sample):
                kafka.send(record.pop("topic"), record.pop("value"), **record)
            for name, end in (await redis.hgetall(applied)).items():
                topic, partition = name.partition(".")[2].split(":")
                if is_trimmed:
                    kafka.send(topic, *[b"trimmed"] * int(end), partition=int(partition))
                    kafka.trim(kafka.topic(topic), partition, int(end))
                await redis.hdel(applied, name)
                await redis.hset(applied, f"{kafka.topic(topic)}:{partition}", end)
        yield client


def logged(sample):
    """The records of a sample's log, in the order of their offsets."""
    return [json.loads(line) for line in (sample / "log.jsonl").read_text().splitlines()]


async def as_format_1(client):
    """Marks the live generation as an earlier release's, in a namespace whose log is whole."""
    redis, key = (await client.memory()).database.redis, log_keys(client.settings.namespace)
    live = json.loads(await redis.get(key.generations))["live"]
    await redis.set(key.generations, json.dumps({"live": live | {"format": 1}}))
