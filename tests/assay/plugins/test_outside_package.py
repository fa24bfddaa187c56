"""Someone else's package adds a method, a task and a scorer through entry points."""

import json
import os
import subprocess
import sys
from pathlib import Path

from labapp.evidence.requirements import why_unproven
from labapp.runs.models import find_run
from tests.support.services import UV, needs
from tests.support.warm import ASSAY
from tests.support.world import RULES, scripted_model


def test_it_is_installed_and_runs_to_a_verdict(project, tmp_path, client, account):
    needs(UV, "uv is not installed")
    packages, source = tmp_path / "packages", Path(__file__).parent / "outside"
    install = ["pip", "install", "--quiet", "--python", sys.executable, "--target", packages]
    subprocess.run([UV, *install, source], check=True)

    def with_it(*arguments):
        env = os.environ | {"PYTHONPATH": str(packages)}
        return subprocess.run([*ASSAY, *arguments], env=env, capture_output=True, text=True)

    project.provider.script = lambda seen: f"{scripted_model(seen)} is the queue."
    own = {"task": "second_try", "scorer": "first_word"}
    done = with_it("run", project.protocol("remind", options={"lines": RULES.splitlines()}, **own))
    assert "It tried 4 reminders." in done.stdout, done.stderr
    run = find_run(json.loads(with_it("runs", "--json").stdout)[0]["id"])
    assert (run.verdict, run.change.state, run.result.candidate) == ("keep", "waiting", 1)
    assert run.usage.calls == 2 * (5 * 12 + 2 * 40)
    assert "80 held-out scores were recomputed" in with_it("verify", run.id).stdout

    racers = {"methods": ["fewshot", {"name": "remind", "lines": [RULES]}]}
    assert with_it("validate", project.protocol("race", options=racers)).returncode == 0
    refused = with_it("validate", project.protocol("broken"))
    assert "broken cannot be loaded from assay_outside:Missing" in refused.stderr

    # This process does not have the package: the run still opens, and cannot be approved.
    client.force_login(account("viewer"))
    for page in ("", "report/", "report.md"):
        assert client.get(f"/runs/{run.id}/{page}").status_code == 200
    assert why_unproven(run) == "its method, remind, is not installed"
