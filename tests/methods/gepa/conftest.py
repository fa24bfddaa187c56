from importlib.util import find_spec

import pytest

from tests.methods.gepa.scripts import with_gepa
from tests.support.services import needs
from tests.support.world import scripted_model


@pytest.fixture
def provider(provider):
    needs(find_spec("gepa"), "the gepa package is not installed")
    provider.script = with_gepa(scripted_model)
    return provider
