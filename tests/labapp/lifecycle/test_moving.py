"""`assay move`, and erasing beside a dump, on a real PostgreSQL."""

import json
import shutil
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx2
import pytest

from tests.support.elsewhere import run_elsewhere
from tests.support.project import PROMPT_FILE, assay, wait_for
from tests.support.servers import Postgres
from tests.support.services import needs
from tests.support.world import PROMPT

psycopg = pytest.importorskip("psycopg")


@pytest.fixture
def postgres():
    needs(Postgres.program, "PostgreSQL is not installed")
    with Postgres(durable=False) as server:
        yield server


def ok(*arguments, **options):
    done = assay(*arguments, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def refusal(*arguments):
    done = assay(*arguments)
    assert done.returncode in (2, 3), done.stdout + done.stderr
    return done.stderr


def address_of(dashboard):
    return next(line.split()[3] for line in dashboard.stderr if "is at" in line)


def test_a_home_with_an_applied_run_moves_verifies_and_rolls_back(
    project, elsewhere, postgres, spawn
):
    elsewhere("home")
    home, form = project.folder / "home", {"username": "kim", "password": "a long password"}

    def sql(statement):
        with closing(sqlite3.connect(home / "assay.sqlite3")) as database, database:
            database.execute(statement)

    ok("repo", "add", "app", project.repo)
    ok("user", "add", "kim", "--role", "admin", "--password-stdin", stdin=form["password"])
    token = ok("user", "token", "kim").split()[-1]
    run = run_elsewhere(project, "compare", baseline={"repo": "app", "files": [PROMPT_FILE]})
    ok("approve", run["id"], "--user", "kim", "--reason", "Sound.")
    ok("apply", run["id"])
    queued = json.loads(ok("run", project.protocol("fewshot"), "--detach", "--json"))
    before, dashboard = ok("runs", "--json"), spawn("serve", "--no-worker", "--port", "0")
    with httpx2.Client(base_url=address_of(dashboard), timeout=60, trust_env=False) as web:
        web.get("/login/")
        web.post("/login/", data=form | {"csrfmiddlewaretoken": web.cookies["assay_csrf"]})
        session = {"Cookie": f"assay_session={web.cookies['assay_session']}"}

    assert "postgres://" in refusal("move", "mysql://kim:hunter2@localhost/assay")
    lease = "UPDATE runs_run SET status = '{}', lease_expires = {} WHERE verdict = ''"
    sql(lease.format("running", "'2999-01-01'"))
    assert f"Run {queued['id']} is under way" in refusal("move", postgres.url)
    sql(lease.format("queued", "NULL"))
    with psycopg.connect(postgres.url, autocommit=True) as target:
        target.execute("CREATE TABLE orders AS SELECT 1")
        assert "it has rows in orders" in refusal("move", postgres.url)
        target.execute("DROP TABLE orders")

    # As if it were killed at its last step: the copy is whole, and the old home is still in use.
    shutil.copytree(home, trial := project.folder / "trial")
    elsewhere(trial.name)
    ok("move", postgres.url)
    elsewhere("home", DATABASE_URL=postgres.url)
    assert "assay move" in refusal("runs")
    elsewhere("home")
    assert "1 of 1 finished run verified on PostgreSQL" in ok("move", postgres.url)

    assert "has moved to PostgreSQL" in refusal("delete", "--now")
    assert dashboard.wait(60) == 3
    with pytest.raises(sqlite3.IntegrityError, match="moved"):
        sql("UPDATE runs_run SET stalls = 1")

    elsewhere("home", DATABASE_URL=postgres.url)
    assert ok("runs", "--json") == before
    assert run["evidence_sha256"] in ok("verify", "--all")
    ok("rollback", run["id"])
    assert (project.repo / PROMPT_FILE).read_text() == PROMPT
    assert json.loads(ok("resume", queued["id"], "--json"))["status"] == "finished"
    site = address_of(spawn("serve", "--no-worker", "--port", "0"))
    for headers in (session, {"Authorization": f"Token {token}"}):
        reply = httpx2.get(f"{site}api/v1/runs/", headers=headers, timeout=60, trust_env=False)
        assert reply.json()["count"] == 2


def test_an_erase_beside_a_dump_makes_nobody_wait_and_finishes_later(project, elsewhere, postgres):
    elsewhere("home", DATABASE_URL=postgres.url)
    run = run_elsewhere(project, "compare", question="Is Zuleika routed?")

    def table_files_with_the_name():
        with psycopg.connect(postgres.url, autocommit=True) as admin:
            admin.execute("CHECKPOINT")
        command = ["grep", "-rla", "Zuleika", postgres.folder / "data/base"]
        return subprocess.run(command, capture_output=True).stdout

    # A dump whose output nobody reads stops in the middle, with its locks and its snapshot.
    command = postgres.tool("pg_dump", "-d", postgres.url)
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE) as dump,
        psycopg.connect(postgres.url, autocommit=True) as watcher,
        ThreadPoolExecutor(1) as pool,
    ):
        dump.stdout.read(1)
        erasing, waits = pool.submit(assay, "erase", run["id"]), []
        try:
            waiting = "SELECT relation::regclass FROM pg_locks WHERE NOT granted"
            wait_for(lambda: waits.extend(watcher.execute(waiting)) or waits or erasing.done())
            assert not waits and dump.poll() is None
            assert "unfinished" in erasing.result().stdout and table_files_with_the_name()
        finally:
            dump.stdout.read()
    assert "have been erased" in ok("show", run["id"])
    assert not table_files_with_the_name()
