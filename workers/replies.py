"""Where a problem's answer goes, and sending it there."""

from dataclasses import dataclass
from fnmatch import fnmatchcase

from hippostream.kafka.publisher import Publisher, Undeliverable
from hippostream.kafka.records import Outgoing, Record
from hippostream.kafka.results import identity_key
from hippostream.outages import retry_outages
from hippostream.schemas import Answer, Refusal, Topics, encode
from hippostream.schemas.limits import MAX_OUTPUT_RECORD_BYTES

_TOPIC_HEADER = "kafka_replyTopic"
_PARTITION_HEADER = "kafka_replyPartition"
_LONGEST_TOPIC = 249
_LARGEST_ANSWER = MAX_OUTPUT_RECORD_BYTES - 2**18  # room for the headers


@dataclass(frozen=True)
class Address:
    topic: str
    partition: int | None = None


@dataclass(frozen=True)
class Replies:
    topics: Topics
    allowed: str
    publisher: Publisher

    @property
    def default(self) -> Address:
        return Address(self.topics.answers)

    async def address(self, record: Record, reply_to: str | None) -> Address:
        """Raises a `Refusal` for an address that is not allowed or not there."""
        header = record.header_text(_TOPIC_HEADER)
        topic = (reply_to or header)[: _LONGEST_TOPIC + 1]
        if not topic:
            return self.default
        if not self._allows(topic):
            raise Refusal(
                "reply_not_allowed",
                f"answers may not go to {topic!r}: see the workers' HIPPOSTREAM_REPLY_TOPICS",
            )
        partition = _partition(record.header(_PARTITION_HEADER)) if topic == header else None
        address = Address(topic, partition)
        await retry_outages(self._require, address)
        return address

    async def send(self, record: Record, answer: Answer, address: Address) -> None:
        """Raises a `Refusal` if a reply topic has gone, or no topic would take the answer."""
        key = identity_key(answer.tenant, answer.problem_id)
        headers = record.carried_headers
        if len(value := encode(answer)) > _LARGEST_ANSWER:
            raise Refusal("too_large", f"its answer has {len(value):,} bytes, which Kafka refuses")
        reply = Outgoing(address.topic, value, key, headers, address.partition)

        async def attempt() -> None:
            if address == self.default:
                return await self.publisher.publish([reply])
            await self._require(address)
            try:
                return await self.publisher.publish([reply])
            except Undeliverable as error:
                raise Refusal("reply_unreachable", str(error)) from error

        await retry_outages(attempt)

    async def _require(self, address: Address) -> None:
        topic, partition = address.topic, address.partition
        partitions = await self.publisher.partitions(topic)
        if not partitions:
            raise Refusal("reply_unreachable", f"the reply topic {topic!r} does not exist")
        if partition is not None and partition not in partitions:
            raise Refusal("reply_unreachable", f"{topic!r} has no partition {partition}")

    def _allows(self, topic: str) -> bool:
        if topic in self.topics.all:
            return topic == self.topics.answers  # elsewhere it would be read as another event
        return any(fnmatchcase(topic, pattern.strip()) for pattern in self.allowed.split(","))


def _partition(header: bytes | None) -> int | None:
    """Spring sends four bytes. Decimal text is what other clients find natural."""
    if not header:
        return None
    if header.isdigit() and len(header) < 10:
        return int(header)
    if len(header) == 4:
        return int.from_bytes(header, signed=True)
    raise Refusal("invalid_event", f"{_PARTITION_HEADER} must be a 4-byte or a decimal integer")
