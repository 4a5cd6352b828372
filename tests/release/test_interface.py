"""The first promise to users: what a release has offered keeps working."""

import json
from pathlib import Path

import pytest

from tests.release.interface import PARTS

RELEASES = sorted((Path(__file__).parent / "interfaces").glob("*.json"))
# What a later release changed on purpose. The changelog says what a user has to do.
CHANGED = {
    ("0.2.0", "mcp_tools"): {"recall takes min_relevance, by default 0"},
    ("0.2.0", "client_methods"): {"source gives calls"},
    ("0.2.0", "settings"): {"Settings.advice_min_runs is by default 1"},
}


@pytest.mark.parametrize("part", PARTS)
@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.stem)
def test_all_that_a_release_offered_is_still_offered(release, part):
    gone = set(json.loads(release.read_text())[part]) - set(PARTS[part]())
    assert sorted(gone) == sorted(CHANGED.get((release.stem, part), ()))
