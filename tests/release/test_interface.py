"""The first promise to users: what a release has offered keeps working."""

import json
from pathlib import Path

import pytest

from tests.release.interface import PARTS

RELEASES = sorted((Path(__file__).parent / "interfaces").glob("*.json"))
# Changed on purpose. The changelog says what a user has to do.
CHANGED = {
    "mcp_tools": {"recall takes min_relevance, by default 0"},
    "client_methods": {"source gives calls"},
    "settings": {"Settings.advice_min_runs is by default 1"},
}


@pytest.mark.parametrize("part", PARTS)
@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.stem)
def test_all_that_a_release_offered_is_still_offered(release, part):
    released = set(json.loads(release.read_text())[part]) - CHANGED.get(part, set())
    assert sorted(released - set(PARTS[part]())) == []
