import pytest

from tests.lessons.fleet import Fleet


@pytest.fixture
def fleet():
    return Fleet()
