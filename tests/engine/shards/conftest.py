import pytest

from local_shards import shards_here


@pytest.fixture
def here():
    with shards_here() as started:
        yield started
