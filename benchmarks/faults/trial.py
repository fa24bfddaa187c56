"""The same runs twice: unbroken, and then on workers in a storm."""

import math
import os
import time
from collections import Counter
from contextlib import closing
from functools import partial

from django.core.management import call_command

from benchmarks.faults import checks
from benchmarks.faults.storm import TIMEOUT_SECONDS, WORKERS, Storm
from labapp.accounts.users import add_user, random_password
from labapp.approvals.actions import act_on
from labapp.approvals.models import Change, Commit
from labapp.base.database import retry_on_db_outage
from labapp.protocols.models import Look
from labapp.runs.models import Run
from methods.core.spend import Spend, dollars
from tests.support.everyone import every_method
from tests.support.project import Project, wait_for
from tests.support.provider import ScriptedProvider
from tests.support.recovery import killed_after
from tests.support.world import PROMPT, RULES, tickets

METHODS = ("ace", "fewshot", "evolve", "gepa", "race", "compare")
CALLS_A_FAULT = 50
TIGHT_BUDGETS = ({"calls": 250}, {"usd": 0.05})
"""Of two further runs, which search until they reach their limits."""


def trial(folder, postgres, redis, runs, faults, seed):
    call_command("migrate", verbosity=0)
    with closing(ScriptedProvider(every_method)) as provider:
        project = Project(folder, provider)
        settings = {"max_output_tokens": 500, "retries": 10, "timeout": TIMEOUT_SECONDS}
        project.model("scripted", concurrency=24, **settings)
        heldout = max(40, math.ceil(faults * CALLS_A_FAULT / runs / 2) - 50)
        freezes = [prepare(project, number, heldout) for number in range(runs)]
        results = [checks.result_of(project.resume(freeze())) for freeze in freezes]
        calls = len(provider.requests)
        Run.objects.all().delete(), Look.objects.all().delete(), provider.requests.clear()

        unbroken = {freeze().id: result for freeze, result in zip(freezes, results, strict=True)}
        for number, budget in enumerate(TIGHT_BUDGETS, runs):
            prepare(
                project,
                number,
                40,
                "ace",
                budget=budget,
                options={"epochs": 50, "checkpoints": 100},
            )()
        provider.delay, started = 0.1, time.monotonic()
        with Storm(postgres, redis, provider, folder, seed) as storm:
            injected = rage(storm, provider, faults, calls)
            wait_for(lambda: not retry_on_db_outage(active), 120 + calls / 20)
            kills = apply_with_kills(storm.rng)
            problems = [*checks.half_changes(project), *storm.deaths()]
            if storm.undelivered or injected.total() < faults:
                problems.append("the runs ended before every fault was injected")
        print(f"{injected.total()} faults in {time.monotonic() - started:.0f} s, with seed {seed}:")
        print("".join(f"  {times:>3} {kind}\n" for kind, times in sorted(injected.items())), end="")
        print(f"and then {kills} applies killed after a git command")
        problems += report(provider, unbroken)
    print("\n".join(problems) or "Every check holds.")
    if problems:
        for log in sorted(folder.glob("*.log"), key=os.path.getmtime)[-1 - WORKERS :]:
            print(log.read_text()[-5000:])
    return not problems


def prepare(project, number, heldout, method=None, **changes):
    """A prompt and cases of its own, so that runs share neither a file nor a look."""
    method, path = method or METHODS[number % len(METHODS)], f"desk{number}/route.md"
    project.commit({path: PROMPT})
    data = {}
    for split, size in {"train": 32, "validation": 12, "heldout": heldout}.items():
        project.cases(f"{split}{number}", tickets(f"desk {number} {split}", size))
        data[split] = f"{split}{number}.jsonl"
    usual = {
        "baseline": {"repo": "app", "files": [path]},
        "candidate": {"text": {path: PROMPT + RULES}} if method == "compare" else None,
        "budget": {"calls": 20_000, "usd": 20},
    }
    return partial(project.freeze, method, data=data, seed=number, **usual | changes)


def active():
    return Run.objects.filter(status__in=["queued", "running"]).exists()


def rage(storm, provider, faults, calls):
    """Spread the faults over the work, so that each finds runs under way."""
    injected = Counter()
    for number, kind in enumerate(storm.plan(faults), 1):
        due = 0.8 * calls * number / faults
        wait_for(
            lambda due=due: len(provider.requests) >= due or not retry_on_db_outage(active), 120
        )
        if not retry_on_db_outage(active):
            break
        storm.faults[kind]()
        injected[kind] += 1
    return injected


def apply_with_kills(rng):
    """Each change is applied by a process that dies at some step. The sweeper has to clear up."""
    reviewer, kills = add_user("reviewer", "reviewer", random_password()), 0
    for change in Change.objects.filter(state="waiting"):
        act_on(change, "approve", reviewer, "It is a sealed keep.")
        kills += killed_after(rng.randint(15, 35), partial(act_on, change, "apply", None))
        wait_for(lambda: not Commit.objects.filter(finished=False).exists(), 30)
    return kills


def report(provider, unbroken):
    runs = list(Run.objects.all())
    requests = checks.requests_by_step(runs, provider)
    bill = sum((checks.bill_of(run, requests) for run in runs), Spend())
    reported = sum((run.usage.spend for run in runs), Spend())
    same = sum(checks.result_of(run) == unbroken.get(run.id) for run in runs)
    leases = sum(run.lease_token for run in runs)
    print(f"{same} of {len(unbroken)} runs ended as when unbroken. Workers took {leases} leases.")
    for run in runs:
        if run.status != "finished" or run.id not in unbroken:
            limits = run.protocol.frozen.budget.model_dump(mode="json", exclude_none=True)
            own = checks.bill_of(run, requests)
            billed = f"billed {own.calls} calls, ${dollars(own.picodollars)}"
            print(f"  {run.verdict or run.status} on {limits}: {billed}")
    for whose, spend in {"The provider billed": bill, "Assay reports": reported}.items():
        print(f"{whose} {spend.calls:,} calls and ${dollars(spend.picodollars)}")
    return [
        *checks.wrong_endings(runs, unbroken),
        *checks.steps_sent_again(requests),
        *checks.wrong_bills(runs, requests),
    ]
