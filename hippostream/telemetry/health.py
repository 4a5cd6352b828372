"""Whether a process is alive, and whether it can do its work."""

import asyncio
import time
from typing import NoReturn

_LONGEST_STALL = 60


class Health:
    """Each check returns what is wrong. They are called from another thread."""

    def __init__(self) -> None:
        self.url = ""
        self.waits: dict[object, str] = {}
        self._phase: str | None = "It is starting."
        self._last_beat: float | None = None

    async def serve(self) -> NoReturn:
        """Runs for as long as the process takes work."""
        self._phase = None
        try:
            while True:
                self._last_beat = time.monotonic()
                await asyncio.sleep(1)
        finally:
            self._phase, self._last_beat = "It is stopping.", None

    async def stand_by(self, cause: str) -> NoReturn:
        """Runs in place of `serve`, in a process that is alive and cannot work."""
        self._phase = cause
        await asyncio.Future[NoReturn]()

    def liveness(self) -> list[str]:
        """Only what a restart would mend. An outage is not."""
        stall = time.monotonic() - (self._last_beat or time.monotonic())
        return [f"It has been stuck for {stall:.0f} s."] if stall > _LONGEST_STALL else []

    def readiness(self) -> list[str]:
        phase = [self._phase] if self._phase else []
        return phase + self.liveness() + sorted(set(self.waits.copy().values()))
