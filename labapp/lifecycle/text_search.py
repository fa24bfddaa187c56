"""Finding the runs and data sets that hold a text, such as an address, without quoting it."""

import html
import io
import json
import unicodedata
import zipfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

from django.db import models
from django.db.models.functions import Cast
from django.urls import reverse

from labapp.approvals.models import Change, Commit, Review
from labapp.base.artifacts import store
from labapp.base.audit.models import Entry
from labapp.catalog.models import Repository
from labapp.datasets.models import Check, Upload, Version
from labapp.datasets.reading import Reading, ReadingOfValues, read_table
from labapp.datasets.table import MAX_BYTES
from labapp.datasets.versions import reading_of
from labapp.fields import JsonText, Text
from labapp.inboxes.models import Arrival, Inbox, Piece
from labapp.lifecycle.history import texts_in_git
from labapp.protocols.models import FrozenProtocol
from labapp.runs.models import OfRun, Purge, Run
from labapp.schedules.models import Round
from labapp.workers.housekeeping.referenced_blobs import blobs_of, unused_blobs
from methods.core.canonical import Json
from methods.core.errors import AssayError

SHORTEST, LONGEST = 3, 1000
STAYS = "It cannot be erased."
IN_GIT = "Assay never rewrites git's history. Remove it there."
UNFINISHED = "It may still hold the text, and goes on by itself. `assay doctor` says what stops it."


@dataclass(frozen=True, order=True)
class Holder:
    kind: str
    name: str
    remedy: str
    page: str = ""
    """Where an admin removes it."""


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold()


class Needle:
    """A text in each spelling that JSON, CSV or XML would give it, in any case."""

    def __init__(self, text: str) -> None:
        forms = {text, text.lower(), text.upper(), text.title()}
        forms |= {unicodedata.normalize(way, each) for each in forms for way in ("NFC", "NFD")}
        for _ in range(3):  # A stored reply or cell can be JSON within JSON.
            forms |= {json.dumps(f, ensure_ascii=a)[1:-1] for f in forms for a in (True, False)}
        forms |= {text.replace('"', '""'), html.escape(text, quote=False)}
        self._forms = set(map(_folded, forms))

    def is_in(self, value: Json) -> bool:
        text = _folded(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))
        return any(form in text for form in self._forms)

    def is_in_bytes(self, data: bytes) -> bool:
        if zipfile.is_zipfile(file := io.BytesIO(data)):  # A workbook, with all its sheets.
            with suppress(zipfile.BadZipFile, RuntimeError), zipfile.ZipFile(file) as archive:
                parts = (archive.open(name).read(MAX_BYTES) for name in archive.namelist())
                return any(self.is_in(part.decode(errors="replace")) for part in parts)
        try:
            return self.is_in(data.decode())
        except UnicodeDecodeError:
            return any(
                self.is_in(data.decode(way, "replace")) for way in ("utf-8", "utf-16", "cp1252")
            )


def find_holders(text: str) -> list[Holder]:
    if not SHORTEST <= len(text := text.strip()) <= LONGEST:
        raise AssayError(f"Give a text of {SHORTEST} to {LONGEST:,} characters.")
    needle = Needle(text)

    @cache
    def in_blob(sha: str) -> bool:
        with suppress(AssayError):
            return needle.is_in_bytes(store.get(sha))
        return False

    found = {*_files(needle, in_blob), *_runs(needle, in_blob), *_records(needle, in_blob)}
    found |= set(_arrivals(needle))
    unused = filter(in_blob, unused_blobs())
    found |= {Holder("unused blob", sha[:12], "assay delete --now") for sha in unused}
    found |= {Holder("unfinished erase of", str(each), UNFINISHED) for each in Purge.objects.all()}
    for repository in Repository.objects.all():
        if any(map(needle.is_in_bytes, texts_in_git(repository))):
            found.add(Holder("repository", repository.name, IN_GIT))
    return sorted(found)


def _matching(table: type[models.Model], key: str, needle: Needle) -> set[Json]:
    """The `key` of each row that has it in a column for outside text."""
    fields = [field for field in table._meta.fields if isinstance(field, Text | JsonText)]
    # Not parsed, so that a damaged row can be searched too.
    columns = [Cast(field.name, models.TextField()) for field in fields]
    rows = table._default_manager.values_list(key, *columns).iterator() if columns else ()
    return {name for name, *values in rows if any(map(needle.is_in, values))}


def _files(needle: Needle, in_blob: Callable[[str], bool]) -> Iterator[Holder]:
    def in_cells(file: Upload | Version, reading: Reading) -> bool:
        with suppress(AssayError):  # Packed, or in an encoding of its own.
            rows = read_table(file.filename, store.get(file.file_sha256), reading).rows
            return any(needle.is_in(cell) for row in rows for cell in row.cells.values())
        return False

    versions, uploads = _matching(Version, "id", needle), _matching(Upload, "id", needle)
    versions |= _matching(Check, "version", needle)
    for version in Version.objects.defer("heldout_hashes"):
        in_row = version.id in versions
        if in_row or in_blob(version.file_sha256) or in_cells(version, reading_of(version)):
            remedy, page = f"assay dataset delete {version.name}", version.get_absolute_url()
            yield Holder("data set", str(version), remedy, f"{page}delete/")
    for upload in Upload.objects.all():
        in_row = upload.id in uploads
        # A workbook that is refused for one number still holds its other cells.
        in_table = (in_cells(upload, kind(log=False)) for kind in (Reading, ReadingOfValues))
        if in_row or in_blob(upload.file_sha256) or any(in_table):
            remedy, page = f"assay dataset delete {upload.name}", upload.get_absolute_url()
            yield Holder("upload", f"{upload}, by {upload.uploader}", remedy, f"{page}delete/")


def _arrivals(needle: Needle) -> Iterator[Holder]:
    for name in _matching(Arrival, "session", needle) | _matching(Piece, "call", needle):
        yield Holder(
            "inbox session", name, f"assay erase {name}", reverse("erase_session", args=[name])
        )
    for name in _matching(Inbox, "name", needle):  # In its settings, or its latest problem.
        yield Holder(
            "inbox", name, f"assay inbox remove {name}", reverse("remove_inbox", args=[name])
        )


def _runs(needle: Needle, in_blob: Callable[[str], bool]) -> Iterator[Holder]:
    ids = _matching(Run, "id", needle) | _written_on(needle)
    ids |= _matching(Round, "run", needle)
    for table in OfRun.__subclasses__():
        ids |= _matching(table, "run", needle)
    protocols = _matching(FrozenProtocol, "sha256", needle)
    runs = list(Run.objects.only("method", "protocol", "erased", "evidence_sha256"))
    # Erased runs show the protocol that they share with another, but cannot erase it.
    shared = {run.protocol_id for run in runs if not run.erased}
    for run in runs:
        in_protocol = run.protocol_id in protocols and not (
            run.erased and run.protocol_id in shared
        )
        if run.id in ids or in_protocol or any(map(in_blob, blobs_of([run]))):
            kind = "try" if run.is_try else "run"
            yield Holder(kind, run.id, f"assay erase {run}", f"{run.get_absolute_url()}erase/")
    for sha in protocols - {run.protocol_id for run in runs}:
        yield Holder("unused protocol", sha[:12], "assay delete")


def _written_on(needle: Needle) -> set[Json]:
    """The runs, corrections and other subjects of the audit log about which someone wrote it."""
    columns = {Change: "id", Review: "change", Commit: "change", Entry: "subject"}
    return {name for table, key in columns.items() for name in _matching(table, key, needle)}


def _records(needle: Needle, in_blob: Callable[[str], bool]) -> Iterator[Holder]:
    """Corrections, and what the audit log says of anything else that is no run."""
    subjects = _written_on(needle) - set(Run.objects.values_list("id", flat=True))
    for change in Change.objects.filter(run=None):
        if change.id in subjects or any(map(in_blob, blobs_of(corrections=[change]))):
            remedy = f"assay erase {change.id}"
            if change.commits.exists():
                remedy += ", but the files that it changed stay, for a rollback"
            yield Holder("correction", change.id, remedy)
        subjects.discard(change.id)
    for subject in subjects:
        is_an_id = len(subject) == 12 and subject.isalnum()
        yield Holder("audit log on", subject, f"assay erase {subject}" if is_an_id else STAYS)
