"""Evidence can be found and followed, and reads right wherever it is written out."""

import html
import re
from importlib.util import find_spec
from xml.etree import ElementTree

import pytest
import yaml
from django.core.files.uploadedfile import SimpleUploadedFile
from markdown_it import MarkdownIt

from labapp.approvals.message import commit_message
from labapp.approvals.reviewing import approve
from labapp.evidence.ci import junit
from labapp.evidence.markdown import escaped
from labapp.evidence.queries import matching_cases
from labapp.evidence.reports import markdown_report
from labapp.lifecycle.controls import cancel, propose
from labapp.lifecycle.drafting import clone
from labapp.protocols import uploaded as files
from labapp.protocols.sources import Sources
from methods.core.errors import AssayError
from methods.core.wording import DISGUISING
from tests.labapp.sandbox.support import needs_sandbox
from tests.labapp.web.test_live import paused_after
from tests.methods.test_every_pair import OPTIONS, on_prompts, teaching
from tests.support.datasets import uploaded
from tests.support.forms import Shown
from tests.support.project import PROMPT_FILE, assay
from tests.support.services import needs
from tests.support.world import PROMPT, tickets


@pytest.fixture
def runner(account, client):
    client.force_login(account("runner"))
    return client


def link(page, text):
    return html.unescape(re.search(f'href="([^"]+)">{re.escape(text)}', page.text)[1])


@pytest.mark.shared_database
def test_search_finds_words_anywhere_in_any_order_and_case(project, runner):
    cases = tickets("heldout", 40)
    cases[3]["input"] += f" {'lorem ' * 1000} Überweisung (50%) {'ipsum ' * 1000}"
    project.cases("heldout", cases)
    run, other = project.run(question="Größe and colour?"), project.run(question="Another")
    for search in ["überweisung", "ipsum ÜBERWEISUNG", "(50%)"]:
        assert [trial.position for trial in matching_cases(run, search=search)] == [3]
    assert not matching_cases(run, search="überweisung absent")
    assert not matching_cases(run, search="\0 [ \\")
    for page, words in [("runs", "colour GRÖẞE".lower()), ("claims", "colour größe"), ("log", "")]:
        found = runner.get(f"/{page}/", {"q": f"{words} {run.id[:8]}"}).text
        assert run.id in found and other.id not in found


def test_an_attempt_leads_to_its_trials_and_its_transcript_leads_back(project, runner):
    world, target = on_prompts(project)
    project.provider.script = teaching(target)
    run = project.run("evolve", **world, options=OPTIONS["evolve"])
    page = runner.get(run.get_absolute_url())
    trials = runner.get(link(page, "Its trials")).context["page"]
    assert {trial.stage for trial in trials} == {"validation"}, "not its parent's training"
    back = link(runner.get(link(page, "The proposer")), "Back to its place")
    assert f'id="{back.partition("#")[2]}"' in page.text


@pytest.mark.parametrize(
    ("method", "detail"), [("gepa", "Iteration 1: accepted"), ("mce", "(best)")]
)
def test_the_report_has_its_date_and_its_search(project, runner, method, detail):
    needs_sandbox()
    needs(find_spec("gepa"), "the gepa package is not installed")
    world, target = on_prompts(project)
    project.provider.script = teaching(target)
    run = project.run(method, **world, options=OPTIONS[method])
    report = markdown_report(run)
    assert detail in report and f"started on {run.created:%Y-%m-%d}" in report
    assert "\\" not in re.sub("```.*?```", "", report, flags=re.DOTALL)
    if method == "mce":
        shown = re.search(r'href="([^"]+/text/[^"]+)"', runner.get(run.get_absolute_url()).text)
        assert runner.get(html.unescape(shown[1])).context["text"]


@pytest.mark.parametrize(
    "text", ["*a* _b_ __c__ `d` [e](f) ![g](h) <i> &amp; ~~j~~ a|b \\", "# k", "l_m_ $1 and $2"]
)
def test_text_stays_text_in_markdown(text):
    page = MarkdownIt("gfm-like", {"linkify": False}).render(escaped(text))
    assert page == f"<p>{html.escape(text, quote=False)}</p>\n"


def test_markdown_escapes_only_what_could_mean_something():
    assert escaped(plain := "At 10:30, my_case cost $0.02: good!") == plain
    assert escaped("@all #12 :x: http://a") == r"\@all \#12 \:x: http\://a"


def test_control_and_direction_characters_are_spelled_out(project, account):
    run = project.run(question="Is \x1b[2J it \u202eeurt?")
    approve(run.change, account("reviewer"), "So \x08\u2066 it is.")
    commit = commit_message(run.change, run.change.reviews.get(), False)
    for text in (commit, markdown_report(run), junit(run, None)):
        assert not DISGUISING.search(text) and "U+202E" in text


def test_a_cancelled_run_leaves_no_claim_open(project):
    run = paused_after(project, 3)
    assert run.claims.get().status == "open"
    cancel(run)
    assert run.claims.get().record.status == "unresolved"


def test_a_run_keeps_its_version_and_its_clone_says_what_has_moved(project, runner):
    first = uploaded("tickets", tickets("a", 100))
    run = project.run(data={"dataset": "tickets"})
    assert not clone(run).startswith("#")
    newest = uploaded("tickets", tickets("a", 120))
    project.commit({PROMPT_FILE: PROMPT + "Be brief.\n"})
    form, cloned = runner.get("/runs/new/", {"clone": run.id}), clone(run)
    assert Shown(form).values["dataset"] == str(first) and f"is {newest}" in form.text
    assert yaml.safe_load(cloned)["data"] == {"dataset": str(first)}
    assert f"newest version is {newest}" in cloned and f"{PROMPT_FILE} has changed" in cloned
    assert first.get_absolute_url() in runner.get(run.get_absolute_url()).text
    listed = [run.id in runner.get(each.get_absolute_url()).text for each in (first, newest)]
    assert listed == [True, False]


def test_an_upload_stands_for_a_path_and_no_other_blob_does(project):
    run = project.run()
    name = files.keep(SimpleUploadedFile("skill.md", b"Look closely."))
    settings = {"data": {"protocol": run.protocol_id}, "options": {"skill": name}}
    source = project.protocol("mce", **settings).read_text()
    assert propose(source, Sources(None)).experiment.files == {name: b"Look closely."}
    sealed = re.sub("[0-9a-f]{64}", run.protocol.frozen.cases["heldout"], name)
    with pytest.raises(AssayError, match="only the command line may name"):
        Sources(None).read(sealed)


def test_a_refused_run_is_an_error_in_its_build_files(project):
    report, summary = project.folder / "junit.xml", project.folder / "summary.md"
    protocol = project.protocol(budget={"calls": 3})
    assert assay("run", protocol, "--junit", report, "--summary", summary).returncode == 2
    assert "budget" in ElementTree.parse(report).find(".//error").get("message")
    assert "was refused" in summary.read_text()
