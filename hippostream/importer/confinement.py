"""Runs a reader in another process, with a cap on its memory and its time.

A small PDF or zip archive can stand for any amount of work, and the libraries that read them take
no limits. The operating system does.
"""

import math
import os
import pickle
import resource
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, NamedTuple, Self, TypeVar

from hippostream.errors import Refusal, one_line

T = TypeVar("T")

LEAST_MEBIBYTES = 512
ZIP_WEIGHT = 6
"""A zip archive is allowed as much as another file of so many times its size."""

_MOST_MEBIBYTES = 4096
_DEEPEST_CALLS = 5000
# Left alone, these libraries reserve address space for each core, which counts against the cap.
_FRUGAL = {
    "OPENBLAS_NUM_THREADS": "1",
    "ARROW_DEFAULT_MEMORY_POOL": "system",
    "MALLOC_ARENA_MAX": "1",
}


class Allowance(NamedTuple):
    seconds: int
    """Of the processor, so that a busy machine refuses nothing more than an idle one."""
    mebibytes: int

    @classmethod
    def of(cls, size: int) -> Self:
        """For a file of so many bytes."""
        megabytes = size / 1e6
        memory = min(LEAST_MEBIBYTES + int(128 * megabytes), _MOST_MEBIBYTES)
        return cls(10 + int(30 * megabytes), memory)

    def out_of_time(self) -> Refusal:
        return Refusal("too_large", f"reading it takes over the limit of {self.seconds:,} s")

    def out_of_memory(self) -> Refusal:
        limit = f"the limit of {self.mebibytes:,} MiB of memory"
        return Refusal("too_large", f"reading it takes over {limit}, or it is damaged")


class Confinement:
    """Does one job at a time. Its process is kept for the next, unless the job was too large."""

    is_inside = False

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None

    def run(self, job: Callable[[], Iterator[T]], allowance: Allowance) -> Iterator[T]:
        """Gives what the job gives. However it fails, that is a `Refusal`."""
        if Confinement.is_inside:
            yield from job()
            return
        if not self._process or self._process.poll() is not None:
            self._process = _start()
        process = self._process
        assert process.stdin
        assert process.stdout
        try:
            _send(process.stdin, (job, allowance))
            while not isinstance(given := pickle.load(process.stdout), Refusal | None):
                yield given
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            is_late = process.wait() == -signal.SIGXCPU
            raise (allowance.out_of_time() if is_late else allowance.out_of_memory()) from None
        except BaseException:
            self.stop()
            raise
        if given:
            if given.error.code == "too_large":
                self.stop()
            raise given

    def stop(self) -> None:
        """Another thread may call it, to end a job."""
        process, self._process = self._process, None
        if process:
            process.kill()
            process.wait()


def _start() -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | _FRUGAL | {"PYTHONPATH": os.pathsep.join(sys.path)},
    )


def serve() -> None:
    """The confined process. It ends when its input does."""
    Confinement.is_inside = True
    results, sys.stdout = sys.stdout.buffer, sys.stderr
    sys.setrecursionlimit(_DEEPEST_CALLS)
    os.nice(10)
    _limit(resource.RLIMIT_CORE, 0)
    while True:
        job, allowance = pickle.load(sys.stdin.buffer)
        _allow(allowance)
        try:
            for each in job():
                _send(results, each)
        except Exception as error:  # noqa: BLE001 - a damaged file can make a library raise anything
            error.__traceback__ = None  # it holds the job's memory
            _send(results, _refusal_for(error, allowance))
        else:
            _send(results, None)


def _refusal_for(error: Exception, allowance: Allowance) -> Refusal:
    match error:
        case Refusal():
            return error
        case MemoryError():
            return allowance.out_of_memory()
        case RecursionError():
            return Refusal("too_deep", "it is nested too deeply to be read")
    return Refusal("damaged", f"it is cut off or damaged ({one_line(error)})")


def _allow(allowance: Allowance) -> None:
    """On top of what the process has used by now."""
    used = os.times()
    _limit(resource.RLIMIT_CPU, math.ceil(used.user + used.system) + allowance.seconds)
    with suppress(FileNotFoundError):  # only Linux has this file, and only it enforces the limit
        pages = int(Path("/proc/self/statm").read_text().split()[0])
        _limit(resource.RLIMIT_AS, pages * resource.getpagesize() + allowance.mebibytes * 2**20)


def _limit(kind: int, wanted: int) -> None:
    _, most = resource.getrlimit(kind)
    allowed = wanted if most == resource.RLIM_INFINITY else min(wanted, most)
    resource.setrlimit(kind, (allowed, most))


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Refusal):
            return Refusal, (value.error.code, str(value))
        return NotImplemented


def _send(pipe: IO[bytes], value: object) -> None:
    _Pickler(pipe).dump(value)
    pipe.flush()
