"""Adding and correcting expected answers, which makes a new version with the same split."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from django.contrib.auth.models import User
from django.db import IntegrityError, transaction
from django.db.models import QuerySet

from labapp.accounts.roles import Visitor, require
from labapp.datasets import versions
from labapp.datasets.columns import folded
from labapp.datasets.exposure import expose, exposed, readers_of
from labapp.datasets.models import Exposure, Unsealing, Version
from labapp.datasets.reading import table_cases
from labapp.datasets.rows import Rows, from_bytes
from labapp.datasets.splits import grouped
from labapp.datasets.table import Row
from labapp.fields import storable
from methods.core.canonical import digest
from methods.core.cases import Case, Split
from methods.core.errors import AssayError
from methods.core.images import data_url, image_urls
from methods.core.wording import count, first_few

LOGGED_REPLY = "reply"


@dataclass(frozen=True)
class OpenCase:
    case: Case
    reply: str
    """The logged one, if there is one."""
    files: Mapping[str, bytes]

    @property
    def images(self) -> list[str]:
        return [data_url(self.files[name]) for name in image_urls(self.case.messages)]


def unsealings(version: Version) -> QuerySet[Unsealing]:
    same_split = {"version__name": version.name, "version__members_sha256": version.members_sha256}
    return Unsealing.objects.filter(**same_split).select_related("reader").order_by("created")


def unseal(visitor: Visitor, version: Version) -> None:
    """Let this person read the held-out cases, which then count as opened."""
    if not unsealings(version).filter(reader=(reader := require(visitor, "run"))).exists():
        heldout = versions.read_version(version, ()).splits["heldout"]
        expose(Exposure.Kind.ALL_OPENED, Rows(heldout).every_key, reader)
        Unsealing.objects.create(version=version, reader=reader)


def cautions(version: Version) -> list[str]:
    keys = from_bytes(version.heldout_hashes)
    if not (opened := len(exposed(Exposure.READ, keys))):
        return []
    by = f", by {first_few(readers)}" if (readers := readers_of(keys)) else ""
    return [
        f"{opened:,} of the held-out cases of {version.name} were opened{by}. They cannot show a "
        "gain for a prompt that a person writes afterwards."
    ]


def is_sealed(user: User, version: Version, split: Split) -> bool:
    return split == "heldout" and not unsealings(version).filter(reader=user).exists()


def open_cases(visitor: Visitor, version: Version, split: Split) -> list[OpenCase]:
    """Those of a split that this person may read and answer."""
    if is_sealed(reader := require(visitor, "run"), version, split):
        raise AssayError("The held-out cases are sealed until you open them.", "forbidden")
    stored, reading = versions.read_version(version, ()), versions.reading_of(version)
    table = versions.table_of(version, reading)
    rows = zip(table_cases(table, reading.columns), table.rows, strict=True)
    replies = {case.id: row.cells.get(LOGGED_REPLY, "") for case, row in rows}
    cases = (
        stored.splits[split] if split == "heldout" else versions.not_held_out(stored.splits[split])
    )
    expose(Exposure.Kind.ALL_OPENED, Rows(cases).every_key, reader)
    return [OpenCase(case, replies[case.id], stored.files) for case in cases]


def save_answers(visitor: Visitor, version: Version, answers: Mapping[str, str]) -> Version:
    """Lay these over whatever colleagues have saved since `version`, unless that would undo it."""
    user, splits = require(visitor, "run"), versions.read_version(version, ()).splits
    sealed = is_sealed(user, version, "heldout")
    seen = {c.id: c.expected for s in splits for c in splits[s] if s != "heldout" or not sealed}
    if unknown := [repr(case_id[:80]) for case_id in answers if case_id not in seen]:
        raise AssayError(f"{version} has no case {first_few(unknown, 3)} that is open to you.")
    edits = {i: storable(text) for i, text in answers.items() if _lines(text) != _lines(seen[i])}
    while True:
        while child := Version.objects.filter(parent=version).first():
            version = child
        try:
            return _edited(user, version, edits, seen)
        except IntegrityError:
            if not Version.objects.filter(parent=version).exists():
                raise


def _lines(text: str) -> Sequence[str]:
    """A text box does not keep line ends."""
    return text.strip().splitlines()


def _edited(
    user: User, version: Version, edits: Mapping[str, str], seen: Mapping[str, str]
) -> Version:
    splits = versions.read_version(version, ()).splits
    now = {case.id: case.expected for cases in splits.values() for case in cases}
    if not (edits := {i: text for i, text in edits.items() if text != now[i]}):
        return version
    if clashes := [f"{i} (now {now[i][:80]!r})" for i in edits if now[i] != seen[i]]:
        raise AssayError(
            f"Someone has meanwhile changed the answer of {first_few(clashes, 5)}, in {version}. "
            "Nothing was saved. Put those back as they were to save the rest.",
            "conflict",
        )
    answers = {**now, **edits}
    source = _with_answers(version, answers)
    similar = source.reading.similar
    splits = {
        split: grouped([replace(c, expected=answers[c.id]) for c in cases], similar)
        for split, cases in splits.items()
    }
    held = sum(case.id in edits for case in splits["heldout"])
    note = f"{user} set {count(len(edits), 'answer')}" + (f", {held:,} held out" if held else "")
    facts = versions.version_facts(source, splits)
    with transaction.atomic():
        return Version.objects.create(
            **facts,
            name=version.name,
            sha256=digest([facts["file_sha256"], facts["reading"], version.sha256]),
            ratios=version.ratios,
            uploader=user,
            parent=version,
            weights_guessed=version.weights_guessed,
            notes=[*(version.notes or ()), f"{note}."],
        )


def _with_answers(version: Version, answers: Mapping[str, str]) -> versions.Source:
    reading = versions.reading_of(version)
    table = versions.table_of(version, reading)
    parts, columns = reading.columns.resolve(table), list(table.columns)
    column = parts.get("expected")
    if column is None or column in (parts.get("messages"), LOGGED_REPLY):
        column = "expected"
        while column in map(folded, columns):
            column += "_"
        columns.append(column)
    rows = [
        Row(row.number, {**row.cells, column: answers[case.id]})
        for case, row in zip(table_cases(table, reading.columns), table.rows, strict=True)
    ]
    edited = replace(table, columns=columns, rows=rows)
    return versions.Source.rewritten(edited, reading, parts | {"expected": column})
