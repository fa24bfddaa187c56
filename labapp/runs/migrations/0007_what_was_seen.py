"""Fills the record of seen rows, and of each look's answers, from what earlier releases stored."""

from contextlib import suppress
from typing import Any

from django.db import migrations

from labapp.datasets.rows import Hashes, Rows, from_bytes
from labapp.protocols.cases import get_cases
from labapp.protocols.edits import answer_keys
from methods.core.canonical import sha256
from methods.core.errors import AssayError


def fill(apps: Any, _: object) -> None:
    def table(name: str) -> Any:
        return apps.get_model(name).objects

    def expose(kind: str, keys: Hashes, reader: str, at: object) -> None:
        same = {"kind": kind, "reader": reader, "sha256": sha256(keys.tobytes())}
        table("datasets.Exposure").get_or_create(
            **same, defaults={"hashes": keys.tobytes(), "at": at}
        )

    def input_set(keys: Hashes) -> Any:
        sets, hashes = table("protocols.InputSet"), keys.tobytes()
        return sets.get_or_create(sha256=sha256(hashes), defaults={"hashes": hashes})[0]

    def of_protocol(document: Any, runs: Any) -> None:
        cases, ids = document["cases"], list(runs.values_list("id", flat=True))
        trials = table("runs.Trial").filter(run_id__in=runs)
        for split in cases.keys() - {"heldout"}:
            if trials.filter(stage=split).exists():
                expose("trained", Rows(get_cases(cases[split])).every_key, "", runs[0].created)
        if "heldout" in cases:
            rows = Rows(heldout := get_cases(cases["heldout"]))
            answered, answers = answer_keys(heldout, rows)
            table("protocols.Look").filter(run_id__in=ids).update(
                answered=input_set(answered),
                answers=input_set(answers),
                answered_cases=int(rows.among(answered).sum()),
            )
            for entry in (
                table("audit.Entry").filter(subject__in=ids, action="exported").order_by("at")
            ):
                expose("all_opened", rows.every_key, "", entry.at)

    for protocol in table("protocols.FrozenProtocol").order_by("frozen_at").iterator():
        if (runs := table("runs.Run").filter(protocol=protocol, erased=None)).exists():
            with suppress(AssayError):  # A run whose cases are damaged must not stop the upgrade.
                of_protocol(protocol.document, runs)
    kept = table("runs.Run").filter(verdict="keep").values("id")
    table("protocols.Look").filter(run_id__in=kept).update(kept=True)
    for each in table("datasets.Unsealing").order_by("created"):
        keys = from_bytes(each.version.heldout_hashes)
        expose("all_opened", keys, each.reader.username, each.created)
    for version in table("datasets.Version").all():
        if str(version.reading["columns"].get("weight")).strip().casefold() == "weight":
            table("datasets.Version").filter(id=version.id).update(weights_guessed=True)


class Migration(migrations.Migration):
    dependencies = [
        ("runs", "0006_link_datasets"),
        ("audit", "0002_longer_subjects"),
        ("datasets", "0004_exposures"),
        ("protocols", "0003_answers_of_looks"),
    ]

    operations = [migrations.RunPython(fill, migrations.RunPython.noop)]
