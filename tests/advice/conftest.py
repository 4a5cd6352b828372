import pytest

from hippostream.advice.advisor import Advisor
from hippostream.schemas import AdviceRequest


@pytest.fixture
def advise(memory, settings):
    """One advisor serves a whole test, as in a gateway, so what it holds must stay current."""
    advisors = {}

    async def advise(messages, changed=None, **fields):
        fresh = Advisor(memory, settings.model_copy(update=changed))
        advisor = advisors.setdefault(str(changed), fresh)
        return await advisor.advise(AdviceRequest(messages=messages, **fields))

    return advise


@pytest.fixture
def failures(memory, settings):
    async def failures(tool=None):
        return await Advisor(memory, settings).failures("default", tool, 20)

    return failures
