"""A suite's files, and the list of what could not be carried over."""

import glob
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from labapp.protocols.sources import read_file
from methods.core.canonical import Json
from methods.core.errors import AssayError
from methods.core.records import decode
from methods.core.settings import read_yaml
from methods.core.wording import first_few

FILE = "file://"
CODE = re.compile(r"\.([cm]?[jt]s|py|rb|sh)(:\w+)?$")
STRUCTURED = (".json", ".yaml", ".yml")
MOST_REFERENCED = 1_000_000
"""Values that references may expand to."""


@dataclass
class Suite:
    folder: Path
    lost: dict[str, list[str]] = field(default_factory=dict)
    """The places, by what was lost there."""

    def lose(self, what: str, place: str) -> None:
        self.lost.setdefault(what, []).append(place)

    @contextmanager
    def or_lose(self, place: str) -> Iterator[None]:
        try:
            yield
        except AssayError as error:
            self.lose(error.message.rstrip("."), place)

    def losses(self) -> list[str]:
        return [f"{first_few([*dict.fromkeys(at)], 6)}: {what}." for what, at in self.lost.items()]

    def paths(self, written: str) -> list[Path]:
        name = written.removeprefix(FILE)
        if CODE.search(name):
            raise AssayError(f"{name} is code, which is not run")
        if "://" in name:
            raise AssayError(f"{name.partition('://')[0]}:// sources are not fetched")
        found = sorted(glob.glob(name, root_dir=self.folder, recursive=True))  # noqa: PTH207
        return [self.folder / each for each in found or [name]]

    def value(self, written: Json) -> Json:
        """What a `file://` reference holds. Anything else is itself."""
        if not (isinstance(written, str) and written.startswith(FILE)):
            return written
        path = self.paths(written)[0]
        return read_document(path) if path.suffix in STRUCTURED else read_text(path).strip()


def listed(value: Json) -> list[Json]:
    return value if isinstance(value, list) else [] if value is None else [value]


def read_text(path: Path) -> str:
    return decode(path.name, read_file(path).data).replace("\r\n", "\n")


def read_document(path: Path) -> Json:
    """JSON is YAML too, but for the tabs that may indent it."""
    text = read_text(path)
    return read_yaml(text.replace("\t", " ") if path.suffix == ".json" else text, path.name)


def with_references(config: Mapping[str, Json]) -> dict[str, Json]:
    """With each `$ref: '#/…'` replaced, but for those of a JSON schema, which point into that."""
    followed = 0

    def resolved(value: Json, depth: int) -> Json:
        nonlocal followed
        if (followed := followed + bool(depth)) > MOST_REFERENCED or depth > 10:
            raise AssayError("The suite's $ref references go round in a circle, or are too many.")
        if isinstance(value, list):
            return [resolved(each, depth) for each in value]
        if not isinstance(value, dict):
            return value
        target: Json = config if str(value.get("$ref")).startswith("#/") else None
        for key in str(value.get("$ref")).split("/")[1:]:
            target = target.get(key) if isinstance(target, dict) else None
        if target is not None:
            return resolved(target, depth + 1)
        return {key: resolved(each, depth) for key, each in value.items()}

    return dict(resolved(dict(config), 0))


def as_text(value: Json) -> str:
    """As a template prints it."""
    if isinstance(value, str):
        return value
    return "" if value is None else as_javascript(value)


def as_javascript(value: Json, indent: int = 0) -> str:
    """As JSON.stringify writes it, to which 1.0 is 1."""

    def number(text: str) -> float:
        return int(text[:-2]) if text.endswith(".0") else float(text)

    plain, colon = json.loads(json.dumps(value), parse_float=number), ": " if indent else ":"
    return json.dumps(plain, ensure_ascii=False, indent=indent or None, separators=(",", colon))


def filled(text: str, variables: Mapping[str, Json]) -> str:
    def value(match: re.Match[str]) -> str:
        found: Json = variables
        for key in match[1].split("."):
            if not isinstance(found, Mapping) or key not in found:
                raise AssayError(f"{match[0]} names none of the test's variables")
            found = found[key]
        return as_text(found)

    if re.search(r"\{[{%]", (simple := re.compile(r"\{\{\s*([\w.]+)\s*\}\}")).sub("", text)):
        raise AssayError("a template with filters or logic is not filled in an assertion")
    return simple.sub(value, text)
