"""Uploading a file, splitting it into a version, and reading that version back."""

import re
from collections.abc import Collection
from itertools import compress

import numpy as np
from django.core.files.uploadedfile import UploadedFile
from django.db import transaction
from numpy.typing import NDArray

from labapp.accounts.roles import Visitor, require
from labapp.base.artifacts import store
from labapp.datasets.columns import Columns
from labapp.datasets.findings import find_problems
from labapp.datasets.giveaways import check_giveaways
from labapp.datasets.models import Upload, Version
from labapp.datasets.placing import placed_before, remember, split_by_ratio
from labapp.datasets.reading import Reading, check_kind, read_table, table_cases, unsent_columns
from labapp.datasets.rows import Hashes, Rows, as_hashes, from_bytes, text_hash
from labapp.datasets.splits import Audited, Ratios, Splits, group_count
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
    if last := Version.objects.filter(name=upload.name).first():  # It may be the first release's.
        remember(Ratios.model_validate(last.ratios), read_version(last, ()).splits)
    splits = split_by_ratio(table_cases(table, reading.columns), ratios, placed_before).splits
    warnings = check_giveaways(splits)
    # The first release had no slices, and the same file must give the same version.
    unmapped = dict.fromkeys(Columns.model_fields.keys() - {"slice"}, "")
    members = {split: [case.id for case in cases] for split, cases in splits.items()}
    members_sha256 = store.put_json(members)
    facts = {
        "filename": upload.filename,
        "file_sha256": upload.file_sha256,
        "reading": reading.model_dump(mode="json") | {"columns": unmapped | parts},
        "ratios": ratios.model_dump(mode="json"),
        "members_sha256": members_sha256,
        "heldout_hashes": Rows(splits["heldout"]).loosest.tobytes(),
        "sizes": {s: {"cases": len(c), "groups": group_count(c)} for s, c in splits.items()},
        "findings": [*find_problems(splits), *warnings, *_held_out_elsewhere(splits)],
        "sample": [
            {
                "id": case.id,
                "keys": [
                    f"{key:x}"
                    for key in {text_hash(case.input), text_hash(case.input, case.context)}
                ],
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
        remember(ratios, splits)
        upload.delete()
    return version


def read_version(version: Version, variables: Collection[str]) -> Audited:
    columns = {"slice": ""} | version.reading["columns"]
    reading = Reading.model_validate(version.reading | {"columns": columns})
    table, members = table_of(version, reading), store.get_json(version.members_sha256)
    cases = {case.id: case for case in table_cases(table, reading.columns, variables)}
    splits = {split: [cases[case_id] for case_id in members[split]] for split in SPLITS}
    return Audited(splits, [], warnings=unsent_columns(table, reading.columns, variables))


def _held_out(keys: Hashes) -> NDArray[np.bool_]:
    """Which of these any version of any data set holds out."""
    found = np.zeros(len(keys), bool)
    for hashes in Version.objects.values_list("heldout_hashes", flat=True).iterator(chunk_size=20):
        found |= np.isin(keys, from_bytes(hashes))
    return found


def _held_out_elsewhere(splits: Splits) -> list[str]:
    shown = Rows([*splits["train"], *splits["validation"]])
    if not (held := int((_held_out(shown.loosest) | _held_out(shown.identities)).sum())):
        return []
    return [
        f"Another version holds out {held:,} of these training and validation cases. They are not "
        "shown here, and a run on this version counts as a look at them."
    ]


def visible_sample(version: Version) -> list[dict[str, str]]:
    """Its few training cases, but for any that another split of the same rows holds out."""
    keys = [
        (number, int(key, 16))
        for number, case in enumerate(version.sample)
        for key in case.get("keys", [f"{text_hash(case['input']):x}"])
    ]
    hidden = set(compress((n for n, _ in keys), _held_out(as_hashes(key for _, key in keys))))
    return [
        {name: case[name] for name in ("id", "input", "expected")}
        for number, case in enumerate(version.sample)
        if number not in hidden
    ]


def preview(table: Table) -> list[list[str]]:
    rows = table.rows[:PREVIEW]
    return [[shorten(row.cells.get(column, ""), 300) for column in table.columns] for row in rows]
