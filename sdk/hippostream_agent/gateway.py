"""Where a gateway is and how long to wait for it, for the client and the hook alike."""

import hashlib
import os
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urlsplit

DEFAULT_URL = "http://127.0.0.1:19080"
DEFAULT_DEADLINE = 1.0

MISSES_BEFORE_A_REST, REST = 3, 30
"""A gateway that hangs must not cost every step of every run the whole deadline."""

_PUBLISHING_DEADLINES = 3  # late advice is of no use, while a late record still is
_FAULTS_OF_THE_BODY = (400, 413, 422)


class Gateway:
    def __init__(
        self,
        url: str | None = None,
        key: str | None = None,
        tenant: str | None = None,
        deadline: float | None = None,
    ) -> None:
        self._url = (url or setting("URL") or DEFAULT_URL).rstrip("/")
        self._key, self._tenant = (key or setting("KEY")).strip(), tenant or setting("TENANT")
        self.headers = {"Content-Type": "application/json"}
        self.headers |= {"Authorization": f"Bearer {self._key}"} if self._key else {}
        self.deadline = deadline or float(setting("DEADLINE_S") or DEFAULT_DEADLINE)
        self.publishing_deadline = _PUBLISHING_DEADLINES * self.deadline

    def url_of(self, route: str, **query: object) -> str:
        query |= {"tenant": self._tenant} if self._tenant else {}
        return f"{self._url}/v1/{route}?{urlencode(query)}".removesuffix("?")

    @property
    def is_local(self) -> bool:
        return urlsplit(self._url).hostname in ("127.0.0.1", "::1", "localhost")

    def folder(self, name: str) -> Path:
        """Returns a folder for what waits on disk, which no other address, key or tenant has."""
        state = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state")
        return state / "hippostream" / f"{name}-{digest(self._url, self._key, self._tenant)}"


class Refused(Exception):
    def __init__(self, status: int, text: str) -> None:
        super().__init__(f"the gateway answered {status}: {text[:500]}")
        self.is_final = status in _FAULTS_OF_THE_BODY
        """Whether the same body would always be refused."""


class Late(TimeoutError):
    def __init__(self, deadline: float) -> None:
        super().__init__(f"the gateway did not answer within {deadline:g} s")


def check_taken(reply: Any) -> None:
    """Raises unless the reply to a published event has its id."""
    if not reply.get("ids"):
        raise Refused(200, str(reply))


def setting(name: str) -> str:
    return os.environ.get(f"HIPPOSTREAM_{name}", "")


def digest(*texts: str) -> str:
    return hashlib.sha256("\0".join(texts).encode(errors="replace")).hexdigest()[:24]


def append_privately(file: Path, data: bytes) -> None:
    """Appends in one write, so that what several processes append is not mixed."""
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with open(file, "ab", 0, opener=lambda path, flags: os.open(path, flags, 0o600)) as opened:
        if opened.write(data) < len(data):
            raise OSError(f"there is no room for {file}")
