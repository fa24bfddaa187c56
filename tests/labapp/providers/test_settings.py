"""Settings that a provider rejects: Assay's adapt, and a person's never change by themselves."""

import json

import pytest

from labapp.catalog.configuring import configure
from labapp.catalog.models import LanguageModel
from labapp.dialects.failures import read_failure
from labapp.dialects.rejected_settings import Adaptation, adaptation
from labapp.evidence.verify import verify
from labapp.protocols.models import FrozenProtocol, Look
from labapp.providers.probe import probe
from tests.methods.evolve.scripts import with_optimizer
from tests.support.provider import Http
from tests.support.world import RULES, scripted_model


def rejection(message, **fields):
    return Http(400, json.dumps({"error": {"message": message, **fields}}))


def rejecting(*names):
    def script(seen):
        for name in set(names) & seen.body.keys():
            return rejection("Not with this model.", param=name, code="unsupported_parameter")
        return scripted_model(seen)

    return script


@pytest.mark.parametrize(
    ("said", "change"),
    [
        ("Unsupported value: 'temperature' does not support 0.0", ("temperature", None)),
        ("`temperature` is deprecated for this model.", ("temperature", None)),
        ('Invalid JSON payload received. Unknown name "seed"', ("send_seed", False)),
        (
            {"detail": [{"loc": ["body", "seed"], "msg": "Extra inputs are not permitted"}]},
            ("send_seed", False),
        ),
        (
            "'max_tokens' is not supported. Use 'max_completion_tokens'.",
            ("output_cap_parameter", "max_completion_tokens"),
        ),
        ("max_tokens is too large: 4096. It supports at most 2048", ("max_output_tokens", 2048)),
        ("This model's maximum context length is 4096 tokens.", ("max_output_tokens", 1024)),
        ("This response_format type is unavailable now", ("json_schema", False)),
        ("smollm2 does not support tools", ("tools", False)),
        (
            "Function tools are not supported in /v1/chat/completions. Use /v1/responses.",
            ("api", "responses"),
        ),
        ("This model's maximum context length is 8192 tokens.", None),
        ("`max_tokens` must be greater than `thinking.budget_tokens`", None),
        ("Invalid value for tools[0].function.name", None),
        ("The prompt about a seed's temperature was flagged as invalid ", None),
    ],
)
def test_a_rejection_names_its_setting(said, change):
    settings = LanguageModel(name="m", base_url="http://127.0.0.1").spec().generation
    body = dict.fromkeys(["temperature", "seed", "response_format", "tools"])
    found = adaptation(read_failure(400, rejection(said).body), settings, body)
    assert found == (change and Adaptation(*change))


def test_unchosen_settings_adapt_within_an_exact_budget_and_are_kept(small, client, account):
    small.provider.script = rejecting("temperature", "seed", "max_tokens")
    run = small.run(budget={"calls": 24})
    assert (run.status, run.usage.calls, verify(run).recomputed_scores) == ("finished", 24, 24)
    assert small.provider.requests[-1].body["max_completion_tokens"] == 4096
    frozen = run.protocol.frozen.models["target"]
    assert frozen.generation.temperature is None
    assert frozen.fingerprint == LanguageModel.objects.get().spec().fingerprint
    assert (Look.objects.count(), FrozenProtocol.objects.count()) == (1, 1)
    client.force_login(account("viewer"))
    assert "called with “Temperature” empty" in client.get(f"/runs/{run}/").text

    sent = len(small.provider.requests)
    assert small.run().usage.calls == len(small.provider.requests) - sent


def test_a_chosen_setting_pauses_and_the_named_fix_works_for_that_run(small):
    configure(model := small.model("scripted"), {"temperature": 0})
    model.save()
    small.provider.script = rejecting("temperature")
    run = small.run()
    assert (run.status, LanguageModel.objects.get().temperature) == ("paused", 0)
    assert run.reason.endswith("`assay model edit scripted --temperature none`. Then resume.")
    small.model("scripted", temperature=None)
    assert small.resume(run).status == "finished"


def test_a_wrong_id_can_be_corrected_before_the_first_reply(small):
    small.provider.script = lambda s: scripted_model(s) if s.body["model"] == "right" else Http(404)
    run = small.run()
    small.model("scripted", model="right")
    assert small.resume(run).protocol.frozen.models["target"].model == "right"


def test_a_roles_settings_never_change_after_its_first_reply(small):
    small.model("scripted", concurrency=1)
    later = rejecting("temperature")
    small.provider.script = lambda s: (
        later if len(small.provider.requests) > 3 else scripted_model
    )(s)
    run = small.run()
    assert (run.status, "start a new run" in run.reason) == ("paused", True)
    small.model("scripted", temperature=None)
    assert small.resume(run).protocol_id == run.protocol_id


def test_the_cap_is_never_dropped(small):
    small.provider.script = rejecting("max_tokens", "max_completion_tokens")
    assert small.run().status == "paused"
    assert all(
        s.body.keys() & {"max_tokens", "max_completion_tokens"} for s in small.provider.requests
    )


def test_one_role_moves_to_responses_for_its_tools_and_the_target_stays(checked):
    usual = with_optimizer(lambda text, opening: text + RULES, scripted_model)
    refusal = rejection(
        "Function tools with reasoning_effort are not supported. Use /v1/responses."
    )
    checked.provider.script = lambda s: (
        refusal if s.api == "chat" and "tools" in s.raw else usual(s)
    )
    checked.model("scripted", extra_body={"reasoning_effort": "low"})
    run = checked.run("evolve", options={"attempts": 1})
    apis = {role: spec.generation.api for role, spec in run.protocol.frozen.models.items()}
    assert (apis["target"], apis["optimizer"], run.confirmation["candidate"]) == (
        "chat",
        "responses",
        1,
    )
    assert {str(s.raw["reasoning"]) for s in checked.provider.requests if s.api != "chat"} == {
        "{'effort': 'low'}"
    }
    verify(run)


def test_the_check_adapts_too(project):
    project.provider.script = lambda s: rejecting("seed")(s) if "seed" in s.body else "1 2 3"
    findings = probe(project.model("scripted"))
    assert findings[0].passed and "--no-seed" in findings[1].detail
    assert not LanguageModel.objects.get().send_seed
