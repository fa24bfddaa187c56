"""Uploading a file, splitting it into a version, and reading that version back."""

import re
from collections.abc import Collection

from django.core.files.uploadedfile import UploadedFile
from django.db import transaction

from labapp.accounts.roles import Visitor, require
from labapp.base.artifacts import store
from labapp.datasets.columns import Columns
from labapp.datasets.findings import find_problems
from labapp.datasets.models import Upload, Version
from labapp.datasets.reading import Reading, check_kind, read_table, table_cases
from labapp.datasets.splits import Ratios, Splits, group_count, input_hashes, split_by_ratio
from labapp.datasets.table import Table, check_size
from methods.core.canonical import digest
from methods.core.cases import SPLITS
from methods.core.errors import AssayError
from methods.core.wording import shorten

SAMPLE = 20
PREVIEW = 8


def receive(visitor: Visitor, name: str, file: "UploadedFile") -> Upload:
    uploader, filename = require(visitor, "run"), file.name or ""
    check_size(filename, file.size or 0)
    check_kind(filename)
    name = name.strip() or re.sub(r"[^\w.-]+", "-", filename.rpartition(".")[0]).strip("-.")[:100]
    if not re.fullmatch(r"\w[\w.-]{0,99}", name):
        raise AssayError("Name the data set with up to 100 letters, digits and . _ - only.")
    return Upload.objects.create(
        name=name, filename=filename, file_sha256=store.put(file.read()), uploader=uploader
    )


def table_of(source: Upload | Version, reading: Reading) -> Table:
    return read_table(source.filename, store.get(source.file_sha256), reading)


def split_upload(upload: Upload, reading: Reading, ratios: Ratios) -> Version:
    """Turn an upload into a version. From here on, nobody is shown its held-out rows."""
    table = table_of(upload, reading)
    parts = reading.columns.resolve(table.name, table.columns)
    splits = split_by_ratio(table_cases(table, reading.columns), ratios).splits
    members = {split: [case.id for case in cases] for split, cases in splits.items()}
    members_sha256 = store.put_json(members)
    facts = {
        "filename": upload.filename,
        "file_sha256": upload.file_sha256,
        "reading": reading.model_dump(mode="json")
        | {"columns": dict.fromkeys(Columns.model_fields, "") | parts},
        "ratios": ratios.model_dump(mode="json"),
        "members_sha256": members_sha256,
        "heldout_hashes": input_hashes(splits["heldout"]).tobytes(),
        "sizes": {s: {"cases": len(c), "groups": group_count(c)} for s, c in splits.items()},
        "findings": find_problems(splits),
        "sample": [
            {
                "id": case.id,
                "input": shorten(case.input, 500),
                "expected": shorten(case.expected, 200),
            }
            for case in splits["train"][:SAMPLE]
        ],
        "uploader": upload.uploader,
    }
    sha = digest([upload.file_sha256, facts["reading"], members_sha256])
    with transaction.atomic():
        version, _ = Version.objects.get_or_create(name=upload.name, sha256=sha, defaults=facts)
        upload.delete()
    return version


def read_version(version: Version, variables: Collection[str]) -> Splits:
    reading = Reading.model_validate(version.reading)
    cases = {c.id: c for c in table_cases(table_of(version, reading), reading.columns, variables)}
    members = store.get_json(version.members_sha256)
    return {split: [cases[case_id] for case_id in members[split]] for split in SPLITS}


def preview(table: Table) -> list[list[str]]:
    rows = table.rows[:PREVIEW]
    return [[shorten(row.cells.get(column, ""), 300) for column in table.columns] for row in rows]
