import os
from pathlib import Path


def with_home(written: str) -> Path:
    """`Path.expanduser` raises on `~nobody`. Left as it is, that is a path which does not exist."""
    return Path(os.path.expanduser(written))  # noqa: PTH111
