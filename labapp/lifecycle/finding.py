"""Finding what holds a text, such as a customer's address. It names holders and quotes nothing."""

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

from labapp.approvals.models import Change, Commit, Review
from labapp.base.artifacts import store
from labapp.base.audit.models import Entry
from labapp.datasets.models import Upload, Version
from labapp.datasets.reading import Reading, read_table
from labapp.datasets.table import MAX_BYTES
from labapp.datasets.versions import reading_of
from labapp.evidence.manifest import artifacts_of
from labapp.fields import JsonText, Text
from labapp.lifecycle.deleting import unused_blobs
from labapp.protocols.models import FrozenProtocol
from labapp.runs.models import TRY, OfRun, Run
from methods.core.canonical import Json
from methods.core.errors import AssayError

SHORTEST, LONGEST = 3, 1000
STAYS = "It cannot be erased."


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
        for _ in range(2):  # A reply or a cell can be JSON within JSON.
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
    found |= {
        Holder("unused blob", s[:12], "assay delete --now") for s in filter(in_blob, unused_blobs())
    }
    return sorted(found)


def _matching(table: type[models.Model], key: str, needle: Needle) -> set[Json]:
    """The `key` of each row that has it in a column for outside text."""
    columns = [f.name for f in table._meta.fields if isinstance(f, Text | JsonText)]
    rows = table._default_manager.values_list(key, *columns).iterator() if columns else ()
    return {name for name, *values in rows if any(map(needle.is_in, values))}


def _files(needle: Needle, in_blob: Callable[[str], bool]) -> Iterator[Holder]:
    def in_cells(file: Upload | Version, reading: Reading) -> bool:
        with suppress(AssayError):  # Packed, or in an encoding of its own.
            rows = read_table(file.filename, store.get(file.file_sha256), reading).rows
            return any(needle.is_in(cell) for row in rows for cell in row.cells.values())
        return False

    for version in Version.objects.defer("heldout_hashes"):
        if in_blob(version.file_sha256) or in_cells(version, reading_of(version)):
            remedy, page = f"assay dataset delete {version.name}", version.get_absolute_url()
            yield Holder("data set", str(version), remedy, f"{page}delete/")
    for upload in Upload.objects.all():
        if in_blob(upload.file_sha256) or in_cells(upload, Reading(log=False)):
            remedy, page = f"assay dataset delete {upload.name}", upload.get_absolute_url()
            yield Holder("upload", f"{upload}, by {upload.uploader}", remedy, f"{page}delete/")


def _runs(needle: Needle, in_blob: Callable[[str], bool]) -> Iterator[Holder]:
    ids = _matching(Run, "id", needle)
    for table in OfRun.__subclasses__():
        ids |= _matching(table, "run", needle)
    for run in (
        Run.objects.filter(erased=None).select_related("protocol").defer("metrics").iterator()
    ):
        if run.id in ids or any(map(in_blob, artifacts_of(run))):
            kind = "try" if run.method == TRY else "run"
            yield Holder(kind, run.id, f"assay erase {run}", f"{run.get_absolute_url()}erase/")


def _records(needle: Needle, in_blob: Callable[[str], bool]) -> Iterator[Holder]:
    """What people wrote themselves, and what an erased run keeps."""
    for change in Change.objects.filter(run=None):
        blobs = {*store.bundle_blobs(change.before), *store.bundle_blobs(change.after)}
        if any(map(in_blob, [*blobs, *change.sources.values()])):
            yield Holder("correction", change.id, STAYS)
    for kind, table, key in (
        ("question of", Change, "id"),
        ("review of", Review, "change"),
        ("commit of", Commit, "change"),
        ("audit log on", Entry, "subject"),
    ):
        yield from (Holder(kind, name, STAYS) for name in _matching(table, key, needle))
    protocols = _matching(FrozenProtocol, "sha256", needle)
    for name in Run.objects.filter(protocol__in=protocols).values_list("id", flat=True):
        yield Holder("settings of run", name, f"assay delete {name}, unless it was applied")
