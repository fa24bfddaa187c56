"""Uploading a file, splitting it into a version, and reading that version back."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import compress

import numpy as np
from django.contrib.auth.models import User
from django.core.files.uploadedfile import UploadedFile
from django.db import transaction
from numpy.typing import NDArray

from labapp.accounts.roles import Visitor, require
from labapp.base.artifacts import holds, store
from labapp.datasets.archive import ZIP, pack
from labapp.datasets.audit import check_giveaways, find_problems
from labapp.datasets.columns import ADDED_PARTS, Columns
from labapp.datasets.conversations import CONVERSATION, Conversations, written_turns
from labapp.datasets.exposure import expose
from labapp.datasets.images import Images
from labapp.datasets.json_table import write_json_lines
from labapp.datasets.models import Exposure, Upload, Version, find_version
from labapp.datasets.ratio_splits import placed_before, remember, remember_if_sound, split_by_ratio
from labapp.datasets.reading import (
    Reading,
    ReadingOfValues,
    check_kind,
    read_every_row,
    read_table,
    table_cases,
)
from labapp.datasets.rows import Hashes, Rows, as_hashes, from_bytes, text_hash
from labapp.datasets.splits import Audited, Ratios, Splits, audit, group_count, grouping_notes
from labapp.datasets.table import Table, check_size
from labapp.datasets.table_checks import check_cells, unsent_columns
from labapp.datasets.typed_answers import Typed, as_stored, keep_typed, with_answers, with_edits
from methods.core.canonical import Json, digest
from methods.core.cases import SPLITS, Case, Split
from methods.core.conversation import transcript
from methods.core.errors import AssayError
from methods.core.images import with_urls
from methods.core.wording import shorten

SAMPLE = 20
PREVIEW = 8
FIRST_SETTINGS = {"encoding", "sheet"}
"""The first release's. Later ones are in a version's hash only when they are used."""
AS_SHOWN = "numbers_as_shown"
"""In the stored reading of a workbook. One that was saved without it is read by its values."""


@dataclass(frozen=True)
class Source:
    """A file, and how to read it."""

    filename: str
    data: bytes
    reading: Reading
    beside: Callable[[str], bytes] | None = None
    """Reads an image by its path from the file's folder. An upload has no folder."""

    @classmethod
    def rewritten(cls, table: Table, reading: Reading, parts: dict[str, str]) -> "Source":
        plain = rewritten_reading(reading, parts)
        stem, lines = _stem(table.name), write_json_lines(table)
        if not table.files:
            return cls(f"{stem}.jsonl", lines, plain)
        return cls(stem + ZIP, pack(table.name, {**table.files, "cases.jsonl": lines}), plain)


def rewritten_reading(reading: Reading, parts: dict[str, str]) -> Reading:
    """For the same table as JSON Lines."""
    return Reading(
        columns=_mapped(parts), system_turns=reading.system_turns, similar=reading.similar
    )


def _stem(filename: str) -> str:
    return re.sub(r"(?i)\.gz$", "", filename).rpartition(".")[0]


def _mapped(parts: dict[str, str]) -> Columns:
    return Columns(**dict.fromkeys(Columns.model_fields, "") | parts)


def dataset_name(name: str, filename: str) -> str:
    name = name.strip() or re.sub(r"[^\w.-]+", "-", _stem(filename)).strip("-.")[:100]
    if not re.fullmatch(r"\w[\w.-]{0,99}", name):
        raise AssayError("Name the data set with up to 100 letters, digits and . _ - only.")
    return name


def receive(visitor: Visitor, name: str, file: "UploadedFile") -> Upload:
    uploader, filename = require(visitor, "run"), file.name or ""
    check_size(filename, file.size or 0)
    check_kind(filename)
    name = dataset_name(name, filename)
    upload = Upload.objects.create(
        name=name, filename=filename, file_sha256=store.put(file.read()), uploader=uploader
    )
    holds.release_on_commit()
    return upload


def table_of(
    source: Upload | Version, reading: Reading, variables: Collection[str] | None = None
) -> Table:
    read = read_every_row if isinstance(source, Version) else read_table
    return read(source.filename, store.get(source.file_sha256), reading, variables)


def split_upload(upload: Upload, reading: Reading, ratios: Ratios) -> Version:
    """Turn an upload into a version. From here on, nobody is shown its held-out rows unasked."""
    source = Source(upload.filename, store.get(upload.file_sha256), reading)
    version = add_version(upload.name, source, ratios, upload.uploader)
    upload.delete()
    return version


def add_version(
    name: str,
    source: Source,
    ratios: Ratios,
    user: User | None,
    placed: Mapping[str, Split] | None = None,
    first_notes: Sequence[str] = (),
) -> Version:
    """`placed` has the split of each case, by its id, if that was settled before."""
    reading = source.reading
    table = read_table(source.filename, source.data, reading, variables=())
    parts = reading.columns.resolve(table)
    conversations = conversations_for(table, reading, source.beside)
    check_cells(table, reading.columns)
    if last := Version.objects.filter(name=name).first():  # It may be the first release's.
        remember_if_sound(Ratios.model_validate(last.ratios), read_version(last, ()).splits)
    cases = table_cases(table, reading.columns, conversations=conversations)
    images, earlier = conversations.images.by_path, typed_under(name)
    # A version holds its cases and their images, without a total or the rest of a log.
    is_rewritten = bool(images or table.is_log or table.total_row)
    whole = table
    if (is_rewritten or earlier) and not table.is_log:
        whole = read_table(source.filename, source.data, reading)
    kept = keep_typed(earlier, whole, parts, cases)
    if kept.answers:
        whole, parts = with_answers(whole, parts, cases, kept.answers)
        cases = [replace(c, expected=kept.answers.get(c.id, c.expected)) for c in cases]
    if placed:
        given = {split: [case for case in cases if placed[case.id] == split] for split in SPLITS}
        splits = audit(given, False, reading.similar).splits
    else:
        splits = split_by_ratio(cases, ratios, placed_before, reading.similar).splits
    if is_rewritten or kept.answers:
        source = Source.rewritten(replace(whole, files=images or table.files), reading, parts)
    else:
        source = replace(source, reading=reading.model_copy(update={"columns": _mapped(parts)}))
    notes = [*first_notes, *table.notes, *conversations.audit(), *kept.notes]
    facts = version_facts(source, splits) | {"ratios": ratios.model_dump(mode="json")}
    facts["typed"] = as_stored(kept.typed)
    sha = digest([facts["file_sha256"], facts["reading"], facts["members_sha256"]])
    with transaction.atomic():
        version, _ = Version.objects.get_or_create(
            name=name, sha256=sha, defaults=facts | {"uploader": user, "notes": notes}
        )
        Version.objects.filter(id=version.id).update(weights_guessed=False)
        (remember if placed else remember_if_sound)(ratios, splits)
        holds.release_on_commit()
    return version


def add_child(
    parent: Version, source: Source, splits: Splits, user: User | None, note: str, **own: Json
) -> Version:
    """The next version after an edit. Raises IntegrityError if a colleague's came first."""
    facts = version_facts(source, splits)
    inherited = {
        "ratios": parent.ratios,
        "weights_guessed": parent.weights_guessed,
        "typed": as_stored(typed_in(parent)),
    }
    with transaction.atomic():
        holds.release_on_commit()
        return Version.objects.create(
            **facts | inherited | own,
            name=parent.name,
            sha256=digest([facts["file_sha256"], facts["reading"], parent.sha256]),
            uploader=user,
            parent=parent,
            notes=[*(parent.notes or ()), note],
        )


def typed_under(name: str) -> list[Typed]:
    """In every version of a data set, since a row may be missing from one and come back."""
    unedited = Version.objects.filter(name=name, child=None).defer("heldout_hashes", "sample")
    return [each for version in unedited for each in typed_in(version)]


def typed_in(version: Version) -> list[Typed]:
    if version.typed is not None or not version.parent:
        return [Typed(**each) for each in version.typed or ()]
    # Earlier releases kept no list, so compare with the version before any edit.
    first = version
    while first.parent:
        first = first.parent
    before, now = (
        {c.id: c.expected for cases in read_version(each, ()).splits.values() for c in cases}
        for each in (first, version)
    )
    edits = {case_id: text for case_id, text in now.items() if text != before[case_id]}
    return with_edits([], *contents(first), edits, version.created)


def split_of(version: Version) -> dict[str, Split]:
    """By the id of each case."""
    members = store.get_json(version.members_sha256)
    return {case_id: split for split in SPLITS for case_id in members[split]}


def contents(version: Version) -> tuple[Table, dict[str, str], list[Case]]:
    """Its whole table, the column of each part, and each row's case."""
    reading = reading_of(version)
    table = table_of(version, reading)
    cases = table_cases(table, reading.columns, conversations=conversations_for(table, reading))
    return table, reading.columns.resolve(table), cases


def check_weights_were_chosen(version: Version) -> None:
    if version.weights_guessed:
        raise AssayError(
            f"{version} weighs its cases by the column `weight`, which was chosen by its name "
            "alone. Save the file again, and name that column only if it says how much each case "
            "counts."
        )


def already_saved(version: Version, began: datetime) -> str:
    """What to say when saving has made nothing new."""
    if version.created >= began:
        return ""
    said = f"Nothing new was saved: this file, read and split this way, is already {version}."
    if (newest := find_version(version.name)) != version:
        said += f" The name alone still means the newest version, {newest}."
    return said


def version_facts(source: Source, splits: Splits) -> dict[str, Json]:
    members = {split: [case.id for case in cases] for split, cases in splits.items()}
    reading = source.reading
    settings = reading.model_dump(mode="json", exclude_defaults=True, exclude={"log"})
    settings |= reading.model_dump(mode="json", include=FIRST_SETTINGS)
    if check_kind(source.filename) in (".xlsx", ZIP) and not isinstance(reading, ReadingOfValues):
        settings[AS_SHOWN] = True
    columns = {part: name for part, name in reading.columns if name or part not in ADDED_PARTS}
    return {
        "filename": source.filename,
        "file_sha256": store.put(source.data),
        "reading": settings | {"columns": columns},
        "members_sha256": store.put_json(members),
        "heldout_hashes": Rows(splits["heldout"]).loosest.tobytes(),
        "sizes": {split: _size(cases) for split, cases in splits.items()},
        "findings": [
            *find_problems(splits),
            *check_giveaways(splits),
            *_held_out_elsewhere(splits),
            *grouping_notes(splits["heldout"]),
        ],
        "sample": [
            {
                "id": case.id,
                "keys": [f"{key:x}" for key in _keys(case)],
                "input": shorten(case.input, 500),
                "expected": shorten(case.expected, 200),
            }
            for case in splits["train"][:SAMPLE]
        ],
    }


def _size(cases: Sequence[Case]) -> dict[str, int]:
    size = {"cases": len(cases), "groups": group_count(cases)}
    if generated := [case.generated for case in cases if case.generated]:
        size |= {"generated": len(generated), "unchecked": generated.count("unchecked")}
    return size


def conversations_for(
    table: Table, reading: Reading, beside: Callable[[str], bytes] | None = None
) -> Conversations:
    return Conversations(reading.system_turns == "keep", Images(beside, table.files))


def reading_of(version: Version) -> Reading:
    stored = {**version.reading, "columns": _mapped(version.reading["columns"]), "log": False}
    return (Reading if stored.pop(AS_SHOWN, False) else ReadingOfValues).model_validate(stored)


def read_version(version: Version, variables: Collection[str]) -> Audited:
    reading = reading_of(version)
    table, members = table_of(version, reading, variables), store.get_json(version.members_sha256)
    conversations = conversations_for(table, reading)
    read = table_cases(table, reading.columns, variables, conversations=conversations)
    cases = {case.id: case for case in read}
    splits = {split: [cases[case_id] for case_id in members[split]] for split in SPLITS}
    warnings = unsent_columns(table, reading.columns, variables)
    return Audited(splits, [], conversations.images.files, warnings)


def _keys(case: Case) -> set[int]:
    return {text_hash(case.input), text_hash(case.input, case.context)}


def not_held_out(cases: Sequence[Case]) -> list[Case]:
    keys = [(number, key) for number, case in enumerate(cases) for key in _keys(case)]
    hidden = _hidden(keys)
    return [case for number, case in enumerate(cases) if number not in hidden]


def _hidden(keys: Sequence[tuple[int, int]]) -> set[int]:
    return set(compress((n for n, _ in keys), _held_out(as_hashes(key for _, key in keys))))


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
    hidden = _hidden(keys)
    # Whoever tunes a prompt reads these, so no later split may test on them.
    expose(Exposure.Kind.ALL_OPENED, [key for number, key in keys if number not in hidden])
    return [
        {name: case[name] for name in ("id", "input", "expected")}
        for number, case in enumerate(version.sample)
        if number not in hidden
    ]


def preview(table: Table) -> list[list[str]]:
    rows = table.rows[:PREVIEW]
    return [[_shown(row.cells.get(column, "")) for column in table.columns] for row in rows]


def _shown(cell: str) -> str:
    with suppress(AssayError):
        if CONVERSATION.match(cell):
            cell = transcript(with_urls(written_turns(cell), lambda url: ""))
    return shorten(cell, 60 if cell.startswith("data:") else 300)
