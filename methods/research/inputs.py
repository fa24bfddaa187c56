"""What the operator gives a campaign: input files, skills and a guided start."""

import posixpath
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pydantic import BaseModel, Field

from methods.core.errors import AssayError
from methods.core.records import decode
from methods.core.settings import read_yaml, validate
from methods.core.wording import suggest
from methods.research.skills import Skill, folder_hash

MANIFEST = "start.yaml"


class StartManifest(BaseModel, frozen=True, extra="forbid", coerce_numbers_to_str=True):
    """A guided start's manifest."""

    description: str
    argv: list[str] = Field(min_length=1)
    """The program, which is a file of the package, and arguments that are known to work."""
    capability: str | None = None
    limits: list[str] = Field(min_length=1)
    """What the program does not cover, or has not been shown to do."""


@dataclass(frozen=True)
class GuidedStart:
    start: StartManifest
    files: Mapping[str, bytes]

    @property
    def sha256(self) -> str:
        return folder_hash(self.files)


def read_guided_start(written: str, frozen: Mapping[str, bytes]) -> GuidedStart:
    files, where = _inside(written, frozen), f"{written.rstrip('/')}/{MANIFEST}"
    if MANIFEST not in files:
        raise AssayError(f"options.guided_start: {written} must be a folder with a {MANIFEST}.")
    start = validate(StartManifest, read_yaml(decode(where, files[MANIFEST]), where), where)
    if (program := start.argv[0]) not in files:
        raise AssayError(
            f"{where}: argv starts with {program!r}, which is no file of the package. "
            f"{suggest(program, files)}"
        )
    return GuidedStart(start, files)


def read_skills(folders: Sequence[str], frozen: Mapping[str, bytes]) -> list[Skill]:
    return [Skill(_last_part(folder), _inside(folder, frozen)) for folder in folders]


def starting_files(
    named: Sequence[str], guided: GuidedStart | None, frozen: Mapping[str, bytes]
) -> dict[str, bytes]:
    """The first workspace. A file or a folder keeps its own name, without those above it."""
    files = dict(guided.files) if guided else {}
    for written in named:
        name = _last_part(written)
        found = {f"{name}/{path}": data for path, data in _inside(written, frozen).items()}
        if written in frozen:
            found = {name: frozen[written]}
        if not found:
            raise AssayError(f"options.files: {written} holds no files.")
        for path in sorted(found.keys() & files.keys()):
            raise AssayError(f"options.files: two files would both be {path} in the workspace.")
        files |= found
    return files


def _last_part(written: str) -> str:
    name = posixpath.basename(posixpath.normpath(written))
    if name in ("", ".", ".."):
        raise AssayError(f"options: give {written!r} as a path that ends in the folder's name.")
    return name


def _inside(folder: str, frozen: Mapping[str, bytes]) -> dict[str, bytes]:
    top = f"{folder.rstrip('/')}/"
    return {path.removeprefix(top): data for path, data in frozen.items() if path.startswith(top)}
