"""Keeps events on disk until a gateway has taken them, for any number of processes."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from hippostream_agent.gateway import Gateway, Refused, append_privately, digest

MOST_EVENTS, MOST_BYTES = 10_000, 200_000_000
LIFETIME = 7 * 24 * 3600

_LEASE = 60  # seconds past its deadline, after which a sender is taken for dead


class Outbox:
    """An event is a file named `time-topic-subject-nonce.lease`.

    A process that sends one first renames it with the time until which it is that process's own.
    Only one such renaming succeeds, and nothing stays locked if the process is killed.
    """

    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway

    def keep(self, topic: str, body: bytes, data_subject: str | None, made_at: float) -> None:
        """Dates the event, so that it replaces no later version and undoes no later retraction."""
        sizes = [status.st_size for _, status in self._files()]
        if len(sizes) >= MOST_EVENTS or sum(sizes) + len(body) > MOST_BYTES:
            raise OSError(f"{self._folder} is full of events that were not sent")
        name = f"{made_at * 1e6:.0f}-{topic}-{digest(data_subject or '')}-{os.urandom(4).hex()}"
        unfinished = self._folder / f"{name}.{made_at + 2 * LIFETIME:.0f}"
        append_privately(unfinished, b'%b,"updated_at":%d}' % (body[:-1], made_at * 1000))
        unfinished.rename(unfinished.with_suffix(".0"))

    def claims(self) -> Iterator[Path]:
        """Yields the events that no other process is sending, oldest first, for `sending`."""
        for file in sorted(file for file, _ in self._files()):
            if int(file.suffix[1:]) < (now := time.time()):
                lease = now + self._gateway.publishing_deadline + _LEASE
                with suppress(FileNotFoundError):
                    yield file.rename(file.with_suffix(f".{lease:.0f}"))

    def forget(self, data_subject: str) -> None:
        for file in self._folder.glob(f"*-{digest(data_subject)}-*"):
            file.unlink(missing_ok=True)

    @property
    def _folder(self) -> Path:
        return self._gateway.folder("unsent")

    def _files(self) -> Iterator[tuple[Path, os.stat_result]]:
        for file in self._folder.glob("[0-9]*-*.[0-9]*"):
            with suppress(FileNotFoundError):
                if (status := file.stat()).st_mtime < time.time() - LIFETIME:
                    file.unlink()
                else:
                    yield file, status


@contextmanager
def sending(claim: Path) -> Iterator[tuple[str, bytes]]:
    """Yields an event's topic and body. If the block fails, an event that may yet go is kept."""
    try:
        yield claim.name.split("-")[1], claim.read_bytes()
    except BaseException as error:
        if is_worth_keeping(error):
            with suppress(FileNotFoundError):
                claim.rename(claim.with_suffix(".0"))
        raise
    finally:
        claim.unlink(missing_ok=True)


def is_worth_keeping(error: BaseException) -> bool:
    return not (isinstance(error, Refused) and error.is_final)
