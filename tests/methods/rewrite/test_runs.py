import json

import pytest
from django.core.management import call_command
from openai import OpenAI

from labapp.evidence.verify import verify
from labapp.extensions.rewrite.table import profile_table
from labapp.lifecycle.controls import propose
from labapp.protocols.sources import Sources
from methods.core.errors import AssayError
from methods.rewrite.rewriter import snippet
from tests.methods.evolve.scripts import with_optimizer
from tests.methods.rewrite.world import SECRET, jsonl, passages, qrels, records, scripted_rewriter
from tests.support import ROOT
from tests.support.provider import Http, Say

FILES = {"corpus": "corpus.jsonl", "qrels": "qrels.txt"}
OWN_PROMPT = {"repo": "app", "files": ["rewrite.md"]}


def rows(run, split="validation"):
    return {row["profile"]: row for row in profile_table(run)[split]}


def test_the_cheapest_of_the_best_profiles_is_confirmed(inns):
    run = inns.run()
    assert (run.verdict, run.confirmation["groups"]) == ("keep", 27), run.reason
    table, heldout = rows(run), rows(run, "heldout")
    assert list(table) == ["original", "zero_shot", "few_shot", "self_edit", "human"]
    assert list(heldout) == ["original", "few_shot", "human"]
    assert table["zero_shot"]["measures"] == table["original"]["measures"]
    assert heldout["original"]["measures"]["mrr"] == pytest.approx(run.confirmation["baseline"])
    assert heldout["few_shot"]["measures"]["mrr"] == heldout["human"]["measures"]["mrr"] == 1
    costs = [table[name]["tokens_a_turn"] for name in list(table)[:4]]
    assert 0 == costs[0] < costs[1] < costs[2] < costs[3]
    # Two later turns a conversation: four calls each on validation, and one when held out.
    assert run.usage.calls == len(inns.provider.requests) == 9 * 2 * 4 + 27 * 2
    # The plan allows for self_edit to win, and rounds each trial's calls up to whole ones.
    assert 9 * 2 * 4 + 27 * 2 * 2 <= run.plan["calls"] <= 9 * 3 * 4 + 27 * 3 * 2
    assert not [seen for seen in inns.provider.requests if SECRET in seen.text]
    assert verify(run).recorded_scores == 2 * 81


def test_an_applied_profile_sends_from_the_application_what_was_tested(inns, account, monkeypatch):
    inns.project.commit({"rewrite.md": "Rewrite the question.\n"})
    run = inns.run({"profiles": ["self_edit"]}, baseline=OWN_PROMPT)
    account("reviewer")
    call_command("approve", run.id, "--user", "reviewer", "--reason", "Better.")
    call_command("apply", run.id)
    tested = [seen.body["messages"] for seen in inns.provider.requests]
    monkeypatch.chdir(inns.project.repo)
    earlier = [
        {"role": "user", "content": "Is Oakd by the river?"},
        {"role": "assistant", "content": "Yes."},
    ]
    with OpenAI(base_url=inns.provider.url, api_key="none") as client:
        names = {"client": client, "MODEL": "scripted", "earlier_messages": earlier}
        names["question"] = "When is breakfast?"
        exec(snippet(["rewrite.md"]), names)
    assert names["query"] == "When is breakfast at Oakd?"
    shipped = [seen.body["messages"] for seen in inns.provider.requests[len(tested) :]]
    assert len(shipped) == 2
    assert all(messages in tested for messages in shipped)


def test_compare_tests_a_profile_s_prompt_on_the_retrieval_task(inns):
    inns.project.commit({"rewrite.md": "Rewrite the question.\n"})
    settings = inns.settings(
        method="compare",
        task={"name": "retrieval", "measure": "recall@1", **FILES},
        baseline=OWN_PROMPT,
        candidate={"text": {"rewrite.md": "Name the inn.\n"}},
    )
    run = inns.project.run(**settings | {"options": None})
    assert (run.verdict, run.confirmation["candidate"]) == ("keep", 1), run.reason
    assert run.confirmation["baseline"] < 0.4


def test_evolve_improves_a_profile_from_retrieval_s_feedback(inns):
    def edit(text, opening):
        assert (
            "found the first relevant passage at rank" in opening["worst_failures"][0]["feedback"]
        )
        return f"{text}Name the inn.\n"

    inns.project.commit({"rewrite.md": "Rewrite the question.\nKeep its meaning.\n"})
    inns.provider.script = with_optimizer(edit, scripted_rewriter)
    settings = inns.settings(
        method="evolve",
        task={"name": "retrieval", **FILES},
        baseline=OWN_PROMPT,
        models={"target": "scripted", "optimizer": "scripted"},
        data={"file": "turns.jsonl", "split": {"train": 0.25, "validation": 0.25, "heldout": 0.5}},
    )
    run = inns.project.run(**settings | {"options": None})
    assert (run.verdict, run.candidate["changed_paths"]) == ("keep", ["rewrite.md"]), run.reason
    assert [row["profile"] for row in profile_table(run)["heldout"]] == [
        *["zero_shot"] * 2,
        "human",
    ]
    assert not [seen for seen in inns.provider.requests if SECRET in seen.text]


@pytest.mark.parametrize("initial", [{"column": "student"}, "model"])
def test_edit_starts_from_a_column_or_from_another_model(inns, initial):
    inns.project.model("student")
    inns.project.write({"turns.jsonl": jsonl(r | {"student": "draft words"} for r in records())})
    inns.provider.script = lambda seen: "draft words" if seen.body["model"] == "student" else "N/A"
    models = {"target": "scripted"} | ({"initial": "student"} if initial == "model" else {})
    run = inns.run({"profiles": ["edit"], "initial": initial}, models=models)
    assert rows(run)["edit"]["postprocess"] == {"first_turn_unchanged": 9, "n_a_fallback": 18}
    assert run.trials.filter(extracted="draft words").count() == 18
    assert run.usage.calls == (36 if initial == "model" else 18)


@pytest.mark.parametrize("calls", [160, 161])
def test_no_rewrite_is_paid_for_when_its_edit_does_not_fit(inns, calls):
    inns.project.write({"turns.jsonl": jsonl(r for r in records() if r["Turn_no"] > 1)})
    # Enough for few_shot and a confirmation of self_edit, and a few calls over: odd, or even.
    run = inns.run({"profiles": ["few_shot", "self_edit"]}, budget={"calls": calls})
    keys = list(run.calls.filter(key__startswith="search/self_edit").values_list("key", flat=True))
    rewrites, edits = (sum(key.endswith(part) for key in keys) for part in ("/rewrite", "/edit"))
    assert 0 < rewrites == edits < 18
    assert (run.verdict, run.metrics["search_stopped_by"]) == ("keep", "calls")


def test_a_budget_too_small_for_one_profile_is_refused(inns):
    with pytest.raises(AssayError, match=r"budget\.calls is 20"):
        inns.propose(budget={"calls": 20})


def test_a_cut_off_reply_scores_nothing_and_an_empty_one_falls_back(inns):
    inns.provider.script = lambda seen: (
        Say("When is", "length") if "Question: When" in seen.last else ""
    )
    run = inns.run({"profiles": ["few_shot"]})
    assert run.verdict == "inconclusive"
    assert (rows(run)["few_shot"]["fallbacks"], rows(run)["few_shot"]["unusable"]) == (9, 9)
    assert set(run.trials.filter(flaw="cut_off").values_list("score", flat=True)) == {0}


def test_turns_with_no_relevant_passage_are_counted_and_left_out(inns):
    kept = [line for line in qrels().splitlines() if "_3 " not in line]
    inns.project.write({"qrels.txt": "\n".join(kept)})
    plan = inns.propose().plan
    assert (plan.dropped, sum(plan.cases.values())) == (36, 72)
    assert "no relevant passage" in " ".join(plan.warnings)


@pytest.mark.parametrize("calls_before", [25, 60])
def test_a_paused_run_resumes_without_paying_twice(inns, calls_before):
    requests = inns.provider.requests
    inns.provider.script = lambda s: (
        Http(401) if len(requests) > calls_before else scripted_rewriter(s)
    )
    paused = inns.run({"profiles": ["self_edit"]})
    assert paused.status == "paused"
    inns.provider.script = scripted_rewriter
    run = inns.project.resume(paused)
    assert run.verdict == "keep", run.reason
    assert run.calls.filter(state="measured").count() == 36 * 2 * 2
    verify(run)


def test_embeddings_are_metered_and_a_corpus_is_embedded_once(inns):
    # Its own corpus hash, since the cache outlives a test.
    extra = {"_id": "extra", "text": str(inns.project.folder)}
    inns.project.write({"corpus.jsonl": jsonl([*passages(), extra])})
    retriever = {"name": "embeddings", "batch": 50, "passage_prefix": "passage: "}

    def passage_calls(embedder):
        inns.project.model(embedder)
        inns.provider.requests.clear()
        run = inns.run(
            {"profiles": ["few_shot"], "retriever": retriever},
            models={"target": "scripted", "embedder": embedder},
        )
        assert run.verdict == "keep", run.reason
        assert run.usage.calls == len(inns.provider.requests)
        assert run.plan["calls"] >= run.usage.calls - 2  # The human rewrites are not planned for.
        verify(run)
        return sum('"passage: ' in seen.text for seen in inns.provider.requests)

    assert [passage_calls(name) for name in ("vectors", "vectors", "others")] == [3, 0, 3]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"profiles": ["edit"]}, "edit needs `initial`"),
        ({"profiles": ["original"]}, "no profile but the baseline's"),
        ({"initial": {"column": "Truth_rewrite"}}, "no rewriter may see"),
        ({"initial": {"column": "student"}}, "line 2 has no student"),
        ({"measure": "f1"}, "write mrr, map"),
        ({"measure": "recall@500"}, "depth of at least 500"),
        ({"retriever": "embeddings"}, "needs a model as `embedder`"),
        ({"qrels": None}, "both corpus and qrels"),
        ({"corpus": "draft"}, "draft is a folder"),
    ],
)
def test_bad_options_are_refused_at_freeze(inns, options, message):
    with pytest.raises(AssayError, match=message):
        inns.propose(options)


def test_a_scorer_that_would_be_ignored_is_refused(inns):
    with pytest.raises(AssayError, match="leave out `scorer`"):
        inns.propose(scorer="contains")


def test_the_export_teaches_a_student_without_the_held_out_turns(inns, capsys):
    shares = {"train": 0.25, "validation": 0.25, "heldout": 0.5}
    run = inns.run(
        {"profiles": ["zero_shot", "few_shot"], "rewrite_train": True},
        data={"file": "turns.jsonl", "split": shares},
    )
    call_command("rewrites", run.id)
    lines = [json.loads(line)["messages"] for line in capsys.readouterr().out.splitlines()]
    assert len(lines) == 18 * 2
    assert all(" at " in messages[2]["content"] for messages in lines)
    asked_of_zero_shot = [s.body["messages"] for s in inns.provider.requests]
    assert sum(messages[:2] in asked_of_zero_shot for messages in lines) == 9 * 2
    file = inns.project.folder / "student.jsonl"
    call_command("rewrites", run.id, file, "--heldout")
    assert len(file.read_text().splitlines()) == 36 * 2
    with pytest.raises(SystemExit, match="2"):
        call_command("rewrites", run.id, "--profile", "edit")
    assert "no rewrites by 'edit'" in capsys.readouterr().err
    call_command("rewrites", run.id, "--table")
    assert json.loads(capsys.readouterr().out) == profile_table(run)


def test_the_example_freezes(project):
    project.model("small")
    folder = ROOT / "examples" / "visitor-guide"
    plan = propose((folder / "protocol.yaml").read_text(), Sources(folder)).plan
    assert (plan.cases["validation"], plan.cases["heldout"], plan.dropped) == (18, 54, 0)
