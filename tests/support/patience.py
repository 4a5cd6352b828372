"""A gateway whose short time limits a busy machine cannot trip. As a module, it is the CLI."""

import sys

import pytest

from hippostream import cli

LIMITS = {
    "gateway.server._PATIENCE_WITH_REDIS": 60,
    "gateway.key_requirement._PATIENCE": 60,
    "gateway.traced_runs._PATIENCE": 60,
    "proxy.recorder._PUBLISHING_TIME": 60,  # or a run is published twice
    "proxy.recorder._SILENCE": 3600,  # or half of a run is published
}


def make_patient(monkeypatch):
    for name, seconds in LIMITS.items():
        monkeypatch.setattr(f"hippostream.{name}", seconds)


if __name__ == "__main__":
    make_patient(pytest.MonkeyPatch())
    sys.exit(cli.main())
