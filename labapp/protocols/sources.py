"""Where a protocol's files come from."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from labapp.base.files import with_home
from labapp.datasets.table import MAX_BYTES, check_size
from labapp.protocols import uploaded
from methods.core.errors import AssayError
from methods.core.records import decode

MAX_INPUT_BYTES = 2 * 2**30
"""Of a file that a method reads itself, such as a corpus."""
LEFT_BEHIND = {".git", "__pycache__", ".DS_Store"}


@dataclass(frozen=True)
class File:
    name: str
    data: bytes


def read_file(path: Path, most: int = MAX_BYTES) -> File:
    try:
        check_size(path.name, path.stat().st_size, most)
        return File(path.name, path.read_bytes())
    except OSError as error:
        raise AssayError(f"Cannot read {path}: {error.strerror}.") from None
    except ValueError:
        raise AssayError(f"{str(path)!r} is not a file name.") from None


def read_folder(folder: Path) -> Iterator[tuple[str, bytes]]:
    """Each file by its relative path, without links and without what tools leave behind."""
    size = 0
    for path in sorted(folder.rglob("*")):
        relative = path.relative_to(folder)
        if path.is_file() and not path.is_symlink() and not LEFT_BEHIND & set(relative.parts):
            size += path.stat().st_size
            check_size(folder.name, size)
            yield relative.as_posix(), read_file(path).data


@dataclass(frozen=True)
class Sources:
    folder: Path | None
    """The protocol file's folder. None for the web and the API, which may name no host path."""
    given: Mapping[str, bytes] = field(default_factory=dict)
    """Files on no disk, such as a Python program's rows, by their names in the protocol."""

    @property
    def trusted(self) -> bool:
        return self.folder is not None

    def path(self, written: str) -> Path:
        if self.folder is None:
            raise AssayError(
                f"{written!r} is a path on the host, which only the command line may name."
            )
        return self.folder / with_home(written)

    def read(self, written: str) -> File:
        held = self._held(written)
        return File(written, read_file(self.path(written)).data if held is None else held)

    def _held(self, written: str) -> bytes | None:
        return self.given[written] if written in self.given else uploaded.read(written)

    def read_all(self, names: list[str]) -> Mapping[str, bytes]:
        """By name. A folder gives each file under it, as `folder/path`."""
        files: dict[str, bytes] = {}
        for name in names:
            if (held := self._held(name)) is not None:
                files[name] = held
            elif self.trusted and (folder := self.path(name)).is_dir():
                files |= {f"{name.rstrip('/')}/{path}": data for path, data in read_folder(folder)}
            else:
                files[name] = read_file(self.path(name), MAX_INPUT_BYTES).data
        return files


def read_protocol(path: Path) -> tuple[str, Sources]:
    """A protocol file's text, and the place that its paths are relative to."""
    return decode(path.name, read_file(path).data), Sources(path.absolute().parent)
