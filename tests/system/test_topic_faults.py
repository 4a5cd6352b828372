"""Topics that grow, are deleted, stand still, or are on a service with rules of its own."""

import asyncio
from contextlib import aclosing
from itertools import count

import pytest
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import GroupCoordinatorNotAvailableError
from confluent_kafka import Consumer

from hippostream import Settings, Trajectory
from hippostream.kafka.log import Log
from hippostream.kafka.tokens import token_provider
from hippostream.kafka.topics import ensure_topics
from hippostream.operations.doctor.stalled_topics import stalled_topics
from hippostream.schemas import Topics
from tests.operations.test_operating import findings
from tests.support.memory import APPLES
from tests.support.waiting import eventually


@pytest.mark.timings(metadata_age=1)
async def test_a_client_gets_the_results_that_go_to_added_partitions(workers, client, kafka):
    async def has_used_them():
        sources = [Trajectory(**APPLES | {"id": n}) for n in range(12)]
        await asyncio.gather(*(client.remember(each, timeout=100) for each in sources))
        return any(end for partition, end in kafka.ends("receipts").items() if partition >= 2)

    workers.stream()
    await client.remember(Trajectory(**APPLES))
    kafka.grow("receipts", 6)
    await eventually(has_used_them)


async def test_the_doctor_finds_that_the_log_was_deleted(workers, client, kafka, settings):
    async def is_found():
        await ensure_topics(settings)
        return "cannot be rebuilt from this log" in (await findings(settings))["log"]

    workers.stream()
    await client.remember(Trajectory(**APPLES))
    await workers.stop()
    assert (await findings(settings))["log"].startswith("ok")
    kafka.delete("trajectories")
    await eventually(is_found)


async def test_a_topic_stands_still_if_its_consumer_takes_nothing(kafka, settings):
    def has_joined():
        idler.poll(0.1)  # which may report that the topic is not there yet
        return idler.assignment()

    topics = Topics(settings.namespace)
    group = topics.stream_group(topics.documents)
    idler = Consumer({"bootstrap.servers": settings.kafka, "group.id": group})
    idler.subscribe([topics.documents])
    await eventually(has_joined)
    async with aclosing(Log(settings)) as log:
        assert await stalled_topics(log, 1) == []
        kafka.send("documents", {"text": "Bees hum."})
        kafka.send("trajectories", APPLES)  # which has no worker at all, as another check says
        assert await stalled_topics(log, 1) == [topics.documents]
    idler.close()


async def test_topics_are_made_where_the_replicas_in_sync_may_not_be_set(settings, monkeypatch):
    async def create_strictly(admin, topics, create=AIOKafkaAdminClient.create_topics):
        for configs in (topic.topic_configs for topic in topics):
            if "min.insync.replicas" in configs:
                configs["min.insync.replicas"] = "not allowed"
        return await create(admin, topics)

    monkeypatch.setattr(AIOKafkaAdminClient, "create_topics", create_strictly)
    await ensure_topics(settings)
    async with aclosing(Log(settings)) as log:
        assert (await log.configs())[log.topics.documents]["retention.bytes"] == "-1"
        assert await log.missing_topics() == []


async def test_topics_are_listed_once_they_are_made_however_late_the_broker_learns_of_them(
    settings, monkeypatch
):
    async def list_late(admin, list_topics=AIOKafkaAdminClient.list_topics):
        return [] if next(listings) < 3 else await list_topics(admin)

    listings = count()
    monkeypatch.setattr(AIOKafkaAdminClient, "list_topics", list_late)
    await ensure_topics(settings)
    async with aclosing(Log(settings)) as log:
        assert await log.missing_topics() == []


async def test_a_cluster_that_has_yet_to_make_its_first_coordinator_is_no_outage(
    client, monkeypatch
):
    async def find_late(admin, group, find=AIOKafkaAdminClient.find_coordinator):
        if next(searches) < 3:
            raise GroupCoordinatorNotAvailableError
        return await find(admin, group)

    searches = count()
    monkeypatch.setattr(AIOKafkaAdminClient, "find_coordinator", find_late)
    assert (await client.activity())["problems"].lag == 0


def test_a_token_goes_with_its_extensions(tmp_path):
    settings = Settings(
        kafka_sasl="OAUTHBEARER",
        kafka_token_file=tmp_path,
        kafka_token_extensions="logicalCluster=lkc-1, identityPoolId=pool-2",
    )
    extensions = token_provider(settings).extensions()
    assert extensions == {"logicalCluster": "lkc-1", "identityPoolId": "pool-2"}
