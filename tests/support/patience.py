"""Time limits that a busy machine cannot trip. As a module, it is the CLI with those limits."""

import sys

from hippostream import cli
from hippostream.cli.app import CommandContext

PATIENT = {
    "redis_patience": 60,
    "kafka_patience": 60,  # or a run is published twice
    "trace_patience": 60,
    "trim_wait": 120,
    "unpublished_patience": 120,  # or a piece of a run is published twice
    "run_silence": 3600,  # or half of a run is stored
}
# Intervals that tests would otherwise sit out.
BRISK = {"commit_interval": 0.2, "heartbeat_interval": 0.5, "chore_interval": 0.5}

if __name__ == "__main__":
    read_settings = CommandContext.read_settings
    CommandContext.read_settings = lambda context: read_settings(context).with_timings(**PATIENT)
    sys.exit(cli.main())
