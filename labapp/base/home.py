"""ASSAY_HOME: the folder that holds an installation's state."""

import os
import secrets
import sys
from pathlib import Path

from filelock import FileLock
from platformdirs import user_data_path

from labapp.base.files import write_atomically


def open_home() -> Path:
    home = Path(os.environ.get("ASSAY_HOME") or user_data_path("assay")).expanduser().resolve()
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        print(f"ASSAY_HOME cannot be {home}: {error.strerror}.", file=sys.stderr)
        raise SystemExit(2) from None
    return home


def secret_key(home: Path) -> str:
    path = home / "secret-key"
    with FileLock(home / "secret-key.lock"):
        if not path.exists():
            write_atomically(path, secrets.token_urlsafe(48).encode(), 0o600)
    return path.read_text()
