"""The hash of what is installed on the host."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from labapp.extensions.repository.hooks import fingerprint
from methods.core.canonical import digest
from methods.core.errors import AssayError


def installed_hash(paths: Sequence[Path]) -> str:
    """Of these files and folders, wherever they are."""
    return digest([_file_hash(path) if path.is_file() else fingerprint(path) for path in paths])


def _file_hash(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise AssayError(f"Cannot read {path}: {error.strerror}.") from None
