"""A task's environment: fingerprinted at freeze, and checked again before it is mounted."""

import hashlib
import os
from pathlib import Path

from labapp.extensions.repository.models import find_environment
from labapp.protocols.experiment import Experiment
from labapp.sandbox.mounts import Mount
from methods.core.canonical import Json, canonical
from methods.core.errors import AssayError
from methods.tasks.repository.task import RepositoryTask


def pin_environment(experiment: Experiment) -> Json:
    task = experiment.task
    if not isinstance(task, RepositoryTask) or not task.environment:
        return None
    folder = Path(find_environment(task.environment).path)
    return {"name": task.environment, "sha256": fingerprint(folder)}


def find_mounts(pin: Json, name: str) -> list[Mount]:
    folder = Path(find_environment(pin["name"]).path)
    if fingerprint(folder) != pin["sha256"]:
        raise AssayError(f"The environment {pin['name']} has changed since the freeze.")
    programs = str(folder / "bin") if (folder / "bin").is_dir() else ""
    bases = [Mount(base.resolve(), str(base)) for base in _interpreter_folders(folder)]
    return [*bases, Mount(folder, str(folder), programs)]


def fingerprint(folder: Path) -> str:
    """Of every file and link in it, but for the bytecode that Python writes as it runs."""
    total = hashlib.sha256()

    def refuse(error: OSError) -> None:
        raise error

    try:
        for parent, folders, files in os.walk(folder, onerror=refuse):
            folders[:] = sorted(set(folders) - {"__pycache__"})
            for path in (Path(parent, name) for name in (*folders, *sorted(files))):
                total.update(canonical([str(path.relative_to(folder)), _content(path)]).encode())
    except OSError as error:
        raise AssayError(f"Cannot read {error.filename}: {error.strerror}.") from None
    return total.hexdigest()


def _content(path: Path) -> Json:
    if path.is_symlink():
        return str(path.readlink())
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return [hashlib.file_digest(file, "sha256").hexdigest(), bool(path.stat().st_mode & 0o100)]


def _interpreter_folders(folder: Path) -> list[Path]:
    """A virtual environment only links to its Python, which may lie outside the system's."""
    python = folder / "bin/python"
    if not (folder / "pyvenv.cfg").is_file() or not python.is_symlink():
        return []
    ways = (python.parent / python.readlink(), python.resolve())
    bases = dict.fromkeys(way.parent.parent for way in ways)
    return [
        base
        for base in bases
        if base != folder
        and not base.resolve().is_relative_to("/usr")
        and any(base.glob("lib/python*/os.py"))
    ]
