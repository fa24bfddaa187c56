"""Front matter that a program needs must stay valid, or the program skips the file."""

import re
import unicodedata
from collections.abc import Iterator
from pathlib import PurePosixPath

from methods.core.address import is_address
from methods.core.errors import AssayError
from methods.core.settings import read_yaml

SKILL = "SKILL.md"
FRONT_MATTER = re.compile(r"(?s)\A---[ \t]*\r?\n(.*?)\n---[ \t]*(?:\r?\n|\Z)")
SKILL_NAME = re.compile(r"[^\W_]+(?:-[^\W_]+)*")
SKILL_LIMITS = {"name": 64, "description": 1024, "compatibility": 500}
"""In characters, from the Agent Skills specification."""
NEEDED_KEYS = {
    r"(.*/)?SKILL\.md": ("name", "description"),
    r"(.*/)?\.claude/agents/.*\.md": ("name", "description"),
    r".*\.instructions\.md": ("applyTo",),
    r".*\.(agent|chatmode)\.md": ("description",),
    r".*\.(mdc|prompty|prompt)": (),
}
"""By path: the files that do not work without front matter, and the keys that it must have."""


def front_matter_problem(path: str, before: str, after: str, by_a_person: bool) -> str | None:
    """How the change breaks the front matter. A fault that it had already is not the change's."""
    if path.endswith(f"{SKILL}#description") and len(after.strip()) > SKILL_LIMITS["description"]:
        most = SKILL_LIMITS["description"]
        return f"{path} is longer than {most:,} characters" if after != before else None
    if before == after or is_address(path) or not FRONT_MATTER.match(before):
        return None
    needed = next((keys for name, keys in NEEDED_KEYS.items() if re.fullmatch(name, path)), None)
    if not FRONT_MATTER.match(after):
        # A person may know that it is optional, as a rule's `paths` is.
        return None if by_a_person and needed is None else f"{path} loses its front matter"
    old, new = _fields(before), _fields(after)
    if new is None:
        return None if old is None else f"the front matter of {path} is no longer a YAML mapping"
    known = set(_faults(path, old, needed or ())) if old is not None else set()
    for fault in _faults(path, new, needed or ()):
        if fault not in known:
            return f"in the front matter of {path}, {fault}"
    if not by_a_person and old is not None and (moved := sorted(map(str, old.keys() ^ new.keys()))):
        return f"{path} adds or drops `{moved[0]}` in its front matter"
    return None


def _fields(text: str) -> dict[str, object] | None:
    found = FRONT_MATTER.match(text)
    try:
        fields = read_yaml(found[1], "The front matter") if found else None
    except AssayError:
        return None
    return fields if isinstance(fields, dict) else None


def _faults(path: str, fields: dict[str, object], needed: tuple[str, ...]) -> Iterator[str]:
    for key in needed:
        if not (isinstance(value := fields.get(key), str) and value.strip()):
            yield f"`{key}` is missing or is no text"
    if (file := PurePosixPath(path)).name != SKILL:
        return
    for key, most in SKILL_LIMITS.items():
        if len(str(fields.get(key, "")).strip()) > most:
            yield f"`{key}` is longer than {most:,} characters"
    name, folder = (
        unicodedata.normalize("NFKC", str(each)) for each in (fields.get("name"), file.parent.name)
    )
    if not SKILL_NAME.fullmatch(name) or name != name.lower():
        yield "`name` is not lowercase letters, digits and single hyphens"
    if folder and name != folder:
        yield f"`name` is not that of its folder, {folder}"
