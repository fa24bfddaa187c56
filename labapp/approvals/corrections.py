"""Fact corrections: hand-written changes that source files justify and no experiment tested."""

from collections.abc import Mapping, Sequence

from django.db import transaction

from labapp.accounts.roles import Visitor, require
from labapp.approvals.models import Change, State
from labapp.base.artifacts import store
from labapp.base.audit.models import log
from labapp.catalog.git import Git
from labapp.catalog.models import find_repository
from labapp.protocols.bundles import load_baseline, load_draft
from labapp.protocols.schema import Baseline, Draft
from labapp.protocols.sources import Sources
from methods.core.bundle import is_plain_path
from methods.core.canonical import sha256
from methods.core.errors import AssayError
from methods.core.settings import validate
from methods.core.wording import first_few
from methods.rendering.checks import CandidateRules


def propose_correction(
    visitor: Visitor, repository: str, title: str, files: Mapping[str, str], sources: Sequence[str]
) -> Change:
    author = require(visitor, "run")
    if not title.strip() or not sources:
        raise AssayError("A correction needs a summary, and the source files that justify it.")
    draft = validate(Draft, {"text": files}, "files")
    settings = validate(Baseline, {"repo": repository, "files": list(draft.text or ())})
    before = load_baseline(settings, Sources(None))
    after = load_draft(draft, before, Sources(None))
    if not (changed := before.changed_paths(after)):
        raise AssayError("The correction changes nothing.")
    CandidateRules(before).check(after)
    if circular := sorted(set(sources) & set(changed)):
        raise AssayError(f"{circular[0]} cannot be the source of its own correction.")
    blobs = _sources(find_repository(repository).git, sources)
    if missing := [path for path in sources if path not in blobs]:
        raise AssayError(
            f"Sources must be committed and unedited files: {first_few(missing)} is not."
        )
    kept = {path: store.put(data) for path, data in blobs.items()}
    bundles = {"before": store.put_bundle(before), "after": store.put_bundle(after)}
    with transaction.atomic():
        change = Change.objects.create(
            title=title.strip(),
            author=author,
            repository=repository,
            sources=kept,
            state=State.WAITING,
            **bundles,
        )
        log(author, "proposed", change.id, f"Unverified correction: {change.title}")
    return change


def check_sources(change: Change) -> None:
    files = _sources(find_repository(change.repository).git, list(change.sources))
    now = {path: sha256(data) for path, data in files.items()}
    if changed := [path for path, sha in change.sources.items() if now.get(path) != sha]:
        raise AssayError(
            f"The source {first_few(changed)} has changed since this correction was written.",
            "conflict",
        )


def _sources(git: Git, paths: Sequence[str]) -> dict[str, bytes]:
    """Those of the paths that are committed and unedited files."""
    plain = [path for path in paths if is_plain_path(path)]
    if not plain:
        return {}
    edited, committed = git.uncommitted(plain), git.committed(git.head(), plain)
    return {p: git.blob(committed[p].blob) for p in plain if p in committed and p not in edited}


def committed_text(repository: str, path: str) -> str:
    bundle = load_baseline(validate(Baseline, {"repo": repository, "files": [path]}), Sources(None))
    return bundle.text(bundle.prompts[0])


def source_texts(change: Change) -> dict[str, str]:
    """The sources as they were when the correction was written."""
    return {path: store.get(sha).decode(errors="replace") for path, sha in change.sources.items()}
