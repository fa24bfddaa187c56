"""Evidence that travels."""

import io
import json
import zipfile

import pytest

from labapp.approvals.actions import act_on
from labapp.base.artifacts import store
from labapp.evidence.manifest import seal_evidence
from labapp.exports import layout
from labapp.exports.checking import verify_export
from labapp.exports.reading import Export
from labapp.protocols.models import FrozenProtocol
from labapp.runs.models import find_run
from methods.core.canonical import digest, sha256
from methods.core.errors import AssayError
from tests.support.exports import check_here, exported, rezip
from tests.support.project import PROMPT_FILE, assay
from tests.support.world import PROMPT

REPLY = b'"text":"billing"'


def test_it_verifies_in_a_fresh_installation_and_matches_the_commit(project, account, monkeypatch):
    run, file = project.run("ace"), project.folder / "out/evidence.zip"
    for action in ("approve", "apply"):
        act_on(run.change, action, account("reviewer", action), "Sound.")
    assert assay("export", run.id, file).returncode == 0
    sent = len(project.provider.requests)

    monkeypatch.setenv("ASSAY_HOME", str(project.folder / "fresh"))
    monkeypatch.setenv("DATABASE_URL", "")
    verified = assay("verify", file)
    recorded = project.git("log", "-1", "--format=%(trailers:key=Assay-Evidence,valueonly)").strip()
    assert (verified.returncode, verified.stderr) == (0, "")
    assert f"Evidence {recorded} verifies" in verified.stdout
    assert ("80 held-out scores were recomputed" in verified.stdout, "Note" in verified.stdout) == (
        True,
        False,
    )
    assert len(project.provider.requests) == sent

    files = exported(run)
    files["run.json"] = files["run.json"].replace(b'"keep"', b'"discard"')
    changed = assay("verify", rezip(file, files))
    assert (changed.returncode, "verdict changed from keep to discard" in changed.stderr) == (
        3,
        True,
    )


@pytest.mark.parametrize(
    ("name", "old", "new", "said"),
    [
        ("steps.jsonl", REPLY, b'"text":"sales"', r"step confirm/case/\S+ has changed"),
        (
            "trials.jsonl",
            b'"score":0.0',
            b'"score":1.0',
            r"reply of confirm/\S+ scores 0.0, not 1.0",
        ),
        ("requests.jsonl", b"Route the", b"Ignore the", "request text .* has changed"),
        ("cases/heldout.json", b"billing", b"sales", "cases/heldout.json has changed"),
        ("protocol.json", b"0.95", b"0.5", "the protocol has changed"),
        ("ledger.jsonl", b'"supported"', b'"falsified"', "the claims changed"),
        ("report.html", b"Keep", b"Discard", "report.html has changed"),
        ("calls.jsonl", b'"attempt":1', b'"attempt":[]', "cannot be read"),
        ("run.json", b"{", b"[", "run.json has changed"),
    ],
)
def test_a_change_is_named(project, name, old, new, said):
    run = project.run()
    files = exported(run)
    assert old in files[name]
    files[name] = files[name].replace(old, new, 1)
    with pytest.raises(AssayError, match=said) as refusal:
        check_here(run, files, project.folder)
    assert refusal.value.code == "conflict"


@pytest.mark.parametrize("forged", ["verdict", "score", "scorer"])
def test_a_forger_who_renews_every_hash_is_still_found_out(project, monkeypatch, forged):
    run, marker = project.run(decision={"minimum_effect": 0.75}), project.folder / "ran"
    said = "the recorded scores give inconclusive, not keep"
    run.verdict = "keep"
    if forged == "score":
        run.trials.filter(stage="baseline").update(score=0)
        said = "scores 1.0, not 0.0"
    if forged == "scorer":
        project.write({"mine.py": f"open({str(marker)!r}, 'w')\ndef score(a, b): return 1\n"})
        location = f"{project.folder}/mine.py:score"
        scorer = {"name": "python", "function": location, "location": location}
        document = run.protocol.document | {"scorer": scorer}
        run.protocol = FrozenProtocol.objects.create(sha256=digest(document), document=document)
        said = "claim that the python scorer can be recomputed"
    run.save()
    seal_evidence(run)
    monkeypatch.setattr("labapp.exports.writing.verify", lambda run: None)
    with pytest.raises(AssayError, match=said):
        check_here(run, exported(find_run(run.id)), project.folder)
    assert not marker.exists()


def test_a_report_that_was_edited_along_with_its_hash_is_pointed_out(project):
    run = project.run()
    files = exported(run)
    index, files["report.html"] = json.loads(files["index.json"]), b"<h1>All is well</h1>"
    index["files"]["report.html"] = sha256(files["report.html"])
    files["index.json"] = json.dumps(index).encode()
    assert "rely on the lines above" in check_here(run, files, project.folder)[-1]


def test_a_folder_that_was_zipped_again_still_verifies(project):
    run = project.run("fewshot")
    files = {f"evidence/{name}": data for name, data in exported(run).items()}
    litter = {"evidence/": b"", "evidence/.DS_Store": b"x", "__MACOSX/evidence/._index.json": b"x"}
    assert len(check_here(run, files | litter, project.folder)) == 2


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({"notes.txt": b""}, "has no index.json"),
        ({"index.json": b"{}", "../outside": b""}, "leads outside"),
        ({"index.json": b"{}", "/etc/absolute": b""}, "leads outside"),
        ({"index.json": b"{}", "steps.jsonl": b"0" * 2001}, "unpacks to more than"),
        ({"index.json": b"{}", "artifacts/a": b"0" * 1001}, "more than 1,000 bytes"),
        ({"index.json": b"{}", **{f"f{n}": b"" for n in range(5)}}, "more than 5 files"),
        ({"index.json": b'{"assay_export": 2}'}, "later version"),
    ],
)
def test_reading_is_bounded(tmp_path, monkeypatch, files, said):
    for name, limit in {"MOST_BYTES": 2000, "MOST_FILE_BYTES": 1000, "MOST_FILES": 5}.items():
        monkeypatch.setattr(layout, name, limit)
    with pytest.raises(AssayError, match=said) as refusal:
        verify_export(rezip(tmp_path / "odd.zip", files))
    assert refusal.value.code == "bad_input"


def test_a_bad_copy_is_called_damaged(tmp_path):
    with zipfile.ZipFile(file := tmp_path / "copy.zip", "w") as archive:
        archive.writestr("index.json", '{"assay_export": 1}')
    file.write_bytes(file.read_bytes().replace(b"assay_export", b"assay_exporT"))
    with pytest.raises(AssayError, match=r"damaged.*index\.json"):
        verify_export(file)


def test_other_files_are_refused(tmp_path):
    whole = rezip(tmp_path / "whole.zip", {"index.json": b"{}"}).read_bytes()
    (tmp_path / "half.zip").write_bytes(whole[: len(whole) // 2])
    with zipfile.ZipFile(tmp_path / "lzma.zip", "w", zipfile.ZIP_LZMA) as archive:
        archive.writestr("index.json", "{}")
    for name, said in {
        "half.zip": "only part",
        "lzma.zip": "deflate",
        "none.zip": "No such",
    }.items():
        with pytest.raises(AssayError, match=said):
            Export(tmp_path / name)


def test_pages_export_only_cases_that_were_used(project, client, account):
    client.force_login(account("runner"))
    used = project.run()
    project.write({f"draft/{PROMPT_FILE}": PROMPT})
    unused = project.run()
    assert (unused.status, client.get(f"/runs/{unused}/export/").status_code) == ("finished", 409)
    for path in (f"/runs/{used}/export/", f"/api/v1/runs/{used}/export/"):
        with zipfile.ZipFile(io.BytesIO(client.get(path).getvalue())) as archive:
            assert archive.read("evidence.json") == store.get(used.evidence_sha256)


def test_the_report_stands_alone_and_text_stays_text(project, browser):
    run = project.run(question="Is <script>alert(1)</script> better?")
    project.write({"report.html": exported(run)["report.html"]})
    tab, asked = browser.new_page(), []
    tab.on("request", lambda request: asked.append(request.url))
    tab.goto((project.folder / "report.html").as_uri())
    assert tab.get_by_role("heading", level=1).inner_text() == run.question
    assert "Send amber tickets to billing." in tab.locator(".diff").inner_text()
    assert tab.locator("script, [src], a[href]:not([href^='#'])").count() == 0
    assert len(asked) == 1
