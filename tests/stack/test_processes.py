import sys
from contextlib import AsyncExitStack

import pytest

from hippostream import Settings
from hippostream.stack import processes
from hippostream.stack.local import LocalStack

SLOW_TO_STOP = """#!/bin/sh
trap 'sleep 0.5; touch "$0.drained"; exit' TERM
echo "It is ready: now"
while :; do sleep 0.05; done
"""


@pytest.mark.parametrize("name", ["gateway", "stream-worker"])
async def test_only_the_gateway_is_given_time_to_drain(name, tmp_path, monkeypatch):
    (script := tmp_path / "python").write_text(SLOW_TO_STOP)
    script.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(script))
    monkeypatch.setattr(processes, "_STOPPING_TIME", 0)
    async with AsyncExitStack() as exits:
        await LocalStack(Settings(), exits).start_workers([name])
    assert (tmp_path / "python.drained").exists() == (name == "gateway")
