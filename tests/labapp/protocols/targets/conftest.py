import pytest

from tests.labapp.protocols.targets.scripts import by_model


@pytest.fixture
def shop(project):
    """Today's model costs $1 and $2. Three others are registered beside it."""
    project.provider.script = by_model
    for name, price in {"dear": 5, "able": 0.2, "tiny": 0.05}.items():
        project.model(name, input_price=price, output_price=2 * price)
    return project
