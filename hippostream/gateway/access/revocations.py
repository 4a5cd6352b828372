"""Keeps revoked keys revoked. Redis may lose a revocation in a failover, and Kafka does not."""

from contextlib import aclosing

from hippostream.bookkeeping.api_keys import ApiKeyStore
from hippostream.gateway.access.key_requirement import KeyRequirement
from hippostream.kafka.log import Log
from hippostream.kafka.records import Record
from hippostream.kafka.topics import note_revocation
from hippostream.outages import answering_within
from hippostream.settings import Settings


class Revocations:
    def __init__(
        self, keys: ApiKeyStore, requirement: KeyRequirement, log: Log, settings: Settings
    ) -> None:
        self._keys, self._requirement, self._log, self._settings = keys, requirement, log, settings
        self._topic = log.topics.revoked_keys

    async def read(self) -> None:
        """Learns of the revocations so far, as a gateway must before it serves."""
        async with answering_within(self._settings.timings.kafka_patience, "Kafka"):
            if await self._has_topic():
                for partition, extent in (await self._log.extents([self._topic])).items():
                    async for records, _ in self._log.read(partition, extent):
                        self._note(records)

    async def follow(self) -> None:
        """Learns of each revocation as it is made. It returns only if there is no topic yet."""
        if await self._has_topic():
            async with aclosing(self._log.follow(self._topic)) as batches:
                async for records in batches:
                    self._note(records)

    async def reconcile(self) -> None:
        """Gives Redis and Kafka each the revocations that only the other has."""
        logged = self._keys.revoked_in_the_log
        for key in await self._keys.all():
            if key.id in logged and not key.revoked:
                await self._keys.revoke(key.id)
            elif key.revoked and key.id not in logged and await self._has_topic():
                await note_revocation(self._settings, key.id)
                logged.add(key.id)

    async def _has_topic(self) -> bool:
        return self._requirement.is_known_to_hold and await self._log.has_topic(self._topic)

    def _note(self, records: list[Record]) -> None:
        ids = ((record.value or b"").decode(errors="replace") for record in records)
        self._keys.revoked_in_the_log.update(ids)
