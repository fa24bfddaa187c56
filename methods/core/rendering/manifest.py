"""The side folder's manifest: the settings of a bundle that are not prompt text."""

from typing import Literal

from pydantic import BaseModel, Field, ValidationError

from methods.core.bundle import Bundle
from methods.core.errors import AssayError

MANIFEST = "manifest.json"


class ExampleSetting(BaseModel, frozen=True, extra="forbid"):
    select: Literal["fixed", "nearest"]
    k: int = Field(ge=1)


class Manifest(BaseModel, frozen=True, extra="allow"):
    """A method that brings its own harness keeps its settings here too, under its name."""

    format: Literal[1] = 1
    examples: ExampleSetting | None = None
    pipeline: list[str] | None = None
    """The signatures of generated interfaces that each lead to one call of the target."""


def read_manifest(bundle: Bundle) -> Manifest:
    path = f"{bundle.folder}/{MANIFEST}"
    try:
        return Manifest.model_validate_json(bundle.text(path) or "{}")
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise AssayError(f"{path} is not a valid manifest: {place} {first['msg']}.") from None


def with_manifest(bundle: Bundle, **settings: object) -> Bundle:
    """A copy of the bundle with these settings changed and the others kept."""
    manifest = Manifest.model_validate({**dict(read_manifest(bundle)), **settings})
    text = manifest.model_dump_json(indent=2, exclude_none=True) + "\n"
    return bundle.with_text(f"{bundle.folder}/{MANIFEST}", text)
