"""The hash of what an operator has installed for sandboxed code to mount."""

import hashlib
import os
from pathlib import Path

from methods.core.canonical import canonical
from methods.core.errors import AssayError


def installed_hash(path: Path) -> str:
    """Of a file, or of a folder's files and links but for the bytecode that Python writes."""
    total = hashlib.sha256()

    def refuse(error: OSError) -> None:
        raise error

    try:
        if path.is_file():
            return _file_hash(path)
        for parent, folders, files in os.walk(path, onerror=refuse):
            folders[:] = sorted(set(folders) - {"__pycache__"})
            for each in (Path(parent, name) for name in (*folders, *sorted(files))):
                total.update(canonical([str(each.relative_to(path)), _content(each)]).encode())
    except OSError as error:
        raise AssayError(f"Cannot read {error.filename}: {error.strerror}.") from None
    return total.hexdigest()


def _content(path: Path) -> str | tuple[str, bool] | None:
    if path.is_symlink():
        return str(path.readlink())
    return (_file_hash(path), bool(path.stat().st_mode & 0o100)) if path.is_file() else None


def _file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
