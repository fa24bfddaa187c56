"""The same runs twice: unbroken, and then on workers in a storm."""

import math
import os
import time
from collections import Counter
from contextlib import closing
from functools import partial

from benchmarks.faults import checks, worlds
from benchmarks.faults.removals import Removals
from benchmarks.faults.storm import WORKERS, Storm
from labapp.accounts.users import add_user, random_password
from labapp.approvals.actions import act_on
from labapp.approvals.models import Change, Commit
from labapp.base.database import retry_on_db_outage
from labapp.console.command import migrate_if_needed
from labapp.journal.failed_calls import excused
from labapp.lifecycle.controls import resume
from labapp.protocols.models import Look
from labapp.runs.models import Run
from methods.core.spend import Spend, dollars
from tests.support.project import Project, wait_for
from tests.support.provider import ScriptedProvider
from tests.support.recovery import killed_after

CALLS_A_FAULT = 50
TIGHT_BUDGETS = ({"calls": 250}, {"usd": 0.05})
"""Of two further runs, which search until they reach their limits."""


def trial(folder, servers, disk, runs, faults, seed):
    migrate_if_needed()
    colleague = add_user("colleague", "runner", random_password())
    with (
        closing(ScriptedProvider(worlds.script)) as provider,
        closing(ScriptedProvider(worlds.application)) as shop,
    ):
        project = Project(folder, provider)
        prepare = partial(worlds.prepare, project, shop)
        heldout = max(40, math.ceil(faults * CALLS_A_FAULT / runs / 2) - 50)
        freezes = [prepare(number, heldout) for number in range(runs)]
        results = [unbroken_result(project, freeze(), colleague) for freeze in freezes]
        calls = len(provider.requests)
        Run.objects.all().delete(), Look.objects.all().delete(), provider.requests.clear()

        unbroken = {freeze().id: result for freeze, result in zip(freezes, results, strict=True)}
        endless = {"epochs": 50, "checkpoints": 100}
        for number, budget in enumerate(TIGHT_BUDGETS, runs):
            prepare(number, 40, "ace", budget=budget, options=endless)()
        watched = list(Run.objects.values_list("id", flat=True))
        spare = prepare(runs + len(TIGHT_BUDGETS), 40, "compare")
        removals = Removals(project.propose(**spare.keywords), seed)
        others = servers | removals.faults | {"disk full": disk.fill}
        provider.delay, started = 0.1, time.monotonic()
        settled = partial(retry_on_db_outage, partial(is_settled, colleague))
        with Storm(others, provider, folder, seed) as storm:
            injected = rage(storm, provider, faults, calls, settled)
            disk.wait()
            wait_for(settled, 120 + calls / 20)
            problems = removals.problems()
            kills = apply_with_kills(storm.rng)
            problems += [*checks.half_changes(project), *storm.deaths()]
            if storm.undelivered or injected.total() < faults:
                problems.append("the runs ended before every fault was injected")
        print(f"{injected.total()} faults in {time.monotonic() - started:.0f} s, with seed {seed}:")
        print("".join(f"  {times:>3} {kind}\n" for kind, times in sorted(injected.items())), end="")
        print(f"and then {kills} applies killed after a git command")
        problems += report(provider, unbroken, watched)
        problems += removals.finish_the_last(project)
    print("\n".join(problems) or "Every check holds.")
    if problems:
        for log in sorted(folder.glob("*.log"), key=os.path.getmtime)[-1 - WORKERS :]:
            print(log.read_text()[-5000:])
    return not problems


def unbroken_result(project, run, colleague):
    run = project.resume(run)
    for waiting in worlds.attend(colleague):
        run = project.resume(waiting)
    assert run.status == "finished", f"{run.method} is {run.status}: {run.reason}"
    return checks.result_of(run)


def is_settled(colleague):
    idle = not Run.objects.filter(status__in=["queued", "running"]).exists()
    return not [resume(run, colleague) for run in worlds.attend(colleague)] and idle


def rage(storm, provider, faults, calls, settled):
    """Spread the faults over the work, so that each finds runs under way."""
    injected = Counter()
    for number, kind in enumerate(storm.plan(faults), 1):
        due = 0.8 * calls * number / faults
        wait_for(lambda due=due: len(provider.requests) >= due or settled(), 120)
        if settled():
            break
        storm.faults[kind]()
        injected[kind] += 1
    return injected


def apply_with_kills(rng):
    """Each change is applied by a process that dies at some step. The sweeper has to clear up."""
    reviewer, kills = add_user("reviewer", "reviewer", random_password()), 0
    for change in Change.objects.filter(state="waiting", repository__isnull=False):
        act_on(change, "approve", reviewer, "It is a sealed keep.", accept_personal_data=True)
        kills += killed_after(rng.randint(15, 35), partial(act_on, change, "apply", None))
        wait_for(lambda: not Commit.objects.filter(finished=False).exists(), 30)
    return kills


def report(provider, unbroken, watched):
    runs = list(Run.objects.filter(id__in=watched))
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
            billed += f", with {excused(run.id).calls} failed calls excused"
            print(f"  {run.verdict or run.status} on {limits}: {billed}")
    for whose, spend in {"The provider billed": bill, "Assay reports": reported}.items():
        print(f"{whose} {spend.calls:,} calls and ${dollars(spend.picodollars)}")
    return [
        *checks.wrong_endings(runs, unbroken),
        *checks.steps_sent_again(requests),
        *checks.wrong_bills(runs, requests),
    ]
