import hashlib
import json

import pytest

from labapp.evidence.run_object import run_object
from labapp.evidence.verify import verify
from labapp.extensions.rewrite.export import training_lines
from labapp.extensions.rewrite.table import profile_table
from labapp.extensions.rewrite.turns import replayed
from labapp.runs.models import Run
from methods.core.errors import AssayError
from tests.methods.rewrite.world import SECRET, completion, jsonl, recorded
from tests.support.project import assay

REPLAY = {"file": "cache.jsonl", "profile": "few_shot"}


def test_a_replay_alone_counts_statuses_and_spends_nothing(inns):
    turns = list(recorded())
    for position, reply in {1: "N/A", 2: completion(None), 4: "Why? ", 5: "No edit?"}.items():
        turns[position]["GPT_rewrite"] = reply
    run = inns.postprocess([*turns, turns[1] | {"GPT_rewrite": "Too late?"}])
    result = run_object(run)
    assert (result["status"], result["verdict"], result["usage"]["calls"]) == ("finished", None, 0)
    assert result["metrics"]["postprocess"] == {
        "first_turn_unchanged": 36,
        "unchanged": 68,
        "n_a_fallback": 1,
        "non_question_fallback": 2,
        "no_edit_fallback": 1,
    }
    replay = result["metrics"]["replay"]
    assert (replay["records"], replay["duplicates"]) == (108, 1)
    assert replay["recorded_usage"] == {
        "calls": 69,
        "input_tokens": 6900,
        "output_tokens": 690,
        "models": ["recorded-model"],
    }
    assert not [turn for turn in replayed(run) if SECRET in turn.rewritten.query]
    assert verify(run).steps


@pytest.mark.parametrize(
    ("profile", "field"), [("self_edit", "GPT_rewrite"), ("edit", "T5_rewrite")]
)
def test_a_replayed_editor_falls_back_to_its_own_initial_field(inns, profile, field):
    turn = list(recorded())[1] | {"GPT_rewrite": "Other?", "T5_rewrite": "Other?"}
    run = inns.postprocess([turn | {field: "First?", "Editor_rewrite": completion("N/A")}], profile)
    assert run.metrics["postprocess"] == {"n_a_fallback": 1}
    assert replayed(run)[0].rewritten.query == "First?"


def test_the_documented_protocol_runs_from_the_command_line(inns):
    protocol = (
        "question: What did the recorded rewriter produce?\n"
        "method: rewrite\n"
        "options: {replay: {file: cache.jsonl, profile: few_shot}}\n"
        "budget: {calls: 0}\n"
    )
    inns.project.write({"replay.yaml": protocol})
    done = assay("run", inns.project.folder / "replay.yaml", "--json")
    assert done.returncode == 0, done.stderr
    counts = json.loads(done.stdout)["metrics"]["postprocess"]
    assert counts == {"first_turn_unchanged": 36, "unchanged": 72}
    assert "render call" not in done.stderr


def test_a_bad_replay_is_refused_at_freeze(inns):
    sha = hashlib.sha256((inns.project.folder / "cache.jsonl").read_bytes()).hexdigest()
    assert inns.postprocess(sha256=sha).status == "finished"
    with pytest.raises(AssayError, match=f"the hash of cache.jsonl is {sha}"):
        inns.postprocess(sha256="a" * 64)
    with pytest.raises(AssayError, match="line 2 has no Editor_rewrite"):
        inns.postprocess(profile="self_edit")
    with pytest.raises(AssayError, match="neither text nor a chat completion"):
        inns.postprocess([list(recorded())[1] | {"GPT_rewrite": {"error": "busy"}}])
    assert Run.objects.count() == 1


@pytest.mark.parametrize(
    "change",
    [
        {"Conversation_source": "other"},
        {"Conversation_no": 99},
        {"Turn_no": 9},
        {"Question": "Other?"},
        {"NewContext": ["Other?", "Yes."]},
    ],
)
def test_a_record_must_match_on_all_five_parts(inns, change):
    turns = list(recorded())
    turns[1] |= change
    inns.project.write({"cache.jsonl": jsonl(turns)})
    with pytest.raises(AssayError, match=r"no record for 1 turn: turns\.jsonl, line 2"):
        inns.propose({"replay": REPLAY})


def test_a_replay_reaches_a_verdict_without_its_first_turns(inns):
    run = inns.run({"replay": REPLAY}, budget={"calls": 0})
    assert (run.verdict, run.confirmation["candidate"]) == ("keep", 1), run.reason
    assert (run.usage.calls, inns.provider.requests, run.plan["dropped"]) == (0, [], 36)
    assert profile_table(run)["heldout"][1]["postprocess"] == {"unchanged": 54}
    assert not run.trials.filter(extracted__contains=SECRET)
    assert run.candidate["changed_paths"] == ["replay.assay/manifest.json"]
    assert not inns.propose({"replay": REPLAY}).render_call
    assert ["A good rewrite" in line for line in training_lines(run)] == [True] * 18


def test_the_first_turn_leak_is_scored_only_when_allowed_by_name(inns):
    run = inns.run({"replay": REPLAY | {"allow_first_turn_leak": True}}, budget={"calls": 0})
    leaked = run.trials.filter(extracted__contains=SECRET)
    assert leaked.count() == 36
    assert set(leaked.values_list("bundle", flat=True)) == {run.candidate["sha256"]}


def test_a_replay_cannot_vouch_for_a_repository_s_prompts(inns):
    with pytest.raises(AssayError, match="a replay takes no `baseline`"):
        inns.propose({"replay": REPLAY}, baseline={"repo": "app", "files": ["prompts/route.md"]})
