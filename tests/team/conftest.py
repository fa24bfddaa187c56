from tests.support.elsewhere import elsewhere  # noqa: F401
