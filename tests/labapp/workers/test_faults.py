import json
import os
import shlex
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from labapp.protocols import looks
from tests.support.project import wait_for
from tests.support.recovery import hold_after
from tests.support.servers import Postgres, Redis
from tests.support.services import needs
from tests.support.warm import ASSAY


def test_a_short_storm_loses_nothing():
    needs(Postgres.program and Redis.program, "PostgreSQL and Redis are not both installed")
    needs(shutil.which("bwrap"), "bubblewrap is not installed")
    pytest.importorskip("gepa")
    command = [sys.executable, "-m", "benchmarks.faults", "--runs", "6", "--faults", "22"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "22 faults" in done.stdout


def test_two_confirmations_that_race_get_different_looks(project, monkeypatch):
    experiment = project.propose().experiment
    both_have_counted, count = threading.Barrier(2), looks._earlier

    def count_at_once(heldout, earlier):
        if not earlier:
            both_have_counted.wait(30)
        return count(heldout, earlier)

    def look(run_id):
        try:
            return looks.take_look(run_id, experiment, experiment.draft)
        finally:
            connection.close()

    monkeypatch.setattr(looks, "_earlier", count_at_once)
    with ThreadPoolExecutor(2) as pool:
        assert sorted(pool.map(look, ["one", "other"])) == [1, 2]


ON_A_SMALL_DISK = """
{assay} model add scripted --base-url {url} --model scripted --concurrency 4 >&2
{assay} run {protocol} --json >first.json &
read _; cat /dev/zero >"$ASSAY_HOME/filler"; echo full
wait $!; echo $?
rm "$ASSAY_HOME/filler"
read run; {assay} resume $run --json >second.json && {assay} verify $run
"""


def test_a_full_disk_stops_a_run_and_loses_no_recorded_step(project):
    needs(shutil.which("bwrap"), "bubblewrap is not installed")
    provider, home = project.provider, project.folder / "small"
    protocol = project.protocol(baseline={"dir": "app", "files": ["prompts/route.md"]})
    script = ON_A_SMALL_DISK.format(
        assay=shlex.join(ASSAY), url=provider.url, protocol=protocol.name
    )
    small_disk = ["bwrap", "--dev-bind", "/", "/", "--size", "16000000", "--tmpfs", home]
    settings = {"ASSAY_HOME": str(home), "DATABASE_URL": "", "ASSAY_LEASE_SECONDS": "0.5"}
    release, pipes = hold_after(provider, 30), {"stdin": -1, "stdout": -1, "stderr": -1}
    command = [*small_disk, "--die-with-parent", "sh", "-c", script]
    with subprocess.Popen(
        command, cwd=project.folder, env=os.environ | settings, text=True, **pipes
    ) as shell:
        wait_for(lambda: len(provider.requests) == 34)
        print(file=shell.stdin, flush=True)
        assert shell.stdout.readline() == "full\n"
        release.set()
        assert shell.stdout.readline() == "1\n"
        first = json.loads((project.folder / "first.json").read_text())
        _, errors = shell.communicate(first["id"] + "\n", timeout=120)
    second = json.loads((project.folder / "second.json").read_text())
    assert (shell.returncode, "disk is full" in errors, "Traceback" in errors) == (0, True, False)
    assert (first["verdict"], second["verdict"]) == (None, "keep")
    assert second["usage"]["calls"] == len(provider.requests) <= 80 + 4


@pytest.mark.parametrize("service", [["worker"], ["serve", "--no-worker", "--port", "0"]])
def test_a_service_that_starts_before_its_database_waits_for_it(spawn, tmp_path, service):
    needs(Postgres.program, "PostgreSQL is not installed")
    postgres = Postgres(durable=False)
    own = {"ASSAY_HOME": str(tmp_path), "DATABASE_URL": postgres.url, "ASSAY_LEASE_SECONDS": "20"}
    process = spawn(*service, env=os.environ | own)
    assert "Waiting for the database" in process.stderr.readline()

    with postgres:
        table = "workers_worker" if service == ["worker"] else "auth_user"
        rows = postgres.tool("psql", "-U", "assay", "-Atc", f"TABLE {table}", "postgres")
        wait_for(lambda: subprocess.run(rows, capture_output=True).stdout, 60)
        assert process.poll() is None
