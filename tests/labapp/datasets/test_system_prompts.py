"""What a logged system prompt says of its own request reaches the model."""

import json
import re

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from labapp.datasets.logs.contexts import Contexts
from labapp.datasets.models import Version, find_version
from labapp.datasets.versions import read_version
from methods.core.chat import assistant, system, user
from methods.core.errors import AssayError
from tests.labapp.datasets.test_logs import otlp, read, request
from tests.support.project import PROMPT_FILE, assay

TOWNS = ["Oslo", "Lima", "Pune", "Cork"]
THINGS = ["boots", "kettle", "lamp", "piano", "rug", "saddle", "tent", "violin", "wheel", "yarn"]
PARCELS = [f"{colour} {thing}" for colour in ("red", "blue", "pink", "grey") for thing in THINGS]


def prompt(facts):
    return f"You are the old prompt. Be brief.\n\nDocuments:\n{facts}\n\nNever guess."


def developer(text):
    return {"role": "developer", "content": text}


def in_parts(text):
    return [{"type": "text", "content": text}]


ASKED = user("Where is it?")
LOGS = {
    "chat": lambda text: {"model": "m", "messages": [system(text), ASKED]},
    "developer": lambda text: {"model": "m", "messages": [developer(text), ASKED]},
    "after the question": lambda text: {"model": "m", "messages": [ASKED, system(text)]},
    "responses": lambda text: {"request": {"instructions": text, "input": "Where is it?"}},
    "responses' items": lambda text: {"request": {"input": [developer(text), ASKED]}},
    "messages": lambda text: {
        "request": {"system": [{"type": "text", "text": text}], "messages": [ASKED]}
    },
    "opentelemetry": lambda text: otlp(
        {
            "gen_ai.system_instructions": json.dumps(in_parts(text)),
            "gen_ai.input.messages": json.dumps(
                [{"role": "user", "parts": in_parts("Where is it?")}]
            ),
        }
    ),
    "openllmetry": lambda text: otlp(
        {
            "gen_ai.prompt.0.role": "system",
            "gen_ai.prompt.0.content": text,
            "gen_ai.prompt.1.content": "Where is it?",
        }
    ),
    "langfuse": lambda text: {"type": "GENERATION", "traceId": "t", "input": [system(text), ASKED]},
}


@pytest.mark.parametrize("kind", LOGS)
def test_in_every_kind_of_log_what_varies_is_the_context(kind):
    _, cases = read("a.jsonl", [LOGS[kind](prompt(f"It is in {town}.")) for town in TOWNS])
    assert [case.context for case in cases] == [f"Documents:\nIt is in {town}." for town in TOWNS]
    assert all(case.messages == [ASKED] for case in cases)


@pytest.mark.parametrize(
    ("template", "context"),
    [
        ("Help. Today is {0}. Be brief. The user is {1}.", "Today is {0}. The user is {1}."),
        ("Help.\n<docs>\n{0}\n</docs>\nBe brief.", "<docs>\n{0}\n</docs>"),
        ("Help.\r\n\r\n## Profile\r\n\r\n{1}\r\n", "## Profile\r\n\r\n{1}"),
        ("Help. Is it paid? {0}", "Is it paid? {0}"),
        ("Help. Ask Dr. {1}.", "Ask Dr. {1}."),
        ("Help.\nAnswer only from the documents below:\n{0}", "{0}"),
        ("请帮忙。今天是{0}。请简短。", "今天是{0}。"),
    ],
)
def test_instructions_are_left_out_and_facts_keep_their_labels(template, context):
    values = [("Monday", "Kim"), ("Friday", "Lee")]
    contexts = Contexts("a", prompts := [template.format(*each) for each in values])
    assert [*map(contexts.of, prompts)] == [context.format(*each) for each in values]


@pytest.mark.parametrize(
    "documents",
    [["Tea is hot.\nIce is cold.", "Ice is cold.\nTea is hot."], ["Be brief.", "Tea is hot."]],
    ids=["always retrieved", "like an instruction"],
)
def test_a_document_is_not_taken_for_an_instruction(documents):
    contexts = Contexts("a", map(prompt, documents))
    assert all(f"Documents:\n{each}" in contexts.of(prompt(each)) for each in documents)
    assert not any("old prompt" in contexts.of(prompt(each)) for each in documents)


def test_a_question_asked_again_at_another_time_is_a_repeat():
    log = [request("Hi", rule=f"Help. It is 2026-05-0{n}T10:0{n}:00Z.") for n in (1, 2)]
    assert [case.context for case in read("a.jsonl", log)[1]] == ["It is 2026-05-01T10:01:00Z."]


def test_prompts_with_nothing_in_common_are_refused_until_one_is_picked_or_all_are_kept():
    log = [request("a", rule="Route it."), request("b", rule="Sum it up.")]
    with pytest.raises(AssayError, match=r"no sentence in common.*with_prompt.*system_turns"):
        read("a.jsonl", log)
    assert [(c.input, c.context) for c in read("a.jsonl", log, with_prompt="sum")[1]] == [("b", "")]
    kept, _ = read("a.jsonl", log, system_turns="keep")
    assert json.loads(kept.rows[0].cells["messages"]) == [system("Route it."), user("a")]


def test_a_request_whose_facts_went_into_a_stored_prompt_is_left_out_aloud():
    stored = {"request": {"input": "Hi", "prompt": {"id": "p", "variables": {"town": "Oslo"}}}}
    table, cases = read("a.jsonl", [request("a"), stored])
    assert len(cases) == 1 and "kept at the provider" in table.notes[1]


def rows(kind):
    for number, parcel in enumerate(PARCELS):
        town = TOWNS[number % 4]
        turns = [system(prompt(f"Our {parcel} went to {town}.")), user(f"Where is the {parcel}?")]
        if kind == "log":
            yield {"model": "m", "messages": turns, "response": assistant(town)}
        else:
            yield {"messages": turns, "expected": town, "tier": "gold"}


def as_file(kind):
    return SimpleUploadedFile("a.jsonl", "\n".join(map(json.dumps, rows(kind))).encode())


def assert_facts_and_answers_are_stored(variables=()):
    splits = read_version(find_version("a"), variables).splits
    cases = [case for split in splits.values() for case in split]
    assert len(cases) == len(PARCELS)
    for case in cases:
        assert re.fullmatch(rf"Documents:\nOur \w+ \w+ went to {case.expected}\.", case.context)
        assert case.variables == dict.fromkeys(variables, "gold")
        assert [turn["role"] for turn in case.messages] == ["user"]


def test_a_prompt_that_guesses_loses_to_one_that_reads(project):
    def model(seen):
        found = re.search(r"went to (\w+)", seen.text)
        return "Oslo" if "Guess" in seen.system else found[1] if found else "I cannot tell."

    project.provider.script = model
    project.cases("log", rows("log"))
    run = project.run(
        data={"heldout": "log.jsonl", "columns": {"expected": "reply"}},
        candidate={"text": {PROMPT_FILE: "Guess."}},
        scorer="exact",
    )
    assert (run.verdict, run.result.baseline, run.result.candidate) == ("discard", 1, 0.25)
    assert not any("old prompt" in seen.text for seen in project.provider.requests)


def test_a_protocol_refuses_conversations_whose_system_turns_differ(project):
    project.cases("heldout", rows("table"))
    data = {"heldout": "heldout.jsonl"}
    with pytest.raises(AssayError, match=r"40 different system turns.*`log: true`"):
        project.propose(data=data, scorer="exact")
    for setting in ({"log": True}, {"system_turns": "keep"}):
        assert project.propose(data=data | setting, scorer="exact").plan


def test_the_command_refuses_them_and_then_recovers_them(project):
    project.cases("a", rows("table"))
    for action in ("inspect", "add"):
        refused = assay("dataset", action, project.folder / "a.jsonl")
        assert refused.returncode == 2 and "--log" in refused.stderr
    assert not Version.objects.exists()
    assert assay("dataset", "add", project.folder / "a.jsonl", "--log").returncode == 0
    assert_facts_and_answers_are_stored(["tier"])


@pytest.mark.parametrize("kind", ["log", "table"])
def test_the_api_stores_the_facts(client, account, kind):
    client.force_login(account("runner"))
    upload = client.post("/api/v1/uploads/", {"file": as_file(kind)}).json()["id"]

    def split(**settings):
        body = {"split": {"train": 0.5, "heldout": 0.5}} | settings
        return client.post(f"/api/v1/uploads/{upload}/split/", body, "application/json")

    if kind == "table":
        assert "different system turns" in split().json()["message"]
    saved = split(log=True) if kind == "table" else split(columns={"expected": "reply"})
    assert "column context" in str(saved.json()["notes"])
    assert_facts_and_answers_are_stored()


@pytest.mark.parametrize("kind", ["log", "table"])
def test_the_upload_page_stores_the_facts(client, account, kind):
    client.force_login(account("runner"))
    address = client.post("/datasets/", {"file": as_file(kind)}).url

    def save(address, **changes):
        form = client.get(address).context["form"]
        return client.post(address, {f.name: f.initial for f in form} | changes, follow=True)

    if kind == "table":
        assert "different system turns" in save(address).text and not Version.objects.exists()
        save(f"{address}?log=true")
    else:
        save(address, expected="reply")
    assert_facts_and_answers_are_stored()
