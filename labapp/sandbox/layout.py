"""What sandboxed code sees: its files and its environment, as arguments for bubblewrap."""

import os
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from django.conf import settings

import methods
from methods.core.sandbox import INPUTS, WORKSPACE, Command

NOBODY = 65534
SCRATCH = (WORKSPACE, "/tmp", "/dev/shm")
SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64")
SYSTEM_SETTINGS = ("/etc/alternatives", "/etc/ld.so.cache", "/etc/fonts")
RUNTIME = "/runtime"
"""A virtual environment over Assay's own interpreter and packages, wherever the host has them."""
PYTHON = f"{RUNTIME}/bin/python"
LAUNCHER = f"{RUNTIME}/launch.py"
CHECKOUT = Path(methods.__file__).resolve().parent.parent


@dataclass(frozen=True)
class Mount:
    source: Path
    target: str
    programs: str = ""
    """A folder, as the sandbox sees it, to put at the front of PATH."""
    variables: tuple[tuple[str, str], ...] = ()


@cache
def other_user() -> int | None:
    """Whom a root worker's commands run as: root passes process limits, and owns /dev/null."""
    if os.getuid():
        return None
    ranges = [
        map(int, line.split()) for line in Path("/proc/self/uid_map").read_text().splitlines()
    ]
    return NOBODY if any(first <= NOBODY < first + size for first, _, size in ranges) else None


def _interpreter() -> tuple[Path, list[Mount]]:
    """Where the sandbox finds Python, and the mounts that put it there."""
    base, program = Path(sys.base_prefix).resolve(), Path(sys.executable).resolve()
    if base == Path("/usr") or base == Path("/usr/local"):
        return program, []
    inside = Path(RUNTIME, "base/bin", program.name)
    mounts = [Mount(program, str(inside))]
    mounts += [
        Mount(base / name, f"{RUNTIME}/base/{name}") for name in sorted({"lib", sys.platlibdir})
    ]
    library = sysconfig.get_config_var("INSTSONAME") or ""
    if ".so" in library and (base / "lib" / library).exists():
        mounts.append(Mount(base / "lib" / library, f"{RUNTIME}/shared/{library}"))
    return inside, mounts


def _packages() -> list[Mount]:
    paths = dict.fromkeys(Path(entry) for entry in sys.path)
    found = [p for p in paths if p.name in ("site-packages", "dist-packages") and p.is_dir()]
    helper = Mount(
        CHECKOUT / "methods/core/rendering/generated/inside", f"{RUNTIME}/packages/assay"
    )
    return [helper, *(Mount(p, f"{RUNTIME}/packages/{n}") for n, p in enumerate(found))]


def written_files() -> dict[str, bytes]:
    """Small files that exist in the sandbox alone."""
    version, user = f"{sys.version_info[0]}.{sys.version_info[1]}", other_user() or os.getuid()
    packages = "".join(f"{mount.target}\n" for mount in _packages())
    texts = {
        f"{RUNTIME}/pyvenv.cfg": (
            f"home = {_interpreter()[0].parent}\ninclude-system-site-packages = false\n"
        ),
        f"{RUNTIME}/lib/python{version}/site-packages/packages.pth": packages,
        LAUNCHER: (Path(__file__).parent / "inside/launch.py").read_text(),
        "/etc/passwd": f"sandbox:x:{user}:{user}::/tmp:/bin/sh\n",
        "/etc/hosts": "127.0.0.1 localhost sandbox\n",
    }
    return {path: text.encode() for path, text in texts.items()}


def environment(mounts: Sequence[Mount]) -> dict[str, str]:
    """Nothing of the worker's is passed on."""
    programs = [mount.programs for mount in mounts if mount.programs]
    return {
        "PATH": ":".join([*programs, f"{RUNTIME}/bin", "/usr/local/bin", "/usr/bin", "/bin"]),
        "HOME": "/tmp",
        "LANG": "C.UTF-8",
        "LD_LIBRARY_PATH": f"{RUNTIME}/shared",
        "MPLBACKEND": "Agg",
        # Numerical libraries start a thread for each core, which would pass the process limit.
        "OMP_NUM_THREADS": "1",
        "OPENBLAS_NUM_THREADS": "1",
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTHONHASHSEED": "0",
        "PYTHONUNBUFFERED": "1",
        **{name: value for mount in mounts for name, value in mount.variables},
    }


def make_parents(target: str) -> list[str]:
    # The folders that bubblewrap makes by itself are closed to any other user.
    folders = [str(folder) for folder in reversed(Path(target).parents)][1:]
    return [word for folder in folders for word in ("--dir", folder)]


def _bind(mount: Mount) -> Iterator[str]:
    """Mount a folder, and cover anything private that happens to lie inside it."""
    source = mount.source.resolve()
    yield from (*make_parents(mount.target), "--ro-bind", str(source), mount.target)
    private = {
        Path(p).resolve() for p in (settings.HOME, settings.ARTIFACTS, Path.home(), "/usr/src")
    }
    private |= {CHECKOUT} if (CHECKOUT / "manage.py").exists() else set()
    inside = {path for path in private if path.is_relative_to(source) and path.is_dir()}
    for path in sorted(path for path in inside if not inside.intersection(path.parents)):
        covered = str(Path(mount.target, path.relative_to(source)))
        yield from ("--tmpfs", covered, "--remount-ro", covered)


def file_system(command: Command, inputs: Path, mounts: Sequence[Mount]) -> Iterator[str]:
    yield from ("--proc", "/proc", "--dev", "/dev")
    for folder in SCRATCH:
        size = str(command.limits.workspace_bytes)
        if command.writable:
            yield from ("--size", size, "--perms", "0777", "--tmpfs", folder)
        elif folder == WORKSPACE:
            yield from ("--ro-bind", str(inputs / "workspace"), WORKSPACE)
        else:
            yield from ("--dir", folder)
    for path in map(Path, SYSTEM):
        if path.is_symlink():
            yield from ("--symlink", str(path.readlink()), str(path))
        elif path.is_dir():
            yield from _bind(Mount(path, str(path)))
    python, interpreter = _interpreter()
    system_settings = [Mount(Path(path), path) for path in SYSTEM_SETTINGS if Path(path).exists()]
    for mount in (*system_settings, *interpreter, *_packages(), *mounts):
        yield from _bind(mount)
    yield from make_parents(PYTHON)
    yield from ("--symlink", str(python), PYTHON, "--symlink", str(python), f"{PYTHON}3")
    yield from ("--ro-bind", str(inputs / "inputs"), INPUTS, "--chdir", WORKSPACE)
