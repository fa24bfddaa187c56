"""What the operator gives a campaign: input files, a guided start, and hashed, read-only skills."""

import posixpath
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pydantic import BaseModel, Field

from methods.core.canonical import digest, sha256
from methods.core.errors import AssayError
from methods.core.records import decode
from methods.core.settings import read_yaml, validate
from methods.core.wording import one_line, shorten, suggest

GUIDE = "SKILL.md"
MOST_READ_CHARACTERS = 100_000
"""Of all that an agent has read of its skills, which stays in its prompt."""
MANIFEST = "start.yaml"


def folder_hash(files: Mapping[str, bytes]) -> str:
    return digest({path: sha256(data) for path, data in files.items()})


@dataclass(frozen=True)
class Skill:
    name: str
    files: Mapping[str, bytes]

    def __post_init__(self) -> None:
        if GUIDE not in self.files:
            raise AssayError(f"The skill {self.name} must be a folder that holds a {GUIDE}.")
        if len(self.text(GUIDE)) > MOST_READ_CHARACTERS:
            raise AssayError(
                f"The {GUIDE} of {self.name} is over {MOST_READ_CHARACTERS:,} characters. "
                "Move its detail to other files of the folder."
            )

    @property
    def sha256(self) -> str:
        return folder_hash(self.files)

    @property
    def description(self) -> str:
        """From the guide's front matter, or else its first line."""
        head, body = "", self.text(GUIDE)
        if front := re.match(r"--- *\n(.*?)\n--- *$", body, re.DOTALL | re.MULTILINE):
            head, body = front[1], body[front.end() :]
        try:
            stated = read_yaml(head, GUIDE)
        except AssayError:  # Front matter is often loose YAML, and the guide still serves.
            stated = None
        described = stated.get("description") if isinstance(stated, dict) else None
        return shorten(one_line(str(described or body.lstrip("#\n ").partition("\n")[0])), 400)

    def resource(self, path: str) -> bytes:
        if path not in self.files:
            hint = suggest(path, self.files)
            raise AssayError(f"The skill {self.name} has no file {shorten(path, 200)!r}. {hint}")
        return self.files[path]

    def text(self, path: str) -> str:
        try:
            return re.sub(r"\r\n?", "\n", self.resource(path).decode("utf-8-sig"))
        except UnicodeDecodeError:
            raise AssayError(f"{path} of the skill {self.name} is not UTF-8 text.") from None


class SkillLibrary:
    """A campaign's skills, and what the agent has read of them."""

    def __init__(self, skills: list[Skill]) -> None:
        self.skills = {skill.name: skill for skill in skills}
        self.read: dict[str, str] = {}

    def __getitem__(self, name: str) -> Skill:
        if name not in self.skills:
            hint = suggest(name, self.skills)
            raise AssayError(f"There is no skill {shorten(name, 80)!r}. {hint}")
        return self.skills[name]

    def open(self, name: str, path: str) -> str:
        text = self[name].text(path)
        read = {**self.read, f"{name}/{path}": text}
        if sum(map(len, read.values())) > MOST_READ_CHARACTERS:
            raise AssayError(
                f"Your prompt keeps at most {MOST_READ_CHARACTERS:,} characters of skills. Use "
                "copy_skill_resource, then read_file, for this one."
            )
        self.read = read
        return text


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
