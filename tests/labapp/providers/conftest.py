from contextlib import closing

import pytest

from tests.support.project import Project
from tests.support.stand_in import StandIn
from tests.support.world import scripted_model, tickets


@pytest.fixture
def small(project):
    """A comparison of 24 calls."""
    project.cases("heldout", tickets("heldout", 12))
    return project


@pytest.fixture
def checked(database, tmp_path):
    """As `small`, on the stand-in that checks requests and replies against the SDKs' types."""
    with closing(StandIn(scripted_model)) as stand_in:
        project = Project(tmp_path, stand_in)
        project.cases("heldout", tickets("heldout", 12))
        yield project
    assert stand_in.faults == []
