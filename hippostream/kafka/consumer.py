"""Our consumer: its time limits in a group, and a fetcher that reads any header's name.

Kafka takes a record with a header's name that is not UTF-8, and aiokafka raises on it inside its
fetcher. Nobody could then refuse the record, or read past it. Its batch is read again here, with
U+FFFD for the bytes at fault.
"""

from collections.abc import Iterable, Iterator
from types import FunctionType, MethodType
from typing import Any

from aiokafka import AIOKafkaConsumer
from aiokafka.consumer import fetcher
from aiokafka.record.default_records import _DefaultRecordBatchPy
from aiokafka.record.memory_records import MemoryRecords

SESSION_TIMEOUT = 10.0  # how long a killed worker's partitions stand still
REBALANCE_TIMEOUT = 30.0

_LENGTH = slice(8, 12)  # of a batch's bytes, those that say how many follow


class _LenientBytes(bytearray):
    def __getitem__(self, index: Any) -> Any:
        part = super().__getitem__(index)
        return _LenientBytes(part) if isinstance(index, slice) else part

    def decode(self, encoding: str = "utf-8", errors: str = "replace") -> str:
        return super().decode(encoding, errors)


class _FetchedBatch:
    def __init__(self, parsed: Any, raw: memoryview) -> None:
        self._parsed, self._raw = parsed, raw

    def __getattr__(self, name: str) -> Any:
        return getattr(self._parsed, name)

    def __next__(self) -> Any:
        return next(self._parsed)

    def __iter__(self) -> Iterator[Any]:
        try:
            yield from self._parsed
        except UnicodeDecodeError:
            again: Any = iter(_DefaultRecordBatchPy(self._raw))  # which has unpacked it
            again._buffer = _LenientBytes(again._buffer)
            yield from again  # the fetcher skips the records that it has had


class _Batches:
    def __init__(self, fetched: bytes) -> None:
        self._parsed, self._rest = MemoryRecords(fetched), memoryview(fetched)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._parsed, name)

    def next_batch(self) -> _FetchedBatch:
        size = _LENGTH.stop + int.from_bytes(self._rest[_LENGTH])
        raw, self._rest = self._rest[:size], self._rest[size:]
        return _FetchedBatch(self._parsed.next_batch(), raw)


# aiokafka's own code, with one name in it bound anew. So our host's consumers stay as they are.
_process_fetch = FunctionType(
    fetcher.Fetcher._proc_fetch_request.__code__, vars(fetcher) | {"MemoryRecords": _Batches}
)


class Consumer(AIOKafkaConsumer):  # type: ignore[misc]
    def __setattr__(self, name: str, value: Any) -> None:
        if isinstance(value, fetcher.Fetcher):  # which `start` makes, and sets going at once
            value._proc_fetch_request = MethodType(_process_fetch, value)
            value._fetcher_timeout = self._fetch_max_wait_ms / 1000  # or it looks every 0.2 s
        super().__setattr__(name, value)

    async def find_leaders(self, topics: Iterable[str]) -> None:
        """Asked for offsets, aiokafka would find one topic at a time, and sleep after each."""
        await self._client.set_topics(list(topics))
