import pytest

from labapp.extensions.research.models import LiteratureService
from tests.methods.research.library import Library
from tests.methods.research.scripts import Campaigns


@pytest.fixture
def library(database):
    """Both literature services, moved to a mock on loopback."""
    mock = Library()
    for name in ("openalex", "crossref"):
        LiteratureService.objects.update_or_create(
            name=name, defaults={"base_url": f"{mock.url}/{name}"}
        )
    yield mock
    mock.close()


@pytest.fixture
def campaigns(project, library):
    return Campaigns(project)
