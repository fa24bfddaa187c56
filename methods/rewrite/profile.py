"""A profile as a bundle: the rewriter's prompt, the editor's, demonstrations and settings."""

from functools import cache
from pathlib import Path
from typing import Literal, get_args

from pydantic import BaseModel

from methods.core.bundle import Bundle
from methods.core.errors import AssayError
from methods.core.records import read_as
from methods.core.rendering.manifest import MANIFEST, read_manifest, with_manifest
from methods.core.settings import validate
from methods.rewrite.fallback import Rule

Name = Literal["original", "zero_shot", "few_shot", "edit", "self_edit"]
NAMES: tuple[Name, ...] = get_args(Name)
"""The cheapest first."""
EDITORS = ("edit", "self_edit")
PROMPTS = ("rewriter/rewrite.md", "rewriter/edit.md")
DEMONSTRATIONS = "demonstrations.jsonl"
NO_PROMPTS = Bundle(("replay.md",), {"replay.md": b"A replay sends no prompt.\n"})


class Profile(BaseModel, frozen=True, extra="forbid"):
    """The `rewrite` entry of the manifest. A prompt that has none is a zero-shot rewriter."""

    profile: Name = "zero_shot"
    fallback: Rule = "lenient"
    initial: Literal["given", "model"] | None = None
    """Where `edit` gets its initial rewrite: from its caller, or from another model."""
    recorded: bool | None = None
    """Recorded rewrites stood in for the model, so no prompt was tested."""

    @property
    def shows_demonstrations(self) -> bool:
        return not self.recorded and self.profile not in ("original", "zero_shot")

    @property
    def prompts_an_editor(self) -> bool:
        return not self.recorded and self.profile in EDITORS


class Demonstration(BaseModel, frozen=True, extra="forbid"):
    history: list[str]
    question: str
    rewrite: str
    draft: str | None = None
    """The editor is shown only those that have one."""


@cache
def built_in(file: str) -> str:
    return (Path(__file__).parent / "prompts" / file).read_text("utf-8")


def read_profile(bundle: Bundle) -> Profile:
    settings = (read_manifest(bundle).model_extra or {}).get("rewrite", {})
    return validate(Profile, settings, f"{bundle.folder}/{MANIFEST}, under rewrite")


def editor_path(bundle: Bundle) -> str:
    """The second prompt file or, for a baseline of one, a file in its side folder."""
    return bundle.prompts[1] if len(bundle.prompts) > 1 else f"{bundle.folder}/edit.md"


def read_demonstrations(bundle: Bundle) -> list[Demonstration]:
    path = f"{bundle.folder}/{DEMONSTRATIONS}"
    if not (shown := read_as(Demonstration, path, bundle.text(path))):
        raise AssayError(f"This profile shows demonstrations, and {path} holds none.")
    return shown


def with_profile(bundle: Bundle, profile: Profile) -> Bundle:
    """The bundle under other settings. Built-in files fill in for those that it lacks."""
    needed = {}
    if profile.shows_demonstrations:
        needed[f"{bundle.folder}/{DEMONSTRATIONS}"] = DEMONSTRATIONS
    if profile.prompts_an_editor:
        needed[editor_path(bundle)] = "edit.md"
    added = {path: built_in(n).encode() for path, n in needed.items() if path not in bundle.files}
    return with_manifest(bundle.with_files(added), rewrite=profile.model_dump(exclude_none=True))


def starter(profile: Profile) -> Bundle:
    """A profile with the built-in prompts."""
    files = {path: built_in(Path(path).name).encode() for path in PROMPTS}
    return with_profile(NO_PROMPTS if profile.recorded else Bundle(PROMPTS, files), profile)
