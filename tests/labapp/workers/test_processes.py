"""Assay's processes start together, and leave nothing behind when one is killed."""

import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.contrib.auth import authenticate
from django.utils import timezone

from labapp.base.database import closing_connection
from labapp.console.services import ensure_admin, listen
from labapp.runs.models import Run
from labapp.workers.heartbeats import report_sweep
from labapp.workers.models import Sweep, Worker, is_swept, live_workers
from tests.labapp.sandbox.support import needs_sandbox
from tests.support.processes import descendants_of, is_running
from tests.support.project import children_of, wait_for


def assert_all_end(pids, seconds=60):
    try:
        wait_for(lambda: not any(map(is_running, pids)), seconds)
    finally:
        for pid in filter(is_running, pids):
            os.kill(pid, signal.SIGKILL)


def test_killing_serve_alone_ends_its_children_and_frees_the_port(spawn):
    serve = spawn("serve", "--port", "0")
    said = next(line for line in serve.stderr if "Assay is at" in line)
    port = int(said.split("/")[2].rpartition(":")[2])
    wait_for(lambda: is_swept() and live_workers().exists() and len(descendants_of(serve.pid)) >= 7)
    children = descendants_of(serve.pid)
    serve.kill()
    assert_all_end(children)
    listen("127.0.0.1", port).close()
    assert not Worker.objects.exists(), "it shut down in order"


def test_strict_health_needs_a_sweeper(database, client):
    Worker.objects.create(name="alive:1", places=4, version="1", seen=timezone.now())
    report_sweep()
    assert client.get("/health/?strict").status_code == 200
    Sweep.objects.update(finished="2020-01-01T00:00Z")
    strict = client.get("/health/?strict")
    assert (strict.status_code, strict.json()["sweeper"]) == (503, "down")
    assert client.get("/health/").status_code == 200


@pytest.mark.shared_database
@pytest.mark.shared_database
def test_dashboards_that_start_together_show_one_password(database, capsys):
    together = threading.Barrier(4)

    @closing_connection()
    def start(_):
        together.wait()
        return ensure_admin()

    with ThreadPoolExecutor(4) as pool:
        [admin] = set(pool.map(start, range(4)))
    [shown] = [line for line in capsys.readouterr().err.splitlines() if "the password" in line]
    assert authenticate(username="admin", password=shown.split()[-1]) == admin


SCRIPT = """
import os, signal, time
import assay

def answer(input, files):
    if not sent:
        sent.append(os.kill(os.getpid(), signal.SIGTERM))
    time.sleep(0.05)
    return input

sent = []
assay.run({
    "question": "Does it pause?",
    "method": "measure",
    "models": {"target": answer},
    "baseline": {"text": {"prompt": "Repeat it."}},
    "data": {"heldout": [{"input": f"word {c}", "expected": c} for c in "abcdefghijklmnopqrst"]},
    "budget": {"calls": 100},
}, concurrency=1)
"""


def test_sigterm_pauses_a_run_in_a_program(database, tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    ended = subprocess.run([sys.executable, tmp_path / "script.py"], capture_output=True, text=True)
    assert ended.returncode == 128 + signal.SIGTERM, ended.stderr
    run = Run.objects.get()
    assert (run.status, run.reason) == ("paused", "Interrupted.")


STARTS_A_SANDBOX = """
import asyncio, sys
from labapp.sandbox import bubblewrap
from labapp.sandbox.running import run_command
from methods.core.sandbox import Command

async def stall(info, gate):
    print(flush=True)
    sys.stdin.read()

bubblewrap._let_in = stall
asyncio.run(run_command(Command(argv=("true",)), None))
"""


def test_a_kill_as_a_sandbox_starts_leaves_no_process(tmp_path):
    needs_sandbox()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    env = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen([sys.executable, "-c", STARTS_A_SANDBOX], env=env, **pipes) as worker:
        assert worker.stdout.readline()
        # Bubblewrap has forked the sandbox's first process.
        wait_for(lambda: any(map(children_of, children_of(worker.pid))))
        started = descendants_of(worker.pid)
        worker.kill()
    assert_all_end(started, 10)
