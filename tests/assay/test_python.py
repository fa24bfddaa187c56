import asyncio
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import nbformat
import numpy as np
import pandas as pd
import pytest
from nbclient import NotebookClient

import assay
from labapp.base.database import closing_connection
from labapp.runs.models import Run
from labapp.workers.execute import execute
from labapp.workers.lease import acquire
from methods.core.fingerprint import fingerprint
from tests.support import ROOT
from tests.support import project as commands
from tests.support.world import PROMPT, QUEUES, colour_of, tickets

EXAMPLES = ROOT / "examples"
WORDS = [{"input": f"word {n}", "expected": f"WORD {n}"} for n in range(20)]


def shout(input, files):
    return input.upper() if "capitals" in files["prompt"] else input


def protocol(target=shout, **changes):
    return {
        "question": "Do <b>capitals</b> help?",
        "method": "compare",
        "models": {"target": target},
        "baseline": {"text": {"prompt": "Repeat it."}},
        "candidate": {"text": {"prompt": "Repeat it in capitals."}},
        "data": {"heldout": WORDS},
        "scorer": lambda answer, expected: float(answer == expected),
        "budget": {"calls": 100},
    } | changes


def test_functions_reach_a_verdict_inside_a_running_loop(database, client, account):
    async def target(input, files, seed):
        await asyncio.sleep(0)
        return {"answer": shout(input, files), "usage": {"input_tokens": 3, "output_tokens": 1}}

    async def scorer(answer, expected):
        return np.bool_(answer == expected), "Compared."

    async def cell():
        run = assay.run(protocol(target, scorer=scorer))
        return run, run.cases(), assay.load(run.id[:6]).verify()

    run, cases, verified = asyncio.run(cell())
    assert (run.verdict, run.calls, run.confirmation.difference) == ("keep", 40, 1)
    assert run.files == {"prompt": "Repeat it in capitals."} and "verifies" in verified
    assert [case["candidate_answer"] for case in cases] == [row["expected"] for row in WORDS]
    assert "120 tokens in, 40 out" in repr(run) and "&lt;b&gt;capitals" in run._repr_html_()
    client.force_login(account("runner"))
    assert "The candidate is better" in client.get(f"/runs/{run.id}/").text
    assert "python:target" not in client.get("/runs/new/").text


def test_a_method_improves_a_function(project):
    def route(input, files):
        queue = QUEUES[colour_of(input)]
        return queue if f"tickets to {queue}" in files["prompt"] else "general"

    run = assay.run(
        protocol(
            method="ace",
            models={"target": route, "optimizer": "scripted"},
            baseline={"text": {"prompt": PROMPT}},
            candidate=None,
            data={"file": pd.DataFrame(tickets("row", 80)), "split": SPLIT},
            scorer="exact",
            budget={"calls": 1000},
        )
    )
    assert run.verdict == "keep" and "Send amber tickets to billing" in run.files["prompt"]


SPLIT = {"train": 0.3, "validation": 0.2, "heldout": 0.5}


def test_an_exception_pauses_and_resuming_repeats_nothing(database):
    answered, outage = [], [True]

    def flaky(input, files):
        if len(answered) == 7 and outage:
            raise ConnectionError("the index is down")
        answered.append((input, files["prompt"]))
        return shout(input, files)

    paused = assay.run(protocol(flaky), concurrency=1)
    assert (paused.status, paused.verdict) == ("paused", None)
    assert "ConnectionError('the index is down')" in paused.reason
    assert "Only the program that defined" in paused.resume(unchanged=True).reason
    with pytest.raises(assay.AssayError, match="not frozen with this shout"):
        paused.resume(shout)
    outage.clear()
    run = assay.run(protocol(flaky), resume=paused.id)
    assert (run.id, run.verdict, run.confirmation.look) == (paused.id, "keep", 1)
    assert len(answered) == len(set(answered)) == 40


PIPELINE = """
import os

def answer(input, files):
    if input == "word 9" and os.environ.get("CRASH"):
        os.kill(os.getpid(), 9)
    return input.upper() if "capitals" in files["prompt"] else input
"""
SCRIPT = """
import json, logging, os, sys
import assay, pipeline

logging.basicConfig()
before = dict(os.environ), list(logging.root.handlers)
try:
    assay.load("none")
except assay.AssayError:
    assert before == (dict(os.environ), logging.root.handlers)
    assay.run(json.loads(sys.argv[1]) | {"models": {"target": pipeline.answer}})
"""


def test_a_killed_script_goes_on_only_if_it_is_said_to_be_unchanged(
    database, tmp_path, monkeypatch
):
    (tmp_path / "pipeline.py").write_text(PIPELINE)
    (tmp_path / "script.py").write_text(SCRIPT)
    given = json.dumps(protocol(None, scorer="contains", data={"heldout": WORDS}))
    with monkeypatch.context() as crashing:
        crashing.setenv("CRASH", "1")
        assert subprocess.run([sys.executable, tmp_path / "script.py", given]).returncode == -9
    Run.objects.update(lease_expires="2020-01-01T00:00Z")
    run = Run.objects.get()
    calls = run.usage.calls
    assert "may have changed since" in commands.assay("resume", run.id).stderr
    with ThreadPoolExecutor(1) as worker:
        worker.submit(closing_connection()(execute), acquire(run.id)).result()
    run = Run.objects.get()
    assert (run.status, run.usage.calls) == ("paused", calls) and "may have changed" in run.reason

    def resumed():
        code = f"import assay; print(assay.load('{run.id}').resume(unchanged=True))"
        return subprocess.check_output([sys.executable, "-Bc", code], text=True)

    (tmp_path / "pipeline.py").write_text(PIPELINE.replace("upper", "swapcase"))
    assert "has changed since the freeze" in resumed()
    (tmp_path / "pipeline.py").write_text(PIPELINE)
    assert "Verdict" in resumed()


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"models": {"target": lambda input: input}}, r"called as function\(input, files\)"),
        ({"scorer": lambda answer: 1}, r"called as function\(answer, expected\)"),
        ({"models": {"target": shout, "optimizer": shout}}, "models holds a function"),
        ({"data": WORDS}, "data: give"),
        ({"data": {"heldout": {"input": ["a"]}}}, "a dict for each case"),
        ({"data": {"heldout": [*WORDS, "text"]}}, "row 21"),
        ({"data": {"heldout": pd.DataFrame([*WORDS, {"expected": "X"}])}}, "row 21: the input"),
        ({"data": {"heldout": [w | {"context": "c"} for w in WORDS]}}, "`context` parameter"),
    ],
)
def test_bad_input_is_refused_before_a_run(database, changes, said):
    with pytest.raises(assay.AssayError, match=said):
        assay.run(protocol(**changes))
    assert not Run.objects.exists()


def test_a_fingerprint_follows_helpers_and_strings_but_not_counters():
    def defined(source, **names):
        exec(source, names := {"__name__": "cell", **names})
        return fingerprint(names["answer"])

    source = "def tidy(t): return t.strip()\ndef answer(i, f): return tidy(MODEL + i) * calls"
    first = defined(source, MODEL="small", calls=1)
    assert first == defined(source, MODEL="small", calls=2)
    assert first != defined(source, MODEL="large", calls=1)
    assert first != defined(source.replace("strip", "lower"), MODEL="small", calls=1)
    one, other = (lambda a, b: a == b), (lambda a, b: a != b)
    assert fingerprint(one) != fingerprint(other)
    assert fingerprint(partial(shout, files="a")) != fingerprint(partial(shout, files="b"))


def test_the_example_notebook_reaches_a_verdict(database, provider, monkeypatch):
    queues = dict(pd.read_csv(EXAMPLES / "tickets/tickets.csv").values)
    provider.script = lambda seen: queues[seen.last] if "invoices" in seen.system else "Billing."
    for name, value in {
        "OPENAI_BASE_URL": provider.url,
        "OPENAI_API_KEY": "k",
        "MODEL": "m",
    }.items():
        monkeypatch.setenv(name, value)
    notebook = nbformat.read(EXAMPLES / "notebook/verdict.ipynb", 4)
    NotebookClient(notebook, resources={"metadata": {"path": EXAMPLES / "notebook"}}).execute()
    shown = json.dumps(notebook.cells[4].outputs)
    assert "Keep." in shown and "+80.0" in shown and len(provider.requests) == 320
    assert "verifies" in json.dumps(notebook.cells[-1].outputs)
    assert Run.objects.get().usage.input_tokens == provider.input_tokens
