"""The package without its extra `local`: what it weighs, what works, and what it says."""

import json
import os
import subprocess
import sys
import tomllib
from importlib.metadata import distribution, packages_distributions

import httpx2
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from hippostream import Client, Settings, Trajectory
from hippostream.cli.demo_agent import run_agents
from hippostream.stack.local import on_free_ports
from tests.support.commands import ROOT
from tests.support.memory import APPLES, LIKE_APPLES

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
LINE_TO_RUN = "pip install 'hippostream[local]'"
OF_THE_EXTRA = {f"hippostream.models.{name}" for name in ("local", "conversion")}


def installed_with(requirements):
    """The names of all the distributions that these requirements bring."""
    found, waiting = set(), [(Requirement(each), "") for each in requirements]
    while waiting:
        needed, asked_for = waiting.pop()
        if needed.marker and not needed.marker.evaluate({"extra": asked_for}):
            continue
        for extra in ("", *needed.extras):
            if (entry := (canonicalize_name(needed.name), extra)) not in found:
                found.add(entry)
                waiting += [(Requirement(r), extra) for r in distribution(entry[0]).requires or ()]
    return {name for name, _ in found}


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    """The variables of a process that can import only what a plain install has."""
    kept = installed_with(PROJECT["dependencies"]) | {"hippostream"}
    hidden = [
        module
        for module, owners in packages_distributions().items()
        if kept.isdisjoint(map(canonicalize_name, owners)) and module not in sys.stdlib_module_names
    ]
    folder = tmp_path_factory.mktemp("plain")
    hiding = f"import sys; sys.modules.update(dict.fromkeys({hidden}))"
    (folder / "sitecustomize.py").write_text(hiding)
    return {"PYTHONPATH": os.pathsep.join([str(folder), str(ROOT)])}


def test_it_is_under_1_gb_and_has_nothing_of_the_extra():
    names = installed_with(PROJECT["dependencies"])
    assert names.isdisjoint(Requirement(r).name for r in PROJECT["optional-dependencies"]["local"])
    files = [file.locate() for name in names for file in distribution(name).files]
    compiled = (each for file in files for each in file.parent.glob(f"__pycache__/{file.stem}.*"))
    size = sum(file.stat().st_size for file in {*files, *compiled} if file.exists())
    assert 10**8 < size < 10**9


@pytest.mark.slow
def test_every_module_but_the_local_models_can_be_imported(plain):
    program = """
import importlib, pkgutil, hippostream
for module in pkgutil.walk_packages(hippostream.__path__, "hippostream."):
    try:
        module.name.endswith("__main__") or importlib.import_module(module.name)
    except ImportError:
        print(module.name)
"""
    failed = subprocess.check_output([sys.executable, "-c", program], env=os.environ | plain)
    assert set(failed.decode().split()) == OF_THE_EXTRA


async def test_up_gives_advice_and_recall_and_says_that_answers_need_an_llm(spawn, plain, tmp_path):
    own = on_free_ports(Settings(partitions=1), tmp_path)
    up = await spawn(own, "up", **plain).ready("Ready:")
    assert LINE_TO_RUN in up.stderr

    async with Client(own) as client:
        assert [len(run.calls) for run in await run_agents(client, "agents")] == [4, 4, 2]
        await client.remember(Trajectory(**APPLES))
    recalling = spawn(own, "recall", LIKE_APPLES, "--json", **plain)
    assert await recalling.status() == 0
    assert json.loads(recalling.stdout)["items"][0]["source_id"] == "apples"

    for command, status in ((["ask", LIKE_APPLES], 1), (["demo"], 1), (["doctor"], 0)):
        finished = spawn(own, *command, **plain)
        assert await finished.status() == status, finished.stderr
        assert LINE_TO_RUN in finished.stdout + finished.stderr


async def test_a_problem_outlasts_a_worker_with_no_llm_and_is_answered_from_a_server(
    spawn, plain, settings, kafka, client
):
    kafka.send("problems", {"id": "early", "problem": LIKE_APPLES})
    idle = spawn(settings.model_copy(update={"llm_url": None}), "query-worker", **plain)
    await idle.ready(LINE_TO_RUN)
    async with httpx2.AsyncClient(base_url=idle.monitor, trust_env=False) as monitor:
        assert (await monitor.get("/healthz")).status_code == 200
        assert LINE_TO_RUN in (await monitor.get("/readyz")).json()["faults"][0]

    await spawn(settings, "query-worker", **plain).ready()
    assert (await kafka.events("answers", 1))[0]["problem_id"] == "early"
    asking = spawn(settings.model_copy(update={"llm_url": None}), "ask", "And now?", **plain)
    assert await asking.status() == 0, asking.stderr
    idle.process.terminate()
    assert await idle.status() == 0


@pytest.mark.parametrize(
    "setting",
    [
        {"embedder": "some/embedder"},
        {"embedder_runtime": "sentence-transformers"},
        {"extraction": "llm", "llm_url": None},
    ],
    ids=lambda setting: next(iter(setting)),
)
async def test_a_stream_worker_stands_by_for_a_setting_that_needs_the_extra(
    spawn, plain, settings, setting
):
    worker = spawn(settings.model_copy(update=setting), "stream-worker", **plain)
    await worker.ready(LINE_TO_RUN)
    assert "takes no work" in worker.stderr
    worker.process.terminate()
    assert await worker.status() == 0
