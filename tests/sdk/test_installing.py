import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.support.commands import ROOT
from tests.support.programs import program
from tests.support.samples.agents import LIKE_TASK

UV = [sys.executable, "-m", "uv"]
ASKING = f"""
from hippostream_agent import Hippostream
print(Hippostream().advise([{{"role": "user", "content": {LIKE_TASK!r}}}]).text)
"""


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def as_wheel(project):
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", project, project / "sdk")
    return next(project.glob("*.whl"))


def as_git_url(project):
    git = program("git"), "-C", project, "-c", "user.name=test", "-c", "user.email=test@localhost"
    for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--message", "Add"]):
        run(*git, *arguments)
    return f"git+file://{project}#subdirectory=sdk"


@pytest.mark.parametrize("offered", [as_wheel, as_git_url])
async def test_it_installs_in_under_10_mb_and_advises(offered, tenant, tmp_path):
    project, empty = tmp_path / "project", tmp_path / "empty"
    ignored = shutil.ignore_patterns("__pycache__", "*.egg-info", "build")
    shutil.copytree(ROOT / "sdk", project / "sdk", ignore=ignored)
    run(*UV, "venv", "--python", sys.executable, empty)
    run(*UV, "pip", "install", "--compile-bytecode", "--python", empty, offered(project))
    assert sum(path.stat().st_size for path in (empty / "lib").rglob("*")) < 10_000_000

    await tenant.learn()
    own = {"PYTHONPATH": "", "HOME": str(empty)}  # a home has the empty scope
    options = {"env": os.environ | tenant.environment | own, "cwd": empty}
    assert "moorings" in run(empty / "bin" / "python", "-c", ASKING, **options)
    event = {"session_id": "s", "hook_event_name": "UserPromptSubmit", "prompt": LIKE_TASK}
    assert "moorings" in run(empty / "bin" / "hippostream-hook", input=json.dumps(event), **options)
