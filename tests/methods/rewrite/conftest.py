import pytest

from tests.methods.rewrite.world import Inns


@pytest.fixture
def inns(project):
    return Inns(project)
