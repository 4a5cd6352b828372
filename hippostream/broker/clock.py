"""The times of a client's records."""

from hippostream.schemas.fields import now_ms


class Clock:
    """Of two versions in one millisecond a hash would pick the winner, so each gets its own."""

    def __init__(self) -> None:
        self._now = 0
        self._latest: dict[bytes, int] = {}

    def time_for(self, key: bytes | None) -> int:
        if (now := now_ms()) != self._now:
            self._now, self._latest = now, {k: t for k, t in self._latest.items() if t >= now}
        if key is None:
            return now
        self._latest[key] = self._latest.get(key, now - 1) + 1
        return self._latest[key]
