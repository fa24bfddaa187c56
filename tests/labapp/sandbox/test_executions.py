"""Executions as steps of a real run."""

import asyncio
import json

import pytest

from labapp.console.diagnostics import checkup
from labapp.journal.stopping import Halt
from labapp.runs.models import Run
from methods.core.errors import AssayError
from methods.core.sandbox import Command
from tests.labapp.sandbox.support import Driven
from tests.support.provider import Http

RANDOM = Command(["python", "-c", "import os; open('f', 'w').write(os.urandom(8).hex())"])
SLEEP = Command(["sleep", "50"])


async def once_begun(lab, key):
    while not await lab.journal.writer.call(
        Run.objects.get_queryset().filter(steps__key=key).exists
    ):
        await asyncio.sleep(0.01)


def test_a_resumed_run_has_the_files_of_an_execution_without_running_it(project, monkeypatch):
    texts = []

    async def search(lab):
        result = await lab.execute("one", RANDOM, tool_calls=1)
        texts.append(lab.load(result.written["f"]))
        if len(texts) == 1:
            raise Halt("paused", "")

    run = Driven(project, monkeypatch, search).go().go().run
    assert run.status == "finished" and texts[0] == texts[1]
    assert sum(run.steps.values_list("tool_calls", flat=True)) == 1


def test_an_execution_that_does_not_fit_the_budget_does_not_start(project, monkeypatch):
    async def search(lab):
        for number in range(3):
            await lab.execute(str(number), RANDOM, tool_calls=1)

    run = Driven(project, monkeypatch, search, budget={"calls": 1, "tool_calls": 2}).go().run
    assert "tool_calls" in run.reason
    assert run.steps.filter(kind="began").count() == 2


def test_the_budgets_minutes_stop_a_command(project, monkeypatch):
    budget = {"calls": 1, "minutes": 0.02}
    driven = Driven(project, monkeypatch, lambda lab: lab.execute("one", SLEEP), budget=budget).go()
    assert "minutes" in driven.run.reason and driven.returned is None


@pytest.mark.parametrize(("status", "seconds", "done"), [("cancelled", 50, 0), ("paused", 1, 1)])
def test_cancel_stops_a_command_and_pause_waits(project, monkeypatch, status, seconds, done):
    async def search(lab):
        running = asyncio.create_task(lab.execute("one", Command(["sleep", str(seconds)])))
        await once_begun(lab, "search/one/began")
        await lab.journal.writer.call(lambda: Run.objects.update(requested=status))
        await running
        await lab.execute("two", SLEEP)

    run = Driven(project, monkeypatch, search).go().run
    assert run.status == status
    assert run.steps.filter(key="search/one").count() == done


def test_a_mount_that_the_protocol_did_not_pin_is_refused(project, monkeypatch, tmp_path):
    command = Command(["true"], mounts=[str(tmp_path)])
    run = Driven(project, monkeypatch, lambda lab: lab.execute("one", command)).go().run
    assert run.status == "paused" and "has pinned no" in run.reason


def test_the_helper_makes_metered_calls_up_to_its_limit(project, monkeypatch):
    vectors = {"data": [{"embedding": [0.5, 1]}], "usage": {"prompt_tokens": 3}}
    project.provider.script = lambda seen: (
        Http(200, json.dumps(vectors)) if "input" in seen.body else seen.last.upper()
    )
    code = "from assay_helper import *; print(ask('a'), ask('a'), embed(['b'])); ask('c')"
    command = Command(["python", "-c", code], model_calls=3)
    driven = Driven(
        project, monkeypatch, lambda lab: lab.execute("one", command), ("target", "embedder")
    ).go()
    assert driven.returned.stdout == "A A [[0.5, 1.0]]\n"
    assert "at most 3 model calls" in driven.returned.stderr
    assert driven.run.usage.calls == len(project.provider.requests) == 3


def test_a_provider_failure_in_the_helper_pauses_and_is_not_the_codes_fault(project, monkeypatch):
    project.provider.script = lambda seen: Http(401)
    code = "from assay_helper import ask; print(ask('a'))"
    command = Command(["python", "-c", code], model_calls=1, repeatable=True)
    driven = Driven(project, monkeypatch, lambda lab: lab.execute("one", command), ("target",)).go()
    assert driven.run.status == "paused"
    project.provider.script = lambda seen: "fine"
    assert driven.go().returned.stdout == "fine\n"


@pytest.mark.parametrize("bwrap", [None, "#!/bin/sh\necho 'bwrap: no namespaces' >&2; exit 1\n"])
def test_without_a_sandbox_code_is_refused_with_the_fix(project, monkeypatch, tmp_path, bwrap):
    (tmp_path / "bin").mkdir()
    if bwrap:
        (tmp_path / "bin/bwrap").write_text(bwrap)
        (tmp_path / "bin/bwrap").chmod(0o755)
    baseline = {"dir": "app", "files": ["prompts/route.md"]}
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    cause = "no namespaces" if bwrap else "not installed"
    with pytest.raises(AssayError, match=f"{cause}.*apt-get install bubblewrap"):
        project.freeze("mce", baseline=baseline)
    assert not next(each for each in checkup() if each.name == "sandbox").passed
    project.freeze("compare", baseline=baseline)
    code = {"draft/prompts/route.assay/interfaces/get_context.py": "def get_context(input): ..."}
    project.write(code)
    with pytest.raises(AssayError, match=cause):
        project.freeze("compare", baseline=baseline)
