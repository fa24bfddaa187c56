"""A model's limits hold across runs."""

import time
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from importlib import import_module

import pytest
from django.apps import apps
from hypothesis import given
from hypothesis import strategies as st

from labapp.base.lookup import save_valid
from labapp.catalog.models import LanguageModel
from labapp.lifecycle.deleting import delete_run
from labapp.limits.models import Charge, RateLimit, RunModel, total
from labapp.limits.shared_state import fair_shares
from methods.core.errors import AssayError
from methods.core.spend import PICO
from tests.support.project import wait_for
from tests.support.provider import Http
from tests.support.world import scripted_model, tickets


def together(project, number):
    runs = [project.freeze(seed=seed) for seed in range(number)]
    with ThreadPoolExecutor(number) as pool:
        return list(pool.map(project.resume, runs))


@given(st.integers(1, 64), st.lists(st.integers(0, 80), min_size=1, max_size=12))
def test_shares_use_every_slot_and_favour_no_run(slots, demands):
    shares = fair_shares(slots, demands)
    assert sum(shares) == slots
    short = [share for share, demand in zip(shares, demands, strict=True) if share < demand]
    assert not short or max(shares) <= min(short) + 1


@pytest.mark.shared_database
def test_runs_share_one_concurrency_and_all_get_on(project):
    project.model("scripted", concurrency=6)
    project.provider.delay = 0.05
    runs = together(project, 3)
    assert [run.verdict for run in runs] == ["keep"] * 3
    assert project.provider.most_in_flight == 6


def test_a_run_gets_its_turn_at_a_single_slot_before_the_first_ends(project):
    project.model("scripted", concurrency=1)
    project.provider.delay = 0.1
    runs = [project.freeze(seed=seed) for seed in range(2)]
    with ThreadPoolExecutor(2) as pool:
        results = pool.map(project.resume, runs)
        wait_for(lambda: all(run.calls.exists() for run in runs))
        assert len(project.provider.requests) < 80
        project.provider.delay = 0
        assert [run.verdict for run in results] == ["keep"] * 2
    assert project.provider.most_in_flight == 1


@pytest.mark.shared_database
def test_runs_share_one_rate(project):
    project.cases("heldout", tickets("heldout", 20))
    project.model("scripted", requests_per_minute=1800)
    started, arrivals = time.monotonic(), []
    project.provider.script = lambda seen: arrivals.append(time.monotonic()) or scripted_model(seen)
    together(project, 2)
    assert len(arrivals) == 80
    assert all(arrival - started >= n / 30 for n, arrival in enumerate(arrivals))


def test_a_429_holds_back_another_run(project):
    refused = []

    def script(seen):
        if refused:
            return scripted_model(seen)
        refused.append(time.monotonic())
        return Http(429, headers={"Retry-After": "3"})

    project.provider.script = script
    project.model("scripted", retries=1)
    first, second = project.freeze(seed=1), project.freeze(seed=2)
    with ThreadPoolExecutor(2) as pool:
        runs = [pool.submit(project.resume, first)]
        wait_for(RateLimit.objects.exclude(closed_until=None).exists)
        runs.append(pool.submit(project.resume, second))
        wait_for(second.calls.exists)
        assert time.monotonic() - refused[0] >= 3
    assert [run.result().verdict for run in runs] == ["keep"] * 2


def test_the_monthly_cap_holds_across_runs_and_outlives_them(project):
    def bill():
        return (project.provider.input_tokens + project.provider.output_tokens) * 100 * 10**6

    project.cases("heldout", tickets("heldout", 60))
    prices = {"input_price": 100, "output_price": 100, "max_output_tokens": 10}
    project.model("scripted", monthly_usd=Decimal("0.50"), **prices)
    runs = together(project, 3)
    assert {run.status for run in runs} == {"paused"}
    assert all("monthly cap of $0.50" in run.reason for run in runs)
    assert 0.4 * PICO < bill() == total(Charge.objects.all()) <= 0.5 * PICO

    delete_run(runs[0].id)
    assert project.resume(runs[1]).status == "paused"
    assert bill() <= 0.5 * PICO

    project.model("scripted", monthly_usd=5, **prices)
    assert project.resume(runs[1]).verdict == "keep"


def test_last_months_spend_does_not_count(project):
    project.model("scripted", monthly_usd=1)
    Charge.objects.create(model="scripted", month="2020-01", run_id="old", picodollars=5 * PICO)
    assert project.run().verdict == "keep"


def test_a_cap_needs_prices(database):
    with pytest.raises(AssayError, match="needs both prices"):
        save_valid(LanguageModel(name="m", base_url="http://127.0.0.1", model="m", monthly_usd=5))


def test_a_renamed_model_keeps_its_paused_run_and_its_months_spend(project):
    prices = {"input_price": 100, "output_price": 100, "max_output_tokens": 10}
    model = project.model("scripted", monthly_usd=Decimal("0.10"), **prices)
    run = project.run()
    # A $0.05 call met the cap. Now a $0.04 one fits only if the month's spend has been forgotten.
    model.name, model.monthly_usd = "renamed", Decimal("0.08")
    model.save()
    project.model("scripted", model="another")
    sent = len(project.provider.requests)
    assert project.resume(run).reason.startswith("renamed has cost $0.0")
    assert len(project.provider.requests) == sent

    LanguageModel.objects.filter(name="renamed").update(monthly_usd=5)
    assert project.resume(run).verdict == "keep"
    assert not Charge.objects.filter(model=LanguageModel.objects.get(name="scripted").identity)


def test_the_migration_finds_a_model_that_was_renamed_before_it(project):
    run = project.freeze()
    RunModel.objects.all().delete()
    LanguageModel.objects.update(name="renamed", identity="")
    for name, spent in (("scripted", 3), ("renamed", 4)):
        Charge.objects.create(model=name, month="2020-01", run_id=run.id, picodollars=spent)
    import_module("labapp.limits.migrations.0004_link_models").link(apps, None)
    assert list(Charge.objects.values_list("model", "picodollars")) == [("renamed", 7)]
    assert project.resume(run).verdict == "keep"
