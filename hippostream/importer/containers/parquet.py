"""The rows of Parquet. A row's number stands in for its line."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import IO, Any

from hippostream.errors import Refusal, one_line
from hippostream.importer.rows import FileRow

_BATCH_SIZE = 256


def parquet_rows(file: IO[bytes]) -> Iterator[FileRow]:
    import pyarrow.parquet

    try:
        table = pyarrow.parquet.ParquetFile(file, buffer_size=2**20, pre_buffer=False)
        batches = table.iter_batches(_BATCH_SIZE, use_threads=False)
        rows = (row for batch in batches for row in batch.to_pylist(maps_as_pydicts="lossy"))
        for number, row in enumerate(rows, start=1):
            yield FileRow(number, _as_json(row))
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        raise Refusal("damaged", f"the Parquet is cut off or damaged ({one_line(error)})") from None


def _as_json(value: Any) -> Any:
    match value:
        case dict():  # a struct has every field of every row
            return {str(name): _as_json(each) for name, each in value.items() if each is not None}
        case list():
            return list(map(_as_json, value))
        case float():  # pandas makes floats of integers in a column with gaps
            return None if value != value else int(value) if value.is_integer() else value
        case datetime():
            return (value if value.tzinfo else value.replace(tzinfo=UTC)).isoformat()
        case bytes():
            try:
                return value.decode()
            except UnicodeDecodeError:
                return "[binary]"
    return value if isinstance(value, str | int | None) else str(value)
