import pytest

from labapp.evidence.verify import verify
from labapp.protocols.models import Look
from methods.compare.conditions import no_instructions
from methods.core.bundle import Bundle
from methods.core.errors import AssayError
from tests.support.project import PROMPT_FILE
from tests.support.world import PROMPT, RULES, scripted_model

AMBER = "Send amber tickets to billing.\n"
PROTECTED = {"repo": "app", "files": [PROMPT_FILE], "protected": ["Never promise a refund."]}


def scores(run):
    return {row["name"]: row["score"] for row in run.metrics["conditions"]["rows"]}


def test_only_the_condition_named_beforehand_meets_the_held_out_cases(project):
    conditions = {"all": {"dir": "draft"}, "amber": {"text": {PROMPT_FILE: PROMPT + AMBER}}}
    options = {"conditions": conditions, "no_instructions": True, "confirm": "amber"}
    run = project.run(options=options, candidate=None, baseline=PROTECTED)
    assert scores(run) == {"baseline": 0.25, "all": 1, "amber": 0.5, "none": 0.25}
    assert (run.verdict, run.confirmation["candidate"]) == ("keep", 0.5)
    sealed = {seen.system for seen in project.provider.requests if "heldout" in seen.last}
    assert sealed == {PROMPT, PROMPT + AMBER}
    assert run.plan["calls"] <= run.usage.calls + 12
    verify(run)


def test_a_control_may_lack_protected_text_but_is_never_confirmed_without_it(project):
    run = project.run(options={"no_instructions": True, "confirm": "none"}, baseline=PROTECTED)
    assert run.verdict == "discard"
    assert not Look.objects.exists()


def test_the_2x2_shows_a_skill_that_works_only_when_agents_md_points_to_it(project):
    project.commit({"AGENTS.md": PROMPT, "SKILL.md": "Nothing yet.\n"})
    project.provider.script = lambda s: scripted_model(s) if "the skill" in s.system else "general"
    run = project.run(
        baseline={"repo": "app", "files": ["AGENTS.md", "SKILL.md"]},
        candidate={"text": {"AGENTS.md": PROMPT + "Use the skill.\n", "SKILL.md": RULES}},
        options={"factorial": {"agents": "AGENTS.md", "skill": "SKILL.md"}, "confirm": "both"},
    )
    found = scores(run)
    assert [found[name] for name in ("neither", "agents", "skill", "both")] == [0.25] * 3 + [1]
    effects = {each["name"]: each["difference"] for each in run.metrics["conditions"]["effects"]}
    assert effects == {"agents": 0.375, "skill": 0.375, "interaction": 0.75}
    assert run.verdict == "keep"


def test_when_the_budget_cuts_the_conditions_short_the_named_one_is_still_confirmed(project):
    others = {f"c{n}": {"text": {PROMPT_FILE: PROMPT + RULES + "." * n}} for n in range(1, 6)}
    conditions = others | {"z": {"text": {PROMPT_FILE: PROMPT + AMBER}}}
    options = {"conditions": conditions, "confirm": "z"}
    run = project.run(options=options, candidate=None, budget={"calls": 125})
    assert run.metrics["search_stopped_by"] == "calls"
    assert run.confirmation["candidate"] == 0.5


def test_no_instructions_keeps_the_place_of_the_input():
    bundle = Bundle(("a.md",), {"a.md": b"Route {{input}} well.", "a.assay/x": b"example"})
    assert no_instructions(bundle).files == {"a.md": b"{{input}}"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"no_instructions": True}, "options.confirm must name"),
        ({"conditions": {"baseline": {"dir": "draft"}}}, "share a name"),
        ({"conditions": {"a": {"text": {"../b.md": "x"}}}, "confirm": "a"}, "may change"),
        ({"factorial": {"a": PROMPT_FILE}, "confirm": "both"}, "two of the files"),
    ],
)
def test_freeze_refuses(project, options, message):
    with pytest.raises(AssayError, match=message):
        project.propose(options=options, candidate=None)
