import asyncio
import html

import pytest
from django.urls import reverse

from labapp.evidence.verify import verify
from methods.core.canonical import digest
from tests.methods.gepa.scripts import fenced, instruction, is_reflection, learned
from tests.support.project import PROMPT_FILE
from tests.support.provider import Say
from tests.support.world import PROMPT, scripted_model, tickets

PROTECTED = "Never promise a refund."
GUARDED = {"repo": "app", "files": [PROMPT_FILE], "protected": [PROTECTED], "max_bytes": 2000}


def reflections(project):
    return [seen for seen in project.provider.requests if is_reflection(seen)]


def reflect_with(project, script):
    project.provider.script = lambda seen: (script if is_reflection(seen) else scripted_model)(seen)


def confirmed_text(project):
    """The longer of the two system messages that the held-out cases were given."""
    return max((s.system for s in project.provider.requests if "heldout" in s.last), key=len)


def results(run):
    return [each["result"] for each in run.metrics["gepa"]["iterations"]]


def test_it_finds_the_planted_rules_from_training_feedback_alone(
    project, capfd, tmp_path_factory, monkeypatch
):
    monkeypatch.chdir(here := tmp_path_factory.mktemp("here"))
    project.model("large")
    run = project.run("gepa", baseline=GUARDED, models={"target": "scripted", "optimizer": "large"})
    assert (run.verdict, run.confirmation["candidate"]) == ("keep", 1)
    assert run.usage.calls == len(project.provider.requests) <= run.plan["calls"]
    assert run.metrics["gepa"]["ending"] == "A candidate has full marks on validation"
    assert confirmed_text(project).startswith(PROMPT) and confirmed_text(project).endswith(".\n")

    asked = [seen for seen in project.provider.requests if seen.body["model"] == "large"]
    assert asked and asked == reflections(project)
    for seen in asked:
        assert f"- {PROTECTED}" in seen.system and "train" in seen.last
        assert "validation" not in seen.text and "heldout" not in seen.text
    assert capfd.readouterr() == ("", "") and not list(here.iterdir())


def test_candidates_have_the_lineage_of_their_iterations(project):
    run = project.run("gepa", options={"batch_size": 1})
    accepted = [e for e in run.metrics["gepa"]["iterations"] if e["result"] == "accepted"]
    made = {0: run.protocol.frozen.baseline.sha256} | {e["number"]: e["sha256"] for e in accepted}
    assert len(accepted) == 3 and "skipped" in results(run)
    assert len({each["parent"] for each in accepted}) == 3
    for each in accepted:
        row = run.candidates.get(sha256=each["sha256"])
        assert (row.parent, row.score) == (made[each["parent"]], each["validation"])
        assert row.note == f"Iteration {each['number']}: {PROMPT_FILE}"


def test_the_engine_never_takes_a_training_score_for_a_validation_score(project, monkeypatch):
    from gepa import api

    optimize, ended, usual = api.optimize, [], project.provider.script
    monkeypatch.setattr(api, "optimize", lambda **options: ended.append(optimize(**options)))
    project.provider.script = lambda seen: "general" if "validation" in seen.last else usual(seen)
    project.cases("train", tickets("train", 12))  # Each position is also a validation case's.
    run = project.run("gepa", options={"iterations": 1})
    assert run.metrics["gepa"]["iterations"][0]["after"] == 1
    assert ended[0].val_aggregate_scores == [0.25, 0.25]


def test_prompt_files_take_turns_and_keep_their_variables_and_line_ends(project):
    files = {"rules.md": PROMPT, "ask.md": "Ticket for {{team}}:\r\n{{input}}\r\n"}
    project.write({f"texts/{name}": text for name, text in files.items()})
    for split, number in {"train": 24, "validation": 12, "heldout": 40}.items():
        project.cases(split, [case | {"team": "Support"} for case in tickets(split, number)])
    baseline = {"dir": "texts", "files": list(files), "protected": [PROTECTED]}
    run = project.run("gepa", baseline=baseline, options={"batch_size": 1})
    assert (run.verdict, run.candidate["changed_paths"]) == ("keep", sorted(files))
    brief = next(seen for seen in reflections(project) if "{{input}}" in instruction(seen))
    assert "placeholders: {{input}}, {{team}}" in brief.system and PROMPT in brief.system
    assert f"- {PROTECTED}" not in brief.system, "the other file has it"
    assert "## {{team}}\nSupport" in brief.last
    sent = [seen.last for seen in project.provider.requests if "heldout" in seen.last]
    assert all(text.count("\n") == text.count("\r\n") for text in sent)


@pytest.mark.parametrize(
    ("reply", "kind", "reason"),
    [
        (lambda text: Say(fenced(text), "length"), "cut_off", "was cut off"),
        (lambda text: f"```\n{text}", "cut_off", "never closed"),
        (lambda text: "", "empty", "was empty"),
        (lambda text: fenced(" "), "empty", "block was empty"),
        (lambda text: Say(None, extra={"refusal": text}), "refused", "was refused"),
        (lambda text: fenced(text.replace(PROTECTED, "")), "failed_checks", "protected text"),
        (lambda text: fenced(text + "{{queue}}"), "failed_checks", "invents {{queue}}"),
        (lambda text: fenced(text + " Think." * 300), "failed_checks", "max_bytes"),
        (lambda text: fenced(PROMPT), "repeat", "changes nothing"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unusable_rewrite_is_counted_and_never_evaluated(project, reply, kind, reason):
    reflect_with(project, lambda seen: reply(learned(seen)))
    run = project.run("gepa", baseline=GUARDED, options={"max_refusals": 2})
    assert (run.verdict, run.candidates.count()) == ("inconclusive", 1)
    assert run.metrics["gepa"]["refused"] == {kind: 2}
    assert "2 unusable rewrites in a row" in run.reason and reason in run.reason
    assert {s.system for s in project.provider.requests if not is_reflection(s)} == {PROMPT}
    assert [reason in seen.system for seen in reflections(project)] == [False, True]


def test_the_search_goes_on_after_a_refusal(project):
    def every_other(seen):
        return Say(fenced(learned(seen)), "length" if len(reflections(project)) % 2 else "stop")

    reflect_with(project, every_other)
    run = project.run("gepa", options={"batch_size": 1, "max_refusals": 2})
    assert (run.verdict, run.metrics["gepa"]["refused"]) == ("keep", {"cut_off": 3})


def test_rewrites_that_do_not_help_are_not_validated_and_the_iterations_end(project):
    project.cases("train", tickets("train", 2))
    reflect_with(project, lambda seen: fenced(PROMPT + "Be careful."))
    run = project.run("gepa", options={"iterations": 4})
    assert (results(run), run.candidates.count()) == (["no_gain"] * 4, 1)
    assert run.usage.calls == 12 + 2 + 4 + 2, "each of the two prompts answers each case once"


@pytest.mark.parametrize("wrap", ["{}", "````markdown\n{}\n````\nDone."], ids=["bare", "nested"])
def test_a_rewrite_is_read_whole(project, wrap):
    rest = "\n```\nbilling\n```" if "`" in wrap else ""
    reflect_with(project, lambda seen: wrap.format(learned(seen) + rest))
    project.run("gepa", options={"iterations": 1})
    assert confirmed_text(project) == learned(reflections(project)[0]) + rest + "\n"


def test_half_a_character_in_a_rewrite_becomes_the_replacement_character(project):
    reflect_with(project, lambda seen: fenced(learned(seen) + "\ud83d"))
    project.run("gepa", options={"iterations": 1})
    assert confirmed_text(project) == learned(reflections(project)[0]) + "\ufffd\n"


def test_a_parent_that_the_checks_have_come_to_refuse_is_skipped(project):
    def echo_the_parent(seen):
        first = len(reflections(project)) == 1
        return learned(seen) if first else Say(instruction(seen), "length")

    reflect_with(project, echo_the_parent)
    run = project.run("gepa", options={"batch_size": 1, "iterations": 8})
    assert run.status == "finished"
    assert "now refused" in run.metrics["gepa"]["iterations"][-1]["reason"]


def test_a_perfect_baseline_ends_the_search_at_once(project):
    project.cases("validation", tickets("validation", 12)[3::4])
    run = project.run("gepa")
    assert run.usage.calls == 3 and run.reason.startswith("The baseline has full marks")


def test_the_meter_stops_the_engine_and_the_best_so_far_is_confirmed(project):
    run = project.run("gepa", options={"batch_size": 1}, budget={"calls": 125})
    assert (run.verdict, run.metrics["search_stopped_by"]) == ("keep", "calls")
    assert run.confirmation["candidate"] < 1 and results(run)[-1] == "unfinished"
    assert run.usage.calls == len(project.provider.requests) <= 125


def test_the_run_page_shows_each_iteration_as_text(project, client, account):
    hostile = "<script>alert(1)</script>"
    project.commit({PROMPT_FILE: PROMPT + hostile})
    reflect_with(
        project, lambda seen: fenced(learned(seen) if reflections(project)[1:] else "Route it.")
    )
    run = project.run("gepa", baseline=GUARDED | {"protected": [hostile]})
    client.force_login(account("viewer"))
    page = client.get(reverse("run", args=[run.id])).text
    panel = page[page.index("<h2>Iterations") :].split("</section>")[0]
    assert html.escape(hostile) in panel and hostile not in panel
    assert "Refused" in panel and "Accepted" in panel and "→ 100.0%" in panel
    assert reverse("candidate", args=[run.id, run.candidate["sha256"]]) in panel


def test_a_round_asks_for_its_rewrites_at_once_and_validates_only_the_best(project):
    together = asyncio.Barrier(3)

    async def in_step(seen):
        await asyncio.wait_for(together.wait(), 20)
        return fenced(learned(seen) + f"Draft {digest(seen.last)[:8]}.")

    reflect_with(project, in_step)
    project.cases("train", [case for case in tickets("train", 24) if case["expected"] != "general"])
    run = project.run("gepa", options={"batch_size": 2, "parallel": 3, "iterations": 3})
    rounds = run.metrics["gepa"]["iterations"]
    assert sorted(results(run)) == ["accepted", "no_gain", "no_gain"]
    assert all(each["after"] > each["before"] for each in rounds) and run.candidates.count() == 2
    assert verify(run)
