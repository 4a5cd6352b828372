"""What can go wrong, by who can mend it.

Refusal             the event is at fault: it gets a rejected receipt and a dead letter
HippostreamError    the person at the keyboard can mend it: the message is one line that says how
├── MissingExtra    a model needs the extra `local`, which is not installed
└── Outage          a service is away: workers wait it out, and never blame the event
    └── Unexplained     an error reply that may as well be a bug: it is tried only a few times
"""

from hippostream.schemas import Refusal

__all__ = ["HippostreamError", "MissingExtra", "Outage", "Refusal", "Unexplained", "one_line"]


class HippostreamError(Exception):
    pass


class MissingExtra(HippostreamError):
    """No restart mends it, so a worker stays up and takes no work."""


class Outage(HippostreamError):
    def __init__(self, message: str, retry_after: float = 0, *, public: str | None = None) -> None:
        """`public` is what the gateway's callers are told. It names no address."""
        super().__init__(message)
        self.retry_after = retry_after
        self.public = public


class Unexplained(Outage):
    """It may pass, as when a generation is deleted under a script. If it stays, it is a bug."""


def one_line(error: object, limit: int = 300) -> str:
    """Another library's error, fit to be quoted in ours."""
    return " ".join(str(error).split())[:limit].rstrip(".") or type(error).__name__
