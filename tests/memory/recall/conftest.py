import pytest

from hippostream.runs.run import Run
from hippostream.schemas.inputs import RecallOptions
from tests.support.memory import arrival


@pytest.fixture
def remember(indexer):
    return lambda *sources, **changes: indexer.index([arrival(s, **changes) for s in sources])


@pytest.fixture
def items(recall):
    """For a text, or for the messages of a run so far."""

    async def items(query, **options):
        query = query if isinstance(query, str) else Run.read(query)
        return await recall.items(query, RecallOptions(**options))

    return items


@pytest.fixture
def sources(items):
    async def sources(query, **options):
        return [item.source_id for item in await items(query, **options)]

    return sources
