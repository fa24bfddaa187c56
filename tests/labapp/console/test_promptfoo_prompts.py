"""An imported suite sends what promptfoo would, to the model that it names."""

import json

import pytest
import yaml

from labapp.console.promptfoo.protocol import import_suite
from methods.core.chat import assistant, system, user
from methods.core.errors import AssayError
from methods.core.rendering.prompt import Prompt
from methods.core.strings.bundles import Stated, bundle_of

HISTORY = [user('Say "hi"\nuser:\ntwice'), assistant("hi hi")]
VARIABLES = {"q": "Why <é>?", "past": HISTORY, "cart": {"items": [{"z": 1.0, "a": "é"}]}}
LOOP = """[
  {"role": "system", "content": "Be \\"brief\\".\\nAsked: {{ q }}"},
  {%- for m in past -%}
  {"content": {{ m.content | dump }}, "role": "{{ m.role }}"},
  {%- endfor %}
  {"role": "user", "content": {{ q | dump }}}
]"""


def imported(folder, prompt="{{q}}", provider="openai:m", variables=VARIABLES):
    (folder / "prompt.json").write_text(LOOP)
    test = {"vars": variables, "assert": [{"type": "contains", "value": 1.0}]}
    suite = {"prompts": [prompt], "providers": [provider], "tests": [test]}
    (folder / "suite.json").write_text(json.dumps(suite))
    return import_suite(folder / "suite.json")


@pytest.mark.parametrize(
    ("prompt", "wanted"),
    [
        (
            "file://prompt.json",
            [system('Be "brief".\nAsked: Why <é>?'), *HISTORY, user("Why <é>?")],
        ),
        ('[{"role": "user", "content": {{ q | dump }}}]', [user("Why <é>?")]),
        ('[{"role": "user", "content": "{{ q | dump }}!"}]', [user('"Why <é>?"!')]),
        ("{{ past | dump }}", HISTORY),
        ("{{ past | length }}: {{ cart.items | dump }}", [user('2: [{"z":1,"a":"é"}]')]),
    ],
)
def test_the_turns_are_those_that_promptfoo_sends(tmp_path, prompt, wanted):
    result = imported(tmp_path, prompt)
    protocol = yaml.safe_load(result.files["protocol.yaml"])
    [name], [case] = protocol["baseline"]["files"], result.cases
    files = {name: result.files[f"baseline/{name}"].encode()}
    bundle = bundle_of([name], lambda _: files, Stated(protocol["baseline"].get("template")), str)
    given = case.variables[protocol["data"]["columns"]["input"]]
    assert Prompt(bundle).messages(given, variables=case.variables) == wanted
    assert (case.checks, result.losses) == ([{"contains": "1"}], [])


def test_the_input_is_the_question_and_not_the_history(tmp_path):
    assert "input: q\n" in imported(tmp_path, LOOP).files["protocol.yaml"]


def test_a_dump_that_cannot_be_the_same_is_listed(tmp_path):
    [loss] = imported(tmp_path, "{% for m in past %}{{ m | dump }}{% endfor %}").losses
    assert "`tojson`" in loss


@pytest.mark.parametrize(
    ("prompt", "past", "reason"),
    [
        ('[{"role": "tool", "content": {{ q | dump }}}]', HISTORY, "the role tool"),
        (
            '[{"role": "user", "name": "a", "content": {{ q | dump }}}]',
            HISTORY,
            "other than a turn",
        ),
        ("{% for c in _conversation %}{{ q }}{% endfor %}", HISTORY, "_conversation"),
        (LOOP, [user([{"type": "text", "text": "hi"}])], "content is not text"),
    ],
)
def test_turns_that_cannot_be_carried_over_say_why(tmp_path, prompt, past, reason):
    with pytest.raises(AssayError, match=reason):
        imported(tmp_path, prompt, variables={"q": "Why?", "past": past})


@pytest.mark.parametrize(
    ("provider", "config", "words"),
    [
        ("ollama:completion:qwen3:8b", {}, "qwen3-8b ollama/qwen3:8b"),
        (
            "azureopenai:chat:mine",
            {"apiHost": "a.example.com", "apiVersion": "2024-10-21"},
            "mine azure/mine --base-url https://a.example.com/openai/v1 "
            "--api-key-env AZURE_API_KEY --api chat",
        ),
        (
            "openai:m",
            {"apiHost": "a.example.com"},
            "m --base-url https://a.example.com/v1 --model m",
        ),
    ],
)
def test_a_provider_becomes_the_command_that_registers_it(tmp_path, provider, config, words):
    result = imported(tmp_path, provider={"id": provider, "config": config})
    assert (result.targets[0].command, result.losses) == (f"assay model add {words}", [])


@pytest.mark.parametrize("provider", ["exec:./run", "openai:embedding:small"])
def test_what_is_no_chat_model_is_listed(tmp_path, provider):
    [loss] = imported(tmp_path, provider=provider).losses
    assert "no chat model" in loss
