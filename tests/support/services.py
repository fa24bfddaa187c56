import os
import shutil

import pytest

UV = os.environ.get("UV") or shutil.which("uv")


def needs(present, reason):
    """Skip on a user's machine, and fail in CI, where every service must be there."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
