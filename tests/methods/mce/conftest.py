import pytest

from tests.labapp.sandbox.support import needs_sandbox
from tests.methods.mce import scripted


@pytest.fixture
def roles(project):
    """The script of each role, which a test may replace."""
    needs_sandbox()
    target = scripted.copies_the_nearest_example
    scripts = {"meta": scripted.meta, "base": scripted.base, "target": target}
    project.provider.script = lambda seen: scripts[scripted.role_of(seen)](seen)
    return scripts
