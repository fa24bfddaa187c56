"""Skills: hashed, read-only folders of know-how, each with a SKILL.md."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from methods.core.canonical import digest, sha256
from methods.core.errors import AssayError
from methods.core.settings import read_yaml
from methods.core.wording import one_line, shorten, suggest

GUIDE = "SKILL.md"
MOST_READ_CHARACTERS = 100_000
"""Of all that an agent has read of its skills, which stays in its prompt."""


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
