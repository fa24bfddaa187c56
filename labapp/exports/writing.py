"""Writing a finished run's evidence as a zip. The same run gives the same files."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from typing import IO
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from django.conf import settings
from django.template.loader import render_to_string
from django.utils.safestring import mark_safe

from labapp.accounts.roles import Visitor
from labapp.base.artifacts import store
from labapp.evidence.manifest import artifacts_of
from labapp.evidence.opened_cases import open_every_case
from labapp.evidence.queries import case_pairs, matching_cases
from labapp.evidence.summary import run_context
from labapp.evidence.verify import verify
from labapp.exports.layout import EVIDENCE, FORMAT, INDEX, PROTOCOL, REPORT, RUN, RUN_FIELDS, TABLES
from labapp.runs.models import Run
from methods.core.canonical import Json, canonical

SHOWN_CASES = 200


def write_export(run: Run, file: IO[bytes], reader: Visitor | None = None) -> None:
    verify(run)
    open_every_case(run, reader)
    hashes: dict[str, str] = {}
    with ZipFile(file, "w") as archive:
        for name, chunks in _members(run):
            hashes[name] = _add(archive, name, chunks)
        _add(archive, INDEX, _document({"assay_export": FORMAT, "files": hashes}))


def _members(run: Run) -> Iterator[tuple[str, Iterable[bytes]]]:
    yield REPORT, [html_report(run)]
    yield RUN, _document({name: getattr(run, name) for name in RUN_FIELDS})
    yield PROTOCOL, _document(run.protocol.document)
    for name, (relation, columns) in TABLES.items():
        rows = getattr(run, relation).order_by("id").values(*columns).iterator()
        yield name, (f"{canonical(row)}\n".encode() for row in rows)
    names = {sha: f"cases/{split}.json" for split, sha in run.protocol.frozen.cases.items()}
    names[run.evidence_sha256] = EVIDENCE
    for sha in sorted(artifacts_of(run)):
        yield names.get(sha, f"artifacts/{sha}"), [store.get(sha)]


def _document(value: Json) -> list[bytes]:
    return [f"{json.dumps(value, indent=2, sort_keys=True)}\n".encode()]


def _add(archive: ZipFile, name: str, chunks: Iterable[bytes]) -> str:
    info, total = ZipInfo(name), hashlib.sha256()
    info.compress_type, info.external_attr = ZIP_DEFLATED, 0o644 << 16
    with archive.open(info, "w", force_zip64=name in TABLES) as member:
        for chunk in chunks:
            member.write(chunk)
            total.update(chunk)
    return total.hexdigest()


def html_report(run: Run) -> bytes:
    changed = {change: matching_cases(run, change) for change in ("broken", "fixed")}
    context = run_context(run) | {
        "standalone": True,
        "style": mark_safe((settings.ASSETS / "static/assay.css").read_text("utf-8")),
        "changed": [
            (change, case_pairs(run, trials[:SHOWN_CASES]), trials.count())
            for change, trials in changed.items()
        ],
        "claims": [claim.record for claim in run.claims.all()],
    }
    return render_to_string("exports/report.html", context).encode(errors="replace")
