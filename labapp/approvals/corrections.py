"""Fact corrections: hand-written changes that source files justify and no experiment tested."""

import re
from collections.abc import Mapping, Sequence

from django.contrib.auth.models import User
from django.db import transaction

from labapp.accounts.roles import Visitor, require
from labapp.approvals.models import Change, State
from labapp.base.artifacts import store
from labapp.base.audit.models import log
from labapp.base.notices import notify
from labapp.base.redacting import has_secret, is_secret_file, redact
from labapp.catalog.git import Git
from labapp.catalog.models import find_repository
from labapp.protocols.bundles import load_baseline, load_draft
from labapp.protocols.schema import Baseline, Draft
from labapp.protocols.sources import Sources
from methods.core.address import file_of
from methods.core.bundle import Bundle, is_plain_path
from methods.core.canonical import sha256
from methods.core.errors import AssayError
from methods.core.rendering.checks import CandidateRules
from methods.core.settings import validate
from methods.core.strings.bundles import Stated
from methods.core.wording import first_few


class Outdated(AssayError):
    """A file has changed since the author read it."""


def propose_correction(
    visitor: Visitor,
    repository: str,
    title: str,
    files: Mapping[str, str],
    sources: Sequence[str],
    base: str,
) -> Change:
    """`base` is the commit at which the author read the files."""
    author, registered = require(visitor, "run"), find_repository(repository)
    if not title.strip() or not sources:
        raise AssayError("A correction needs a summary, and the source files that justify it.")
    draft = validate(Draft, {"text": files}, "files")
    settings = validate(Baseline, {"repo": repository, "files": list(draft.text or ())})
    before = load_baseline(settings, Sources(None), as_files=True)
    _check_single(settings.prompts, before)
    _check_base(registered.git, base, before)
    after = load_draft(draft, before, Sources(None))
    if not (changed := before.changed_paths(after)):
        raise AssayError("The correction changes nothing.")
    CandidateRules(before).check(after)
    for path in changed:
        _check_no_secret(path, before.text(path), after.text(path))
    for path in filter(is_secret_file, sources):
        raise AssayError(f"{path} is a file for secrets, so it cannot be a source.")
    if circular := sorted(set(sources) & set(map(file_of, changed))):
        raise AssayError(f"{circular[0]} cannot be the source of its own correction.")
    blobs = _sources(registered.git, sources)
    if missing := [path for path in sources if path not in blobs]:
        raise AssayError(
            f"Sources must be committed and unedited files: {first_few(missing)} is not."
        )
    kept = {path: store.put(data) for path, data in blobs.items()}
    bundles = {"before": store.put_bundle(before), "after": store.put_bundle(after)}
    with transaction.atomic():
        # Locked, so that the same form sent twice at once makes one correction.
        User.objects.select_for_update().get(pk=author.pk)
        same = {"title": title.strip(), "repository": registered, "sources": kept, **bundles}
        if earlier := author.changes.filter(**same, state=State.WAITING).first():
            return earlier
        change = author.changes.create(**same, state=State.WAITING)
        log(author, "proposed", change.id, f"Unverified correction: {change.title}")
    notify(
        f"a correction awaits review: {change.title}", f"By {author}.", change.get_absolute_url()
    )
    return change


def _check_single(paths: Sequence[str], bundle: Bundle) -> None:
    if several := [path for path in paths if path not in bundle.prompts]:
        inside = [path for path in bundle.prompts if path.startswith(several[0])]
        raise AssayError(f"{several[0]} is a list of messages. Name one: {first_few(inside)}.")


def _check_no_secret(path: str, *texts: str) -> None:
    if any(map(has_secret, texts)):
        raise AssayError(
            f"{path} holds a key or a password, and every viewer can read a correction. Edit it in "
            "git instead."
        )


def _check_base(git: Git, base: str, current: Bundle) -> None:
    seen = _as_seen(git, base, current.prompts)
    if moved := [path for path in current.prompts if seen.files.get(path) != current.files[path]]:
        raise Outdated(
            f"{first_few(moved)} has changed since commit {base[:12]}. Read it again, and make "
            "the correction to what it says now.",
            "conflict",
        )


def _as_seen(git: Git, base: str, paths: tuple[str, ...]) -> Bundle:
    if not re.fullmatch("[0-9a-f]{7,64}", base):
        raise AssayError("base: give the hash of the commit at which the files were read.")
    try:
        git.commit(base)
    except AssayError:
        raise Outdated(f"base: the repository has no commit {base}.", "conflict") from None
    try:
        return git.bundle(base, paths, Stated(as_files=True))
    except AssayError:
        return Bundle(paths, {})


def brought_up_to_date(repository: str, path: str, typed: str, base: str) -> tuple[str, str]:
    """What was typed at `base` with what others have committed since, and its new base."""
    git = find_repository(repository).git
    current, head = opened(repository, path)
    try:
        seen = _as_seen(git, base, (path,)).text(path)
    except Outdated:
        seen = ""  # With nothing in common, whatever differs is shown from both sides.
    sides = (text.replace("\r\n", "\n").encode() for text in (typed, seen, current))
    return git.merged(*sides).decode(), head


def check_sources(change: Change) -> None:
    files = _sources(change.registered_repository().git, list(change.sources))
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


def opened(repository: str, path: str) -> tuple[str, str]:
    """A file's text for editing, and the commit that it is from."""
    # HEAD first: a commit in between then makes the text look outdated, and never up to date.
    head = find_repository(repository).git.head()
    return committed_text(repository, path), head


def committed_text(repository: str, path: str) -> str:
    settings = validate(Baseline, {"repo": repository, "files": [path]})
    bundle = load_baseline(settings, Sources(None), as_files=True)
    _check_single(settings.prompts, bundle)
    _check_no_secret(path, text := bundle.text(bundle.prompts[0]))
    return text


def source_texts(change: Change) -> dict[str, str]:
    """The sources as they were when the correction was written, without their secrets."""
    sources = change.sources.items()
    return {path: _without_secrets(path, store.get(sha)).decode() for path, sha in sources}


def shown_bundles(change: Change) -> tuple[Bundle, Bundle]:
    """A correction that an earlier release took may be of a file with secrets."""
    if change.run:
        change.run.refuse_if_erased()
        return change.bundles

    def shown(bundle: Bundle) -> Bundle:
        files = {
            path: _without_secrets(path, data)
            for path, data in bundle.files.items()
            if is_secret_file(file_of(path)) or has_secret(data.decode(errors="replace"))
        }
        return bundle.with_files(files)

    before, after = map(shown, change.bundles)
    return before, after


def _without_secrets(path: str, data: bytes) -> bytes:
    if is_secret_file(file_of(path)):
        return f"A file for secrets, of {len(data):,} bytes. It is not shown.\n".encode()
    return redact(data.decode(errors="replace")).encode()
