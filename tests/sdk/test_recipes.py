"""The recipes of the manual, as they stand there but for the gateway's port."""

import asyncio
import re
import sqlite3
from contextlib import closing

import pytest

from hippostream_agent.gateway import DEFAULT_URL
from tests.sdk.conftest import Tenant
from tests.support.commands import ROOT
from tests.support.servers.upstream import DONE

PAGE = (ROOT / "docs" / "using" / "frameworks.md").read_text()
[(_, SHARED), *RECIPES] = re.findall(r"(?m)^#+ (.+)\n(?:(?!#).*\n)*?```python\n([^`]*)```", PAGE)


@pytest.mark.parametrize("title", dict(RECIPES))
async def test_a_recipe_is_advised_and_recorded(
    title, stack, upstream, monkeypatch, tmp_path, capsys
):
    tenant = Tenant(f"http://{stack.gateway}", "default")
    await tenant.learn()
    before = await tenant.holds(1)
    provider = {"OPENAI_BASE_URL": upstream.url, "OPENAI_API_KEY": "k"}
    for name, value in (tenant.environment | provider).items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(tmp_path)
    with closing(sqlite3.connect("harbours.db")) as database, database:
        database.execute("CREATE TABLE moorings (harbour)")
        database.executemany("INSERT INTO moorings VALUES (?)", [["Hull"]] * 12)

    program = SHARED + dict(RECIPES)[title].replace(DEFAULT_URL, tenant.url)
    await asyncio.to_thread(exec, program, {})
    assert capsys.readouterr().out == f"{DONE}\n"
    assert len(upstream.requests) == 2  # unadvised, the model needs three
    assert await tenant.holds(before + 1) == before + 1


def test_no_recipe_is_passed_over():
    assert len(RECIPES) + 1 == PAGE.count("```python")
