import json
import os
import re
import signal
from pathlib import Path

import pytest

from assay import open_prompt
from labapp.base.artifacts import store
from labapp.evidence.verify import verify
from labapp.runs.models import Run
from methods.core.errors import AssayError
from tests.methods.mce import scripted
from tests.methods.mce.scripted import finishing, interface, role_of, write
from tests.support.project import PROMPT_FILE, assay, wait_for
from tests.support.provider import Say
from tests.support.world import PROMPT, tickets

ONCE = {"iterations": 1}
SIDE = "prompts/route.assay"


def sent_to(project, role):
    return [seen for seen in project.provider.requests if role_of(seen) == role]


def test_a_retriever_is_learned_confirmed_applied_and_rendered(project, roles, account):
    project.commit({PROMPT_FILE: PROMPT + "Examples:\n{{learned_context}}\nBe brief."})
    run = project.run("mce", options={"iterations": 2, "batch_size": 12})
    assert run.verdict == "keep", run.reason
    assert (run.confirmation["baseline"], run.confirmation["candidate"]) == (0.25, 1)
    assert run.candidate["changed_paths"] == [
        f"{SIDE}/context/examples.json",
        f"{SIDE}/interfaces/get_context.py",
        f"{SIDE}/skills/learning-context/SKILL.md",
    ]
    shown = [(each["validation"], each["best"]) for each in run.metrics["iterations"]]
    assert shown == [(0.25, False), (1, True), (1, False)]
    assert verify(run).recomputed_scores == 80

    for seen in sent_to(project, "meta") + sent_to(project, "base"):
        assert "heldout" not in seen.text
        assert set(re.findall(r"([a-z]+)\d+ about the ", seen.text)) == {"train"}
    history = json.loads(sent_to(project, "meta")[-1].last)
    assert [each["validation"] for each in history] == [0.25, 1]

    account("reviewer")
    approve = ("approve", run.id, "--user", "reviewer", "--reason", "Read it.")
    assert "copied training cases" in assay(*approve).stderr
    assert assay(*approve, "--accept-personal-data").returncode == 0
    assert assay("apply", run.id).returncode == 0
    with pytest.raises(AssayError, match="would run the generated code"):
        open_prompt(PROMPT_FILE, root=project.repo)
    prompt = open_prompt(PROMPT_FILE, root=project.repo, reviewed_code=True)
    messages = prompt.messages("heldout1 about the green form")
    assert messages[0]["content"].endswith("Answer: shipping\nBe brief.")
    assert messages in [seen.body["messages"] for seen in sent_to(project, "target")]


def test_agents_find_only_training_cases_and_write_only_their_folders(project, roles):
    def looks(seen):
        if seen.body["messages"][-1]["role"] == "user":
            return Say(None, tool_calls=[scripted.run(look)])
        if role_of(seen) == "meta":
            return finishing(
                write("skills/learning-context/SKILL.md", "Own."), write("context/m", "")
            )
        return finishing(interface(scripted.RETRIEVER), scripted.run(scripted.COLLECT))

    look = (
        "import os; os.system('cat $(find . -type f); mkdir -p skills/learning-context;"
        "echo changed > skills/learning-context/SKILL.md; echo x > skills/other')"
    )
    roles.update(meta=looks, base=looks)
    run = project.run("mce", options=ONCE)
    for role in ("meta", "base"):
        found = sent_to(project, role)[1].last
        assert "train3 about" in found and "validation3" not in found and "heldout" not in found
    files = store.get_bundle(run.candidate["sha256"]).files
    assert len(files) == 4 and files[f"{SIDE}/skills/learning-context/SKILL.md"] == b"Own."


def test_errors_go_back_for_three_tries_and_a_failed_iteration_is_survived(project, roles):
    tries = [
        finishing(),
        finishing(interface("def get_context(text, k): ...")),
        finishing(interface("def get_context(input):\n    return 1 / 0")),
        finishing(interface("def get_context(input):\n    return 5")),
        finishing(interface(scripted.RETRIEVER), scripted.run(scripted.COLLECT)),
    ]
    roles["base"] = lambda seen: tries.pop(0)
    run = project.run("mce", options={"iterations": 2})
    told = [seen.last for seen in sent_to(project, "base")]
    assert "get_context.py is missing" in told[1]
    assert "must define exactly get_context(input: str) -> str" in told[2]
    assert "must return a str" in told[4]
    assert "ZeroDivisionError" in run.metrics["iterations"][1]["failure"]
    assert "ZeroDivisionError" in sent_to(project, "meta")[-1].last
    assert run.verdict == "keep"


def test_context_that_does_not_help_is_no_candidate(project, roles):
    roles["base"] = lambda seen: finishing(interface("def get_context(input): return 'Try.'"))
    run = project.run("mce", options=ONCE)
    assert (run.verdict, run.candidate) == ("inconclusive", None)
    assert sent_to(project, "target")[-1].system == f"{PROMPT}\n\nTry."


def test_an_artifact_past_the_limit_on_bytes_fails_its_iteration(project, roles):
    baseline = {"repo": "app", "files": [PROMPT_FILE], "max_bytes": 1000}
    roles["base"] = lambda seen: finishing(write("context/large", "x" * 1000))
    run = project.run("mce", options=ONCE, baseline=baseline)
    assert "max_bytes" in run.metrics["iterations"][1]["failure"]


@pytest.mark.parametrize("options", [{"skill": "mine.md"}, {"no_skill": True}])
def test_a_fixed_skill_or_none_needs_no_meta_agent(project, roles, options):
    project.write({"mine.md": "Mine."})
    models = {"target": "scripted", "base": "scripted"}
    run = project.run("mce", options=ONCE | options, models=models)
    files = store.get_bundle(run.candidate["sha256"]).files
    skill = files.get(f"{SIDE}/skills/learning-context/SKILL.md")
    assert (run.verdict, skill) == ("keep", b"Mine." if "skill" in options else None)


def test_a_pipeline_shortlists_then_chooses_in_runs_and_in_the_application(project, roles):
    def target(text):
        if text.startswith("Shortlist: "):
            return "billing, sales" if "amber" in text else "general"
        return text.removeprefix("Choose: ").split(",")[0] if "Choose" in text else "general"

    roles["target"] = lambda seen: target(seen.last)
    roles["base"] = lambda seen: finishing(
        interface("def get_context(input): return ''"),
        interface("def shortlist(input): return 'Shortlist: ' + input", "shortlist"),
        interface("def choose(shortlist): return 'Choose: ' + shortlist", "choose"),
    )
    project.cases("heldout", tickets("heldout", 12))
    project.cases("validation", tickets("validation", 4))
    signatures = ["shortlist(input: str) -> str", {"signature": "choose(shortlist: str) -> str"}]
    run = project.run("mce", options=ONCE | {"interfaces": signatures})
    assert (run.confirmation["baseline"], run.confirmation["candidate"]) == (0.25, 0.5)
    verify(run)
    project.write(store.get_bundle(run.candidate["sha256"]).files, project.repo)
    with pytest.raises(AssayError, match="give open_prompt `ask`"):
        open_prompt(PROMPT_FILE, root=project.repo, reviewed_code=True)
    prompt = open_prompt(
        project.repo / PROMPT_FILE, reviewed_code=True, ask=lambda m: target(m[-1]["content"])
    )
    assert prompt.messages("the amber form")[-1]["content"] == "Choose: billing, sales"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"skill": "train.jsonl", "no_skill": True}, "not both"),
        ({"interfaces": ["choose(n: int) -> str"]}, "not a signature"),
        ({"interfaces": ["choose("]}, "not a signature"),
        ({"interfaces": ["choose(expected: str) -> str"]}, "earlier interface"),
        ({"interfaces": ["get_context(input)"]}, "already in use"),
    ],
)
def test_bad_options_are_refused_at_freeze(project, roles, options, words):
    with pytest.raises(AssayError, match=words):
        project.freeze("mce", options=options)


def sleepers(marker):
    def has_marker(path):
        try:
            return marker.encode() in path.read_bytes()
        except OSError:
            return False

    return [path for path in Path("/proc").glob("[0-9]*/cmdline") if has_marker(path)]


def test_kill_9_in_a_command_ends_it_and_resumes_to_the_same_candidate(project, roles, spawn):
    options = {"iterations": 1, "batch_size": 12}
    unbroken = project.run("mce", options=options)
    marker = f"marker-{os.urandom(8).hex()}"
    sleep = [marker, "-c", "sleep 99; :"]
    hang = f"import os; open('context/partial', 'w'); os.execvp('sh', {sleep})"

    def base(seen):
        second_batch = len(sent_to(project, "base")) == 3
        return Say(None, tool_calls=[scripted.run(hang)]) if second_batch else scripted.base(seen)

    roles["base"] = base
    project.provider.requests.clear()
    worker = spawn("run", project.protocol("mce", options=options, reuse=False))
    wait_for(lambda: [p for p in sleepers(marker) if p.read_bytes().startswith(b"marker")])
    worker.send_signal(signal.SIGKILL)
    wait_for(lambda: not sleepers(marker), 30)

    run = Run.objects.exclude(id=unbroken.id).get()
    resumed = json.loads(assay("resume", run.id, "--json").stdout)
    assert resumed["candidate"] == unbroken.candidate
    assert "The outcome is unknown" in sent_to(project, "base")[3].last
    assert resumed["usage"]["calls"] == unbroken.usage.calls + 1
