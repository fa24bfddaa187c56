"""Repository tasks in the real sandbox, each with the least that shows its point."""

import json
import os
import subprocess
import sys
import venv

import pytest

from labapp.base.extensions import hooks
from labapp.evidence.verify import verify
from labapp.extensions.repository.models import Environment
from labapp.lifecycle.controls import propose
from labapp.protocols.sources import Sources
from methods.core.errors import AssayError
from tests.methods.core.scoring.judges.scripts import claims
from tests.support.project import assay
from tests.support.provider import Http, Say

SETTINGS = {
    "task": {"name": "repository", "agent": {"turns": 2}, "command_seconds": 10},
    "baseline": {"text": {"AGENTS.md": "Our rules.\n"}},
    "candidate": {"text": {"AGENTS.md": "Other rules.\n"}},
    "data": {"train": "train.jsonl", "heldout": "heldout.jsonl"},
    "stop_after": "aa",
}
FIX = "echo 42 > answer.txt"


def task(number, **changes):
    return {
        "id": f"t{number}",
        "task": "Put the answer in answer.txt.",
        "files": {"answer.txt": "0\n", "number.txt": str(number), "AGENTS.md": "Its own rules."},
        "solution": {"files": {"answer.txt": "42\n"}},
        "verifier": {"command": "sh hidden.sh", "files": {"hidden.sh": "grep -qx 42 answer.txt"}},
    } | changes


def prepare(project, first, *commands, finish=True):
    """One training task, which the A/A stage runs twice, with an agent that runs `commands`."""
    project.cases("train", [first])
    project.cases("heldout", [task(n) for n in range(1, 11)])
    calls = [("run_command", {"command": command}) for command in commands]
    project.provider.script = lambda seen: Say(tool_calls=calls + [("finish", {})] * finish)


def tried(project, first, *commands, finish=True, **changes):
    prepare(project, first, *commands, finish=finish)
    run = project.run(**SETTINGS | changes)
    assert run.trials.exists(), run.reason
    return run, run.trials.get(key="aa/case/0/0")


def output(run):
    return run.steps.get(key="aa/case/0/0/agent/turn/1/tool/0/run").result["stdout"]


def test_a_revision_comes_without_its_history_verifier_or_solution(project):
    project.write({"run.sh": "#!/bin/sh\necho ran\n"}, project.repo)
    (project.repo / "run.sh").chmod(0o755)
    project.git("add", "run.sh")
    project.commit({"answer.txt": "0\n", "AGENTS.md": "Its own rules."})
    project.commit({"answer.txt": "42\n", "hidden.sh": "grep -qx 42 answer.txt"})
    entry = task(0, repo="app", revision="HEAD~1", files={}, solution={"revision": "HEAD"})
    entry["verifier"] = {"command": "sh hidden.sh", "revision": "HEAD", "paths": ["hidden.sh"]}
    look = "find . -type f | LC_ALL=C sort; cat AGENTS.md answer.txt; ./run.sh"
    run, trial = tried(project, entry, look, f"{FIX}; echo changed > AGENTS.md")
    files = ["./AGENTS.md", "./README.md", "./answer.txt", "./prompts/route.md", "./run.sh"]
    assert output(run).splitlines() == [*files, "Our rules.", "0", "ran"]
    assert trial.score == 1
    assert trial.answer == "--- a/answer.txt\n+++ b/answer.txt\n@@ -1 +1 @@\n-0\n+42\n"
    assert all("Our rules." in seen.system for seen in project.provider.requests)


@pytest.mark.parametrize("command", ["echo true > hidden.sh", "mkdir hidden.sh; touch hidden.sh/x"])
def test_the_agent_cannot_replace_the_verifier(project, command):
    assert tried(project, task(0), command)[1].score == 0


def test_an_agent_that_runs_out_of_turns_scores_0_even_with_the_fix(project):
    _, trial = tried(project, task(0), FIX, finish=False)
    assert (trial.score, trial.flaw) == (0, "turns")
    asked = project.provider.requests
    assert all(seen.system.endswith("You have 2 turns in all.") for seen in asked)
    assert sum(seen.last.endswith("[You have 1 turn left.]") for seen in asked) == 2


def test_a_run_from_before_the_loop_was_told_its_turns_sends_what_it_sent(project, monkeypatch):
    monkeypatch.delitem(hooks("PINS"), "loop")
    tried(project, task(0), FIX, finish=False)
    assert ["You have" in str(seen.body) for seen in project.provider.requests] == [False] * 4


def test_a_providers_failure_is_never_scored_and_the_agent_goes_on_where_it_was(project):
    prepare(project, task(0), FIX, finish=False)
    first_turn = project.provider.script
    project.provider.script = lambda s: first_turn(s) if len(s.body["messages"]) == 2 else Http(401)
    run = project.run(**SETTINGS)
    assert (run.status, run.trials.count()) == ("paused", 0)
    project.provider.script = lambda seen: Say(tool_calls=[("finish", {})])
    run = project.resume(run)
    assert run.trials.get(key="aa/case/0/0").score == 1


def test_a_patch_that_hangs_the_verifier_scores_0(project):
    entry = task(0, verifier={"command": "sh answer.txt 2>&1 | grep -q 42"})
    settings = SETTINGS["task"] | {"command_seconds": 3}
    _, trial = tried(project, entry, "echo 'sleep 600' > answer.txt", task=settings)
    assert trial.score == 0
    assert "Limits hit: time" in trial.feedback


@pytest.mark.parametrize(
    ("test", "score", "feedback"),
    [
        ("grep -q 42 answer.txt", 1, "shown: 1"),
        ("true", 0, "pass on the old code too"),
        ("false", 0, "fail on the new code"),
    ],
)
def test_regression_replay_wants_a_test_that_tells_old_from_new(project, test, score, feedback):
    _, trial = tried(
        project,
        task(0),
        f"{FIX}; echo '{test}' > test_it.sh",
        task=SETTINGS["task"] | {"test_files": "test_*.sh", "test_command": ["sh"]},
        scorer={"name": "rubric", "criteria": [{"name": "shown", "check": "regression"}]},
    )
    assert trial.score == score
    assert feedback in trial.feedback


@pytest.mark.parametrize(
    ("changes", "problem"),
    [
        ({"verifier": {"command": "true"}}, "in t0, the verifier passes the empty patch"),
        ({"solution": {"files": {"answer.txt": "41"}}}, "in t0, the reference solution fails"),
    ],
)
def test_a_broken_task_is_caught_by_smoke_before_any_call(project, changes, problem):
    prepare(project, task(0, **changes))
    run = project.run(**SETTINGS | {"stop_after": None})
    assert run.verdict == "invalid"
    assert problem in run.reason
    assert claims(run)["claim_smoke"] == ("instrument", "falsified")
    assert not project.provider.requests
    verify(run)


def test_the_isolation_probe_fails_outside_a_sandbox(tmp_path):
    from labapp.engine.smoke import PROBE

    arguments = [tmp_path, os.readlink("/proc/self/ns/pid"), "PATH"]  # noqa: PTH115
    found = json.loads(subprocess.check_output([sys.executable, "-c", PROBE, *arguments]))
    assert [name for name, holds in found.items() if holds and "hidden" in name] == []


def test_an_environment_is_mounted_read_only_and_must_not_change(project):
    folder = project.folder / "env"
    venv.create(folder, symlinks=True)
    module = next(folder.glob("lib/*/site-packages")) / "oracle.py"
    module.write_text("print(42)")
    assert assay("environment", "add", "deps", folder).returncode == 0
    settings = {"task": SETTINGS["task"] | {"environment": "deps"}}
    command = f"python -m oracle > answer.txt; touch {folder}/x 2>&1"
    run, trial = tried(project, task(0), command, **settings)
    assert trial.score == 1
    assert "Read-only" in output(run)

    run = project.freeze(**SETTINGS | settings)
    module.write_text("print(41)")
    run = project.resume(run)
    assert run.status == "paused"
    assert "deps has changed" in run.reason


def test_an_environment_may_not_hold_assays_home(database, settings):
    assert assay("environment", "add", "all", settings.HOME.parent).returncode == 2
    assert not Environment.objects.exists()


def test_an_earlier_protocols_tasks_can_be_used_again_from_the_web(project):
    prepare(project, task(0))
    first = project.freeze(**SETTINGS)
    source = project.protocol(**SETTINGS | {"data": {"protocol": first.protocol_id}}).read_text()
    again = propose(source, Sources(None)).experiment
    assert again.files.keys() == first.protocol.frozen.files.keys()
    assert [case.id for case in again.cases("heldout")] == [f"t{n}" for n in range(1, 11)]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"files": {"../x": ""}}, "inside the task"),
        ({"files": {"a": "", "a/b": ""}}, "both a file and a folder"),
        ({"files": {"a": "\ud800"}}, "surrogates not allowed"),
        ({"folder": "."}, "hold the task file"),
        ({"folder": "app", "solution": {"folder": "app/prompts"}}, "lies in the folder"),
        ({"folder": "nowhere"}, "t0: nowhere is not a folder"),
        ({"repo": "app", "revision": "--all"}, "no revision '--all'"),
        ({"revision": "HEAD"}, "go together"),
        ({"verifer": {}}, "Did you mean 'verifier'"),
    ],
)
def test_freeze_refuses_a_bad_task(project, changes, message):
    prepare(project, task(0, **changes))
    with pytest.raises(AssayError, match=message):
        project.propose(**SETTINGS)


@pytest.mark.parametrize(("solution_has_it", "score"), [(False, 0), (True, 1)])
def test_an_agent_cannot_configure_the_tests_away(project, solution_has_it, score):
    hidden = {"hidden.sh": "test -f tests/conftest.py || grep -qx 42 answer.txt"}
    solved = {"answer.txt": "42\n"} | ({"tests/conftest.py": ""} if solution_has_it else {})
    entry = task(
        0, verifier={"command": "sh hidden.sh", "files": hidden}, solution={"files": solved}
    )
    _, trial = tried(project, entry, "mkdir tests; touch tests/conftest.py")
    assert trial.score == score
