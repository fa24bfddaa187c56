"""A Prompty or Dotprompt file is sent as its own runtime sends it."""

import json

import pytest

from labapp.approvals.applying import apply, roll_back
from labapp.lifecycle.controls import propose
from labapp.lifecycle.drafting import clone
from labapp.protocols.sources import Sources
from methods.core.errors import AssayError
from methods.core.rendering.checks import CandidateRules
from methods.core.rendering.prompt_files.settings import request_of
from methods.core.request_settings import RequestSettings
from tests.methods.core.rendering.test_templates import HOSTILE, bundle, sent
from tests.methods.core.strings.test_applying import approved
from tests.support.world import PROMPT, RULES

HISTORY = [{"role": "user", "content": HOSTILE}, {"role": "assistant", "content": "Hello."}]
LOOP = "{% for item in history %}\n{{item.role}}:\n{{item.content}}\n{% endfor %}"
THREAD = "inputs:\n  - {name: history, kind: thread}\n"


def with_front(file, front, body="Route it.\n"):
    return bundle(file, f"---\n{front}\n---\n{body}")


@pytest.mark.parametrize(("front", "place"), [("name: a", LOOP), (THREAD, "\n{{history}}\n")])
@pytest.mark.parametrize("history", [HISTORY, []])
def test_history_is_sent_as_turns(front, place, history):
    made = with_front("a.prompty", front, f"system:\nBe brief.\n{place}\nuser:\n{{{{ticket}}}}\n")
    earlier = [(turn["role"], turn["content"]) for turn in history]
    wanted = [("system", "Be brief."), *earlier, ("user", "Why?")]
    assert sent(made, "Why?", history=json.dumps(history)) == wanted


def test_a_bundle_without_its_front_matter_is_sent_as_when_it_was_frozen():
    made = with_front("a.prompty", "name: a", f"system:\n{LOOP}\nuser:\n{{{{ticket}}}}")
    old = made.with_files({"a.prompty#front_matter": None})
    assert [role for role, _ in sent(old, "?", history=json.dumps(HISTORY))] == ["system", "user"]


QUEUE = {"type": "string", "description": "Its queue"}
NOTE = {"type": ["string", "null"]}


def schema(required, **named):
    fits = {"type": "object", "properties": {"queue": QUEUE, "note": NOTE}, "required": required}
    named["schema"] = fits | {"additionalProperties": False}
    return {"response_format": {"type": "json_schema", "json_schema": named}}


@pytest.mark.parametrize(
    ("file", "front", "wanted"),
    [
        ("a.prompty", "model: {parameters: {max_tokens: 9, seed: 1}}", {"max_tokens": 9}),
        (
            "a.prompty",
            "model: {options: {maxOutputTokens: 9, additionalProperties: {top_p: 0.5}}}",
            {"max_tokens": 9, "top_p": 0.5},
        ),
        ("a.prompty", "outputs: {queue: {type: string}}", None),
        (
            "a.prompty",
            "outputs:\n- {name: queue, kind: string, description: Its queue, required: true}\n"
            "- {name: note, kind: string}",
            schema(["queue", "note"], name="structured_output", strict=True),
        ),
        (
            "a.prompt",
            "config: {temperature: 0, stopSequences: [END]}\noutput: {format: json}",
            {"temperature": 0, "stop": ["END"], "response_format": {"type": "json_object"}},
        ),
        (
            "a.prompt",
            "output:\n  schema:\n    queue: string, Its queue\n    note?: string",
            schema(["queue"], name="output"),
        ),
    ],
)
def test_settings_are_read(file, front, wanted):
    request = request_of(with_front(file, front), None)
    assert (request and request.written()) == wanted


@pytest.mark.parametrize(
    ("file", "front", "said"),
    [
        ("a.prompt", "config: {safetySettings: [1]}", "sets safetySettings"),
        ("a.prompt", "output: {schema: Ticket}", "Give its value under `request`"),
        ("a.prompt", "tools: [lookup]", "baseline.tools"),
        ("a.prompt", "config: {temperature: 1}", "different values"),
        ("a.prompt", "config: [", "not valid YAML"),
        ("a.prompt", "config: 3", "`config` is not a mapping"),
        ("a.prompty", "model: {parameters: {max_tokens: '${env:CAP}'}}", "cannot read max_tokens"),
        ("a.prompty", f"model: {{connection: {{apiKey: {'k' * 30}}}}}", "holds an API key"),
    ],
)
def test_what_cannot_be_sent_is_refused(file, front, said):
    with pytest.raises(AssayError, match=said):
        request_of(with_front(file, front), RequestSettings(temperature=0))


def test_only_a_person_changes_settings_and_only_those_that_are_tested():
    baseline = with_front("a.prompt", "model: big\nconfig: {temperature: 1}")
    person = CandidateRules(baseline, by_a_person=True)
    cooler = with_front("a.prompt", "model: big\nconfig: {temperature: 0}")
    assert CandidateRules(baseline).problems(cooler) and not person.problems(cooler)
    assert "changes its model" in person.problems(with_front("a.prompt", "model: small"))[0]


def test_a_change_of_the_cap_alone_is_tested_applied_and_cloned(project, account):
    source = f"---\nmodel:\n  parameters:\n    max_tokens: 50\n---\nsystem:\n{PROMPT}"
    project.commit({"a.prompty": source})
    project.write({"draft/a.prompty": source.replace("50", "90")})
    script = project.provider.script

    def needs_room(seen):
        if 90 in (seen.body.get("max_tokens"), seen.body.get("max_completion_tokens")):
            seen.body["messages"][0]["content"] += f"\n{RULES}"
        return script(seen)

    project.provider.script = needs_room
    run = project.run(baseline={"repo": "app", "files": ["a.prompty"]})
    apply(change := approved(run, account("reviewer")), None)
    assert (project.repo / "a.prompty").read_text() == source.replace("50", "90")
    roll_back(change, None)
    assert (project.repo / "a.prompty").read_text() == source

    in_folder = project.freeze(baseline={"dir": "app", "files": ["a.prompty"]})
    for each in (run, in_folder):
        again = propose(clone(each), Sources(None)).experiment
        assert again.draft.sha256 == run.protocol.frozen.draft
