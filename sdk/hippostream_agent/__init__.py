"""Advice for an agent from a hippostream gateway, and a record of its runs."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["Advice", "Hippostream", "NotForgotten", "labelled"]

if TYPE_CHECKING:
    from hippostream_agent.client import Advice, Hippostream, NotForgotten
    from hippostream_agent.run import labelled
else:

    def __getattr__(name: str) -> object:
        """Imports on first use, since the hook starts for each tool call and needs no httpx."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(
            import_module(f"{__name__}.{'run' if name == 'labelled' else 'client'}"), name
        )
