"""Carrying a draft over to a baseline that has changed since it was written."""

from collections.abc import Mapping
from pathlib import Path

from labapp.catalog.git import Git
from labapp.catalog.models import find_model
from labapp.protocols.bundles import COLLISION, load_baseline
from labapp.protocols.frozen import build_task
from labapp.protocols.schema import Protocol
from labapp.protocols.sources import Sources
from methods.core.bundle import Bundle
from methods.core.errors import AssayError

Texts = Mapping[str, str]


def todays_baseline(protocol: Protocol) -> Bundle:
    """As a run of this protocol would read it, whatever is uncommitted in the work tree."""
    if not (settings := protocol.baseline):
        raise AssayError("This protocol has no `baseline`, so there is no prompt to draft.")
    if settings.repo and not settings.ref:
        settings = settings.model_copy(update={"ref": "HEAD"})
    target = protocol.models.get("target")
    as_files = bool(protocol.task and build_task(protocol.task).takes_files) or bool(
        target and find_model(target).application
    )
    return load_baseline(settings, Sources(None), as_files)


def editable_texts(bundle: Bundle) -> dict[str, str]:
    """With the line ends that a text box gives back."""
    return {path: bundle.text(path).replace("\r\n", "\n") for path in bundle.editable}


def rebased(draft: Texts, then: Texts, now: Texts) -> dict[str, str]:
    """Today's texts with the draft's edits. Where two edits collide, git's marks show both."""
    for path in sorted(then.keys() - now.keys()):
        if draft.get(path, then[path]) != then[path]:
            raise AssayError(f"The draft changes {path}, which the baseline no longer has.")
    return {
        path: _merged(draft[path], then.get(path, today), today) if path in draft else today
        for path, today in now.items()
    }


def _merged(draft: str, then: str, now: str) -> str:
    if then == now:
        return draft
    if draft == then:
        return now
    # Git takes a line that gains its end for a changed line.
    sides = (text if text.endswith("\n") else f"{text}\n" for text in (draft, then, now))
    merged = Git(Path()).merged(*(text.encode() for text in sides)).decode()
    if COLLISION.search(merged) and _is_taken_in(draft, then, now):
        return now
    return merged if now.endswith("\n") else merged.removesuffix("\n")


def _is_taken_in(draft: str, then: str, now: str) -> bool:
    """Whether its edits were applied. Git takes lines added next to them for a collision."""
    mine, old, new = (set(text.splitlines()) for text in (draft, then, now))
    return mine != old and mine - old <= new and not (old - mine) & new
