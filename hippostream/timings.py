"""How long the processes wait, and how often they look. Only tests change these."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Timings:
    """Every value is in seconds. They reach the code as `Settings.timings`."""

    # A service that is silent for this long has an outage.
    redis_patience: float = 4  # a caller of the gateway is waiting
    kafka_patience: float = 10
    trace_patience: float = 8  # exporters of traces give up after 10 s
    log_read_patience: float = 30
    run_lookup_patience: float = 1  # a run is then published without what Redis noted of it

    # A worker that makes no progress for this long is not ready.
    unread_patience: float = 30  # longer than a rebalance
    work_patience: float = 300  # longer than the largest document takes

    # A process repeats its chores, and less often once it has been idle for a while.
    chore_interval: float = 2
    watch_interval: float = 3
    distilling_interval: float = 60
    idle_after: float = 60
    idle_interval: float = 30

    commit_interval: float = 1
    heartbeat_interval: float = 2.5  # also how long a worker may take to notice a rebalance
    metadata_age: float = 8  # how long added partitions may go unnoticed
    fetch_wait: float = 1.5  # as in faust. A record ends the wait at once

    drain: float = 10  # for work in flight to finish, before it is handed back
    acknowledged_wait: float = 2  # for Kafka to tell a reader what the memory must hold
    trim_wait: float = 15  # for consumers to commit what a trim is to delete
    piece_lease: float = 10  # after which another process takes over a piece of a rebuild
    unpublished_patience: float = 10  # after which a stream worker publishes for a gateway
    run_silence: float = 10  # after which a short run is taken to have broken off, and is stored
