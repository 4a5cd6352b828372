import re

_SILENCE = re.compile(r"(Redis|Kafka) at \S+ has not answered for")


def outages_in(log):
    """Those that were waited out, but for the silences that a busy machine causes by itself."""
    waits = (line for line in log.splitlines() if "Waiting for it" in line)
    return [line for line in waits if not _SILENCE.search(line)]
