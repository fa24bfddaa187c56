"""Bills that the registered prices do not foretell: service tiers, fees and applications."""

import json
from datetime import UTC, datetime
from decimal import Decimal

import pytest
from genai_prices.data_snapshot import get_snapshot

from labapp.dialects.presets import stated_cost, tier_factor
from labapp.evidence.verify import verify
from labapp.limits.caps import set_cap
from labapp.limits.models import Charge, total
from labapp.protocols.models import Look
from methods.core.errors import AssayError
from methods.core.spend import PICO
from tests.support.provider import Http, Say
from tests.support.world import scripted_model

TOKENS = {"prompt_tokens": 100, "completion_tokens": 10}
LISTED = 120 * 10**6
CENT = PICO // 100


def bill_with(project, **stated):
    project.provider.script = lambda seen: Say(scripted_model(seen), usage=TOKENS | stated)


@pytest.mark.parametrize(
    ("provider_name", "stated", "each"),
    [
        ("", {"speed": "fast"}, 2 * LISTED),
        ("", {"cost": 0.01}, CENT),
        ("", {"cost": 0}, LISTED),
        ("openrouter", {"cost": 0.00006}, LISTED // 2),
    ],
)
def test_what_a_reply_states_is_charged_and_shown(small, provider_name, stated, each):
    small.model("scripted", provider=provider_name)
    bill_with(small, **stated)
    run = small.run()
    assert run.status == "finished" and verify(run)
    assert run.picodollars == total(Charge.objects.all()) == 24 * each
    assert {trial.picodollars for trial in run.trials.all()} == {max(each, LISTED)}
    assert {step.result["picodollars"] for step in run.steps.filter(kind="call")} == {LISTED}


def test_fees_stay_within_the_budget_though_the_first_reply_is_slow(small, monkeypatch):
    monkeypatch.setattr("labapp.providers.retries.HEAD_START_SECONDS", 0)
    small.model("scripted", max_output_tokens=50)
    small.provider.delay = 0.05
    bill_with(small, cost=0.025)
    run = small.run(budget={"usd": 0.11})
    assert (len(small.provider.requests), run.picodollars) == (4, 10 * CENT)


def test_fees_stay_within_a_cap_however_often_the_run_resumes(small):
    small.model("scripted", max_output_tokens=50, monthly_usd="0.11")
    bill_with(small, cost=0.025)
    run = small.resume(small.run())
    assert (run.status, len(small.provider.requests)) == ("paused", 4)


def test_a_search_leaves_enough_for_the_fees_of_its_confirmation(project):
    bill_with(project, cost=0.01)
    run = project.run("fewshot", budget={"usd": 1.3})
    assert (run.verdict, run.metrics["search_stopped_by"]) == ("keep", "usd")
    assert run.picodollars <= 130 * CENT


def test_a_tier_that_is_asked_for_is_in_the_plan(small):
    standard = Decimal(small.propose().plan.worst_usd)
    small.model("scripted", extra_body={"service_tier": "priority"})
    assert Decimal(small.propose().plan.worst_usd) == pytest.approx(
        2 * standard, abs=Decimal("1e-5")
    )


def test_the_reply_outranks_the_request_and_nonsense_is_ignored():
    asked = {"service_tier": "fast"}
    assert tier_factor("m", {}, {"service_tier": "priority"}) == tier_factor("m", asked, {}) == 2
    assert tier_factor("m", asked, {"service_tier": "default"}) == 1
    assert tier_factor("m", {}, {"usage": {"speed": "fast", "inference_geo": "us"}}) == Decimal(
        "2.2"
    )
    assert tier_factor("m", {}, {"service_tier": [], "usage": 3}) == 1
    own_key = {"cost": 0.01, "is_byok": True, "cost_details": {"upstream_inference_cost": 0.2}}
    assert stated_cost({"usage": own_key}) == 21 * CENT
    for cost in (-1, "1", True, {}, float("inf"), None):
        assert stated_cost({"usage": {"cost": cost}}) is None


def test_no_tier_is_charged_below_its_listed_price():
    now, checked = datetime.now(UTC), 0
    for provider in get_snapshot().providers:
        for model in provider.models if provider.id in ("openai", "anthropic") else ():
            for variant in model.price_variants or ():
                prices = model.get_prices(now), model.get_prices(now, variant.when)
                usual, tier = (getattr(p.input_mtok, "base", p.input_mtok) for p in prices)
                if usual:
                    assert usual * tier_factor(model.id, variant.when) >= tier, model.id
                    checked += tier > usual
    assert checked > 20


def test_an_application_s_first_calls_do_not_all_go_at_once(small, monkeypatch):
    monkeypatch.setattr("labapp.providers.retries.HEAD_START_SECONDS", 0)
    reply = {"answer": "general", "usage": {"input_tokens": 190_000, "output_tokens": 0}}
    small.provider.script, small.provider.delay = lambda seen: Http(200, json.dumps(reply)), 0.05
    small.model("desk", application=True, base_url=f"{small.provider.url}/route")
    run = small.run(models={"target": "desk"}, budget={"usd": 1})
    assert (len(small.provider.requests), run.picodollars) == (5, 95 * CENT)


def test_a_cap_refuses_a_model_without_prices(small):
    small.model("scripted", input_price=None)
    frozen_before = small.freeze()
    set_cap(None, "5", None)
    with pytest.raises(AssayError, match="cannot count scripted"):
        small.propose()
    assert "cannot count scripted" in small.resume(frozen_before).reason
    assert (small.provider.requests, Look.objects.count()) == ([], 0)
