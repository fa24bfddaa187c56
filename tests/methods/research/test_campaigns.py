"""Whole campaigns: scripted agents, with real numerical work in the real sandbox."""

import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from labapp.base.artifacts import store
from labapp.evidence.verify import verify
from labapp.extensions.research.report import Report
from labapp.lifecycle import controls as lifecycle
from labapp.runs.models import find_run
from methods.core.canonical import sha256
from methods.core.errors import AssayError
from methods.core.images import data_url
from tests.methods.research.scripts import (
    EXAMPLES,
    ORDER,
    ROOT,
    Refused,
    claims,
    close,
    contract,
    emit,
    finish,
    fourth_order,
    link,
    python,
    register,
    results,
    write,
)
from tests.support.project import assay, wait_for
from tests.support.provider import Http, Say

SKILLED = {"literature": True, "skills": [str(EXAMPLES / "integrator/convergence")]}


def test_a_true_hypothesis_is_supported(campaigns):
    run = campaigns.play(*fourth_order("rk4", "supported"), **SKILLED)

    assert (run.verdict, run.reason) == ("", "Completed. The hypothesis is supported.")
    [evidence] = claims(run)[ROOT].evidence
    assert json.loads(store.get(evidence.sha256))["order"] == pytest.approx(4, abs=0.01)
    assert evidence.provenance == {
        "source": "execution",
        "step": "search/agent/turn/6/tool/0/run",
        "claim": ROOT,
        "program": "order.py",
        "program_sha256": sha256(ORDER.encode()),
        "arguments": ["rk4"],
        "exit_code": 0,
    }
    assert run.steps.get(key=evidence.step).kind == "execution"
    assert Report(run).notes == []
    assert verify(run).steps == run.steps.count()

    first, last = campaigns.provider.requests[0].system, campaigns.provider.requests[-1].system
    assert "Leave a gap" not in first and "Leave a gap" in last
    assert len({seen.system for seen in campaigns.provider.requests}) == 2  # Once, for the skill.
    assert "(scientific) is supported" in campaigns.provider.requests[-1].last
    order = json.loads(store.get(evidence.sha256))["order"]
    assert f"Supports if order > 3.8: measured {order}, so it holds" in Report(run).as_text()


def test_the_agent_is_told_what_is_left_and_can_look_at_its_plot(campaigns):
    png = b"\x89PNG\r\n\x1a\nplot"
    draw = python("-c", f"open('p.png', 'wb').write({png!r})")
    wrong = Refused(("view_image", {"path": "r.json"}), "is not a PNG")
    run = campaigns.play(
        draw, write("r.json", "{}"), wrong, ("view_image", {"path": "p.png"}), images=True, turns=9
    )
    first, second, *_, last = campaigns.provider.requests
    assert first.system.endswith("You have 9 turns in all.")
    assert second.last.endswith("[You have 8 turns left.]")
    [part] = last.body["messages"][-1]["content"]
    assert part["image_url"]["url"] == data_url(png)
    verify(run)


def test_a_false_hypothesis_is_falsified_whatever_the_agent_wants(campaigns):
    *work, closing, _ = fourth_order("euler", "falsified")
    wish = Refused(close("supported"), "meets falsifies_if")
    run = campaigns.play(*work, wish, closing, finish("It is true."), **SKILLED)

    established, account = Report(run).as_text().split("The agent's account")
    assert "The hypothesis is falsified." in established
    assert "It is true." in account and "It is true." not in established


def test_a_successor_is_the_answer_marked_as_revised(campaigns):
    run = campaigns.play(
        *(contract(), emit(7), link()),
        contract(supports_if=[{"path": "x", "op": ">", "value": 6}]),
        Refused(close("supported"), "register a claim that succeeds it"),
        close("unresolved"),
        register("again", relation="succeeds"),
        contract("again", supports_if=[{"path": "x", "op": ">", "value": 6}]),
        Refused(link(claim="again"), "named again"),
        *(emit(7, "again"), link(claim="again"), close("supported", "again")),
    )
    report = json.loads(assay("campaign", run.id, "--json").stdout)
    assert report["answer"] == {
        "id": "again",
        "statement": "The statement of again.",
        "status": "supported",
        "revised": True,
    }
    assert "unresolved, and its revised successor again is supported" in run.reason
    assert any("contract changed" in note for note in report["audit_notes"])


@pytest.mark.parametrize(
    "limits", [{"budget": {"calls": 2}}, {"budget": {"calls": 9, "tool_calls": 2}}, {"turns": 2}]
)
def test_running_out_of_budget_leaves_a_report(campaigns, limits):
    calls = [register("part"), contract(note="Next I measure."), emit(20)]
    report = Report(campaigns.run(calls, **limits))
    assert (report.run.status, report.ending["outcome"]) == ("finished", "out of budget")
    assert (report.account.text, report.account.final) == ("Next I measure.", False)
    assert "part has no sufficient evidence, and no contract." in report.notes
    assert any(note.startswith("claim_root is still open") for note in report.notes)


def test_a_failed_provider_leaves_a_report_and_the_run_resumes(campaigns):
    calls = [contract(), emit(20), lambda seen: Http(401), close("supported")]
    run = campaigns.run(calls)
    assert (run.status, Report(run).ending["outcome"]) == ("paused", "provider failed")
    assert "401" in Report(run).as_text()

    calls[2] = link()
    run = campaigns.project.resume(run)
    assert run.reason == "Completed. The hypothesis is supported."
    assert len(claims(run)[ROOT].executions) == 1


def test_a_run_cancelled_before_it_began_has_a_report(campaigns):
    run = campaigns.freeze()
    lifecycle.cancel(run)
    assert Report(find_run(run.id)).as_json()["ending"]["outcome"] == "cancelled"
    assert "has not begun" in Report(find_run(run.id)).as_text()


def test_poor_replies_end_in_a_report(campaigns):
    run = campaigns.run(
        [
            ("close_claim", {"claim_id": ROOT, "status": "proven"}),
            ("register_contract", {"claim_id": ROOT, "supports_if": "x > 1"}),
            python("-c", "print('\0')", claim=ROOT),
            python("python", claim="nobody"),
            link("../../r.json"),
            *[lambda seen: Say("I have shown it.")] * 3,
        ]
    )
    assert run.status == "finished", run.reason
    assert "never called finish" in run.reason and "still open" in run.reason
    assert Report(run).account.text == "I have shown it."


def began(run):
    return run.steps.filter(kind="began").exists()


def test_a_kill_in_the_middle_of_a_command_resumes_with_the_ledger_whole(campaigns, spawn):
    run = campaigns.freeze(
        [
            *(register("part"), contract()),
            emit(20, then="import time; time.sleep(100)"),
            *(link(), emit(21), link(), close("supported")),
        ]
    )
    worker = spawn("resume", run.id)
    wait_for(lambda: began(run))
    os.killpg(worker.pid, signal.SIGKILL)
    worker.wait()
    wait_for(lambda: not find_run(run.id).is_held)

    run = campaigns.project.resume(run)
    said = [result["output"] for result in results(run)]
    assert "outcome is unknown" in said[2] and "There is no file r.json" in said[3]
    root = claims(run)[ROOT]
    assert (root.status, len(root.contracts), list(claims(run))) == ("supported", 1, [ROOT, "part"])
    assert [execution.succeeded for execution in root.executions] == [False, True]
    assert "claim_root had 1 execution that failed or did not end." in Report(run).notes
    assert len(campaigns.provider.requests) == 8


@pytest.mark.parametrize("stop", [lifecycle.pause, lifecycle.cancel])
def test_stopping_in_the_middle_of_a_command(campaigns, stop):
    def work(run):
        try:
            return campaigns.project.resume(run)
        finally:
            connection.close()

    slow = emit(20, then=f"import time; time.sleep({100 if stop is lifecycle.cancel else 2})")
    run = campaigns.freeze([contract(), slow, link(), close("supported")])
    with ThreadPoolExecutor(1) as pool:
        working = pool.submit(work, run)
        wait_for(lambda: began(run))
        stop(find_run(run.id))
        run = working.result()

    outcome = "cancelled" if stop is lifecycle.cancel else "paused"
    assert Report(run).ending["outcome"] == outcome
    assert len(claims(run)[ROOT].contracts) == 1
    if outcome == "paused":
        run = campaigns.project.resume(run)
        assert claims(run)[ROOT].status == "supported"
        assert run.steps.filter(kind="execution").count() == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"skills": ["draft"]}, "must be a folder that holds a SKILL.md"),
        ({"files": ["absent.csv"]}, "Cannot read"),
        ({"files": ["a/x.csv", "b/x.csv"]}, "two files would both be x.csv"),
        ({"files": ["."]}, "ends in the folder's name"),
        ({"guided_start": "a"}, "must be a folder with a start.yaml"),
        ({"guided_start": "b"}, "'absent.py', which is no file of the package"),
        ({"guided_start": str(EXAMPLES / "diffusion/start")}, "needs the capability 'heat1d'"),
        ({"capabilities": ["warp"]}, "no capability named 'warp'"),
        ({"skills": [*SKILLED["skills"]] * 2}, "two skills or capabilities are named"),
    ],
)
def test_bad_options_are_refused_at_freeze(campaigns, options, message):
    start = "description: A start.\nargv: [absent.py]\nlimits: [None known.]\n"
    campaigns.project.write({"a/x.csv": "1", "b/x.csv": "2", "b/start.yaml": start})
    with pytest.raises(AssayError, match=message):
        campaigns.freeze(**options)
    assert not campaigns.provider.requests


def test_a_run_for_a_claim_says_whether_it_gave_evidence(campaigns):
    printed = python("-c", "print(11)", claim="claim_root")
    run = campaigns.play(printed, contract(), printed, emit(11), finish())
    early, _, only_printed, written, _ = (each["output"] for each in results(run))
    assert "has no contract" in early and "must write a JSON file that has x" in only_printed
    assert "is in r.json" in written
    offered = json.dumps(campaigns.provider.requests[0].body["tools"])
    assert "bindings" not in offered and "list_skills" not in offered


def test_rewording_a_contract_after_a_run_does_not_void_the_claim(campaigns):
    again = Refused(contract(observable="r.json"), "has these conditions already")
    run = campaigns.play(contract(), emit(11), again, link(), close("supported"), finish())
    assert claims(run)["claim_root"].status == "supported"
