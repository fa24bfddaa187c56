"""What users stored or wrote with a release still works. `make.py` made each numbered folder."""

import importlib
import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path

import httpx2
import pytest

from labapp.exports.checking import verify_export
from tests.releases.scripts import script
from tests.sandbox.support import needs_sandbox
from tests.support.project import assay
from tests.support.provider import ScriptedProvider
from tests.support.warm import Warm
from tests.support.world import PROMPT

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/facts.json"))
EXPORTS = [path for release in RELEASES for path in sorted(release.glob("exports/*.zip"))]
COMMAND = shutil.which("assay", path=Path(sys.executable).parent)


def changes(today, released, path=""):
    """Later versions may add fields, and change none."""
    if isinstance(released, dict) and isinstance(today, dict):
        inner = (changes(today.get(k, ...), old, f"{path}.{k}") for k, old in released.items())
    elif isinstance(released, list) and isinstance(today, list) and len(today) == len(released):
        inner = (changes(*pair, f"{path}[]") for pair in zip(today, released, strict=True))
    else:
        return [] if today == released else [(path, released, today)]
    return [change for found in inner for change in found]


class Installation:
    """A release's home, unpacked, and pointed at where its repository and provider now are."""

    def __init__(self, release, folder, provider):
        self.release, self.folder, self.provider = release, folder, provider
        self.facts = json.loads((release / "facts.json").read_text())
        subprocess.run(["tar", "-xof", release / "installation.tar.xz", "-C", folder], check=True)
        self.sql("UPDATE catalog_repository SET path = ?", str(folder / "app"))
        self.sql("UPDATE catalog_languagemodel SET base_url = ?", provider.url)
        self.sql("UPDATE catalog_languagemodel SET base_url = base_url || '/a' WHERE application")
        self.git("update-index", "--refresh")

    def sql(self, statement, *values):
        with closing(sqlite3.connect(self.folder / "home/assay.sqlite3")) as database, database:
            return database.execute(statement, values).fetchall()

    def git(self, *arguments):
        return subprocess.check_output(["git", "-C", self.folder / "app", *arguments], text=True)

    def assay(self, *arguments):
        done = assay(*arguments)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout) if "--json" in arguments else done.stdout

    @contextmanager
    def served(self):
        with Warm(
            "serve", "--port", "0", "--no-worker", stderr=subprocess.PIPE, text=True
        ) as server:
            try:
                yield next(line.split()[3] for line in server.stderr if "is at" in line).rstrip("/")
            finally:
                server.terminate()


@pytest.fixture(params=RELEASES, ids=lambda release: f"release-{release.name}")
def old(request, tmp_path, monkeypatch):
    own = {"ASSAY_HOME": str(tmp_path / "home"), "DATABASE_URL": "", "REDIS_URL": ""}
    for name, value in own.items():
        monkeypatch.setenv(name, value)
    with closing(ScriptedProvider(script)) as provider:
        yield Installation(request.param, tmp_path, provider)


def test_every_run_opens_as_it_was_and_verifies(old):
    today = {run["id"]: run for run in old.assay("runs", "--json")}
    for run in (*old.facts["runs"].values(), *old.facts["paused"].values()):
        assert not changes(today[run["id"]], run), run["question"]
    finished = len(old.facts["runs"])
    assert f"{finished} of {finished} finished runs verified" in old.assay("verify", "--all")
    assert not old.provider.requests


def test_every_page_of_every_run_opens(old):
    assay("user", "password", "admin", "--password-stdin", stdin="a long password\n")
    with old.served() as site, httpx2.Client(base_url=site, timeout=60, trust_env=False) as web:
        web.get("/login/")
        form = {"username": "admin", "password": "a long password"}
        web.post("/login/", data=form | {"csrfmiddlewaretoken": web.cookies["assay_csrf"]})
        for run in (*old.facts["runs"].values(), *old.facts["paused"].values()):
            for page in ("", "cases/", "ledger/", "steps/", "report/", "report.md", "cases.csv"):
                assert web.get(f"/runs/{run['id']}/{page}").status_code == 200, (run["id"], page)
        assert old.facts["dataset"]["sha256"][:12] in web.get("/datasets/1/").text


@pytest.mark.once
@pytest.mark.parametrize("export", EXPORTS, ids=lambda path: f"{path.parts[-3]}-{path.stem}")
def test_every_export_verifies(database, export):
    run = json.loads((export.parents[1] / "facts.json").read_text())["runs"][export.stem]
    assert f"Evidence {run['evidence_sha256']} verifies" in verify_export(export)[0]


def test_paused_runs_resume_and_pay_for_nothing_twice(old):
    needs_sandbox()
    for name, paused in old.facts["paused"].items():
        before, whole = len(old.provider.requests), old.facts["runs"][name]
        run = old.assay("resume", paused["id"], "--json")
        assert (run["status"], run["verdict"]) == ("finished", whole["verdict"]), name
        assert (run["candidate"], run["claims"]) == (whole["candidate"], whole["claims"]), name
        answered = paused["usage"]["calls"] - 1  # The last was refused.
        assert 0 < answered < whole["usage"]["calls"]
        assert len(old.provider.requests) - before == whole["usage"]["calls"] - answered, name
        old.assay("verify", run["id"])


def test_applied_changes_roll_back_and_a_waiting_one_applies(old):
    runs = old.facts["runs"]
    old.assay("rollback", runs["applied"]["id"])
    assert old.git("ls-files").split() == ["applied.md", "branched.md", "route.md"]
    old.assay("rollback", runs["branched"]["id"])
    assert old.git("show", "assay/rules:branched.md") == PROMPT
    for name in ("evolve", "judged", "race"):
        old.assay("approve", runs[name]["id"], "--user", "admin", "--reason", "Still good.")
    old.assay("apply", runs["evolve"]["id"])
    assert "Send green tickets to shipping." in old.git("show", "HEAD:route.md")
    assert not old.git("status", "--porcelain")


def test_protocol_files_freeze_to_the_same_experiment(old):
    needs_sandbox()
    old.git("reset", "--hard", "HEAD^")  # To the baseline from before the apply.
    documents = (
        "SELECT document FROM protocols_frozenprotocol JOIN runs_run ON protocol_id = sha256 "
        "WHERE id = ?"
    )
    for name, run in old.facts["runs"].items():
        again = old.assay("run", old.folder / f"protocols/{name}.yaml", "--detach", "--json")
        today, released = (json.loads(old.sql(documents, r["id"])[0][0]) for r in (again, run))
        if today["method"]["version"] > released["method"]["version"]:  # A new run takes its mends.
            released["method"] |= {k: today["method"][k] for k in ("version", "prompts_sha256")}
        assert not changes(today, released), name


def test_a_users_program_still_runs(old):
    with old.served() as site:
        program = [sys.executable, old.release / "program.py", COMMAND, site]
        subprocess.run(program, cwd=old.folder / "protocols", env=os.environ, check=True)


@pytest.mark.parametrize("release", RELEASES, ids=lambda release: f"release-{release.name}")
def test_every_public_name_of_the_methods_package_still_imports(release):
    names = json.loads((release / "names.json").read_text())
    missing = [
        f"{module}.{name}"
        for module, defined in names.items()
        for name in defined
        if not hasattr(importlib.import_module(module), name)
    ]
    assert len(names) > 100
    assert missing == []
