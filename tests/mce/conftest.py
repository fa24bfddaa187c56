import pytest

from tests.mce import scripted
from tests.sandbox.support import needs_sandbox


@pytest.fixture
def roles(project):
    """The script of each role, which a test may replace."""
    needs_sandbox()
    target = scripted.copies_the_nearest_example
    scripts = {"meta": scripted.meta, "base": scripted.base, "target": target}
    project.provider.script = lambda seen: scripts[scripted.role_of(seen)](seen)
    return scripts
