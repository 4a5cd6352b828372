"""How a worker takes part in its consumer group."""

import logging
from collections.abc import Awaitable, Callable

from aiokafka import TopicPartition
from aiokafka.errors import KafkaError

from hippostream.broker.ledger import Ledger
from hippostream.errors import one_line

log = logging.getLogger(__name__)

COMMIT_INTERVAL = 1.0
HEARTBEAT_INTERVAL = 1.0
SESSION_TIMEOUT = 10.0  # how long a killed worker's partitions stand still
REBALANCE_TIMEOUT = 30.0
DRAIN_TIME = 10.0  # for work in flight to finish, before it is handed back


async def commit(
    ledger: Ledger, send: Callable[[dict[TopicPartition, int]], Awaitable[object]]
) -> None:
    """A commit that fails is made again by the next one, or costs a redelivery."""
    if offsets := ledger.committable():
        try:
            await send({TopicPartition(*partition): end for partition, end in offsets.items()})
        except KafkaError as error:
            log.debug("Offsets were not committed: %s", one_line(error))
        else:
            ledger.mark_committed(offsets)
