"""No candidate crashes the application that fills its string, or breaks the file that holds it."""

import re
from string import Template

import pytest

from labapp.approvals.applying import apply, roll_back
from methods.core.errors import AssayError
from methods.core.rendering.checks import CandidateRules
from methods.core.rendering.inserting import with_block
from methods.core.strings.files import written
from tests.methods.core.rendering.test_templates import bundle, sent
from tests.methods.core.strings.test_applying import approved
from tests.methods.evolve.scripts import with_optimizer
from tests.support.project import PROMPT_FILE
from tests.support.world import PROMPT, RULES

JSON = 'Reply {"ok": {"sure": true}}.'
ALL = f"{JSON} Be 100% sure, for $5."


def problems(baseline, text, **rules):
    candidate = baseline.with_text(baseline.prompts[0], text)
    return "; ".join(CandidateRules(baseline, **rules).shipping_problems(candidate))


@pytest.mark.parametrize(
    ("entry", "source", "added", "answer"),
    [
        ("a.py#P", 'P = "Route it."', JSON, "format"),
        ("a.py#P", 'P = "Route {ticket}."', JSON, "format"),
        ("a.py#P", 'SHOP = "Acme"\nP = f"Serve {SHOP}."', JSON, "format"),
        ("a.py#P", 'P = "Route it."', "Greet {name}.", "format"),
        ("a.ts#P", "const P = `Route it.`;", JSON, "format"),
        ("a.yaml#/p", "p: Route it.", JSON, "format"),
        ("a.txt", "Route {ticket}.", JSON, "format"),
        ("a.md", "Route it.", JSON, "format"),
        ("a.md", "Route {{ticket}}.", 'Reply {{"ok": 1}}.', "jinja"),
        ("a.py#P", 'P = "Route %s."', "Be 100% sure.", "percent"),
        ("a.txt", "Route %(ticket)s.", "Be 100% sure.", "percent"),
        ("a.py#P", 'P = "Route $ticket."', "It costs $5.", "substitute"),
        ("a.py#P", 'P = "Route ${ticket}."', "It costs $5.", "substitute"),
        ("a.yaml#/p", "p: Route ${ticket}.", "It costs $5.", "substitute"),
    ],
)
def test_assay_asks_where_it_cannot_tell(entry, source, added, answer):
    baseline = bundle(entry, source)
    assert f"baseline.template: `{answer}`" in problems(baseline, baseline.text(entry) + added)
    assert not problems(baseline, baseline.text(entry) + " Be brief.")


@pytest.mark.parametrize(
    ("entry", "source", "stated"),
    [
        ("a.py#P", 'P = "Route it."', {"template": "plain"}),
        ("a.py#P", 'P = "Route {ticket}."\nask(P.format(ticket=t))', {}),
        ("a.py#P", 'P = f"Route {ticket}."', {}),
        ("a.py#P", """P = 'Reply {{"ok": 1}}.'""", {}),
        ("a.md", 'Reply {"ok": 1}, 50% of the time, for $2.', {}),
        ("a.md", "Route {{ticket}}.", {}),
        ("AGENTS.md", "Look in $HOME.", {"as_files": True}),
    ],
)
def test_it_does_not_ask_where_it_can(entry, source, stated):
    baseline = bundle(entry, source, **stated)
    assert not problems(baseline, baseline.text(entry) + ALL)


@pytest.mark.parametrize("entry", ["a.py#P", "a.txt"])
@pytest.mark.parametrize(
    ("template", "text", "fill"),
    [
        ("format", "Route {ticket}.", lambda text: text.format(ticket="T")),
        ("percent", "Route %(ticket)s.", lambda text: text % {"ticket": "T"}),
        ("substitute", "Route $ticket.", lambda text: Template(text).substitute(ticket="T")),
        ("replace", "Route {ticket}.", lambda text: text.replace("{ticket}", "T")),
    ],
)
def test_once_told_the_application_gets_what_was_tested(entry, template, text, fill):
    file = entry.partition("#")[0]
    source = f"P = {text!r}" if file == "a.py" else text
    baseline = bundle(entry, source, template=template)
    for candidate, wanted in [
        (baseline.with_text(entry, f"{baseline.text(entry)} {ALL}"), f"Route T. {ALL}"),
        (with_block(baseline, entry, ALL, before_case=True), f"{ALL}\n\nRoute T."),
    ]:
        assert not CandidateRules(baseline).problems(candidate)
        names = {"P": written(baseline, candidate, {file: source.encode()}, {})[file].decode()}
        if file == "a.py":
            exec(names["P"], names)
        assert sent(candidate, "T") == [("user", wanted)] == [("user", fill(names["P"]))]


@pytest.mark.parametrize("entry", ["app.py#SYSTEM", PROMPT_FILE])
def test_the_plan_asks_and_apply_doubles_the_braces(project, account, entry):
    project.commit({"app.py": f"SYSTEM = {PROMPT!r}\n"})
    baseline, draft = {"repo": "app", "files": [entry]}, {"text": {entry: PROMPT + RULES + JSON}}
    with pytest.raises(AssayError, match="template: `format` if LangChain"):
        project.propose(baseline=baseline, candidate=draft)
    run = project.run(baseline=baseline | {"template": "format"}, candidate=draft)
    apply(change := approved(run, account("reviewer")), None)
    exec((project.repo / "app.py").read_text(), names := {})
    shipped = (project.repo / entry).read_text() if entry == PROMPT_FILE else names["SYSTEM"]
    assert shipped.format() == PROMPT + RULES + JSON
    assert shipped.format() in [seen.system for seen in project.provider.requests]
    roll_back(change, None)
    assert not project.git("diff", "HEAD~2")


@pytest.mark.parametrize(("template", "verdict"), [(None, "inconclusive"), ("format", "keep")])
def test_a_method_adds_no_brace_unasked(project, template, verdict):
    script = project.provider.script
    project.provider.script = with_optimizer(lambda text, _: text + RULES + JSON, script)
    baseline = {"repo": "app", "files": [PROMPT_FILE], "template": template}
    run = project.run("evolve", baseline=baseline)
    assert (run.verdict, bool(run.candidate)) == (verdict, bool(template)), run.reason


def test_pasted_text_may_gain_braces(project):
    project.propose(baseline={"text": {"p.md": PROMPT}}, candidate={"text": {"p.md": JSON}})


SKILL = "---\nname: sums\ndescription: How sums are done.\n---\nCarry the one.\n"
FRONT = r"(?s)---.*---\n"


@pytest.mark.parametrize(
    ("path", "edit", "said", "person_may"),
    [
        ("sums/SKILL.md", (FRONT, ""), "loses its front matter", False),
        ("sums/SKILL.md", ("^---", "Here it is:\n---"), "loses its front matter", False),
        ("sums/SKILL.md", ("How", "Use: how"), "no longer a YAML mapping", False),
        ("sums/SKILL.md", ("name: sums", "name: Sums"), "lowercase", False),
        ("sums/SKILL.md", ("name: sums", "name: adding"), "its folder, sums", False),
        ("sums/SKILL.md", ("How sums are done.", ""), "`description` is missing", False),
        ("sums/SKILL.md", ("How", "x" * 1024), "longer than 1,024", False),
        ("sums/SKILL.md", ("name:", "model: m\nname:"), "adds or drops `model`", True),
        (".claude/agents/a.md", ("name: sums\n", ""), "`name` is missing", False),
        (".cursor/rules/a.mdc", (FRONT, ""), "loses its front matter", False),
        (".claude/rules/a.md", (FRONT, ""), "loses its front matter", True),
    ],
)
def test_front_matter_stays_valid(path, edit, said, person_may):
    baseline, text = bundle(path, SKILL, as_files=True), re.sub(*edit, SKILL)
    assert said in problems(baseline, text)
    assert bool(problems(baseline, text, by_a_person=True)) != person_may
    assert not problems(baseline, text, version=2)
    assert not problems(baseline, SKILL.replace("sums are", "all sums are").replace("one", "two"))


def test_an_empty_prompt_is_refused_except_as_a_control(project):
    assert problems(bundle("a.md", "Route it."), " \n") == "it empties a.md"
    assert problems(bundle("a.md", "Route {{input}}"), "{{input}}") == "it empties a.md"
    with pytest.raises(AssayError, match=f"it empties {PROMPT_FILE}"):
        project.propose(candidate={"text": {PROMPT_FILE: "\n"}})
    project.propose(options={"no_instructions": True})
    turns = {"rules.md": PROMPT, "ask.md": "Ticket: {{input}}"}
    project.propose(baseline={"text": turns}, candidate={"text": {"ask.md": "{{input}}"}})


def test_an_empty_control_is_never_confirmed(project):
    run = project.run(options={"no_instructions": True, "confirm": "none"})
    assert run.verdict == "discard" and f"it empties {PROMPT_FILE}" in run.reason
