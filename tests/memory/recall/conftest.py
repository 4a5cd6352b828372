import pytest

from hippostream.schemas.inputs import RecallOptions
from tests.support.memory import arrival
from tests.support.samples.runs import rendered


@pytest.fixture
def remember(indexer):
    return lambda *sources, **changes: indexer.index([arrival(s, **changes) for s in sources])


@pytest.fixture
def items(recall):
    """For a text, or for the messages of a run so far."""

    async def items(query, **options):
        query = query if isinstance(query, str) else rendered(query)
        return await recall.items(query, RecallOptions(**options))

    return items


@pytest.fixture
def sources(items):
    async def sources(query, **options):
        return [item.source_id for item in await items(query, **options)]

    return sources
