from contextlib import closing

import pytest

from tests.support.any_api import AnyApi


@pytest.fixture
def provider():
    with closing(AnyApi()) as server:
        yield server
