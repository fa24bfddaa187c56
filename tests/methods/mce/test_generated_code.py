"""Bundles with generated code, under any method and in an application."""

import pytest

from assay import InterfaceError, open_prompt
from labapp.base.artifacts import store
from methods.core.errors import AssayError
from methods.core.rendering.generated import calls
from tests.support.project import PROMPT_FILE
from tests.support.world import PROMPT, scripted_model, tickets

CODE = "prompts/route.assay/interfaces/get_context.py"


def compare(project, code):
    project.write({f"draft/{PROMPT_FILE}": PROMPT + "{{learned_context}}", f"draft/{CODE}": code})
    run = project.run("compare")
    assert run.status == "finished", run.reason
    return run, list(run.trials.filter(stage="candidate").order_by("position"))


def contexts(project):
    return {seen.system.removeprefix(PROMPT) for seen in project.provider.requests} - {""}


def test_nothing_is_carried_between_cases(project, roles):
    compare(
        project,
        """import os
seen = []
def get_context(input):
    print("noise")
    seen.append(input)
    os.environ["SEEN"] = os.environ.get("SEEN", "") + "x"
    written = [folder for folder in (".", "interfaces", "/tmp") if os.access(folder, os.W_OK)]
    return f"{len(seen)} {os.environ['SEEN']} {written} {os.listdir()} {os.read(0, 9)}"
""",
    )
    assert contexts(project) == {"1 x [] ['interfaces'] b''"}


def test_an_open_file_does_not_carry_its_position_between_cases(project, roles):
    project.cases("heldout", tickets("heldout", 10))
    compare(project, "me = open(__file__)\ndef get_context(input): return me.read(4) or 'used up'")
    assert contexts(project) == {"me ="}


def test_a_failing_call_scores_0_alone_and_is_labelled(project, roles, monkeypatch):
    monkeypatch.setattr(calls, "CALL_SECONDS", 2)
    run, trials = compare(
        project,
        """import os, signal
def get_context(input):
    case = input.split()[0]
    if case == "heldout3": raise KeyError("absent")
    if case == "heldout7": os._exit(1)
    if case == "heldout11": return "x" * 200_000
    if case == "heldout15": os.kill(os.getppid(), signal.SIGKILL); os._exit(1)
    while case == "heldout19": signal.pause()
    return "fine"
""",
    )
    failed = {t.position: t.feedback for t in trials if t.flaw == "interface_error" and not t.score}
    words = {3: "KeyError", 7: "ended", 11: "200,000 bytes", 15: "exit code 137", 19: "within 2 s"}
    assert failed.keys() == words.keys()
    assert all(words[position] in failed[position] for position in words)
    assert run.confirmation["candidate"] == 5 / 40


def test_code_that_cannot_load_scores_0_everywhere(project, roles):
    _, trials = compare(project, "import absent\ndef get_context(input): ...")
    assert len(trials) == 40 and all("No module named 'absent'" in t.feedback for t in trials)


def test_a_wrong_signature_is_refused_at_freeze(project, roles):
    project.write({f"draft/{CODE}": "def context(input): ..."})
    with pytest.raises(AssayError, match="no top-level `def get_context"):
        project.freeze("compare")


ASKS = """from assay_helper import ask
def get_context(input):
    try:
        return ask("Hint?") if "heldout1 " in input else ""
    except Exception:
        return "swallowed"
"""


def test_a_model_call_by_generated_code_is_charged_to_its_trial(project, roles):
    roles["target"] = lambda seen: "h" * 4000 if seen.last == "Hint?" else "general"
    run, trials = compare(project, ASKS)
    assert contexts(project) == {"h" * 4000}
    assert run.usage.calls == 81
    assert trials[1].tokens > 2000 > 100 > trials[0].tokens


def test_ace_improves_the_prompt_of_a_bundle_with_code(project, roles):
    project.commit({CODE: "def get_context(input): return 'From code.'"})
    project.provider.script = scripted_model
    run = project.run("ace")
    assert run.verdict == "keep" and CODE in store.get_bundle(run.candidate["sha256"]).files
    assert all(s.system.endswith("From code.") for s in project.provider.requests if not s.shape)


def application(folder, code, prompt="Route.", **models):
    (folder / CODE).parent.mkdir(parents=True, exist_ok=True)
    (folder / CODE).write_text(code)
    (folder / PROMPT_FILE).write_text(prompt)
    return open_prompt(PROMPT_FILE, root=folder, reviewed_code=True, **models)


def test_learned_context_is_filled_once_and_the_code_gets_no_key(tmp_path, monkeypatch):
    monkeypatch.setenv("PLANTED_KEY", "planted")
    code = "import os\ndef get_context(input): return '{{input}} é ' + os.getenv('PLANTED_KEY', '')"
    prompt = application(tmp_path, code, "{{learned_context}}| {{input}}")
    assert prompt.messages("{{learned_context}}") == [
        {"role": "user", "content": "{{input}} é | {{learned_context}}"}
    ]


def test_an_application_makes_the_codes_model_calls_or_is_told_to(tmp_path):
    prompt = application(tmp_path, ASKS, ask=lambda messages: messages[0]["content"].upper())
    assert prompt.messages("heldout1 ")[0]["content"] == "Route.\n\nHINT?"
    with pytest.raises(InterfaceError, match="give open_prompt ask"):
        application(tmp_path, ASKS).messages("heldout1 ")
    with pytest.raises(ZeroDivisionError):
        application(tmp_path, ASKS, ask=lambda messages: 1 / 0).messages("heldout1 ")
