"""Log lines as text or as JSON, each with the event that it is about."""

import json
import logging
import os
from contextvars import ContextVar
from datetime import UTC, datetime

EVENT_LOG = "hippostream.events"
"""Has a line for every event."""

about: ContextVar[dict[str, object] | None] = ContextVar("about", default=None)
"""The event that this task works on. A line may name another, as `extra={"about": …}`."""


class _Text(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        fields = (f"{k}={json.dumps(v, ensure_ascii=False)}" for k, v in _about(record).items())
        return " ".join([super().formatMessage(record), *fields])


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            **_about(record),
        }
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return json.dumps(line)


def configure_logging(*, as_json: bool, verbose: bool) -> None:
    """The libraries log every failed connection at length, and we say the same in one line."""
    text = "%(asctime)s %(name)s: %(message)s" if verbose else "%(asctime)s %(message)s"
    handler = logging.StreamHandler()
    handler.setFormatter(_Json() if as_json else _Text(text, "%H:%M:%S"))
    logging.basicConfig(handlers=[handler], level=logging.INFO if verbose else logging.ERROR)
    logging.getLogger("hippostream").setLevel(logging.DEBUG if verbose else logging.INFO)
    logging.getLogger(EVENT_LOG).setLevel(logging.INFO if as_json or verbose else logging.WARNING)
    for name in ("httpx", "httpx2"):  # they would log a URL with its password
        logging.getLogger(name).setLevel(logging.ERROR)
    if not verbose:
        logging.getLogger("aiokafka").setLevel(logging.CRITICAL)
        os.environ.setdefault("HF_HUB_VERBOSITY", "error")


def _about(record: logging.LogRecord) -> dict[str, object]:
    fields = getattr(record, "about", None) or about.get() or {}
    return {name: value for name, value in fields.items() if value is not None}
