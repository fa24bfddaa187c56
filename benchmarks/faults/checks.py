"""What must hold after the storm. Each check gives what is wrong, by the provider's books."""

from collections import Counter, defaultdict

from labapp.approvals.models import Change
from labapp.dialects.spec import call_spend
from labapp.evidence.verify import differences
from labapp.journal.failed_calls import excused
from labapp.journal.models import Call
from labapp.limits.models import Charge, total
from labapp.protocols.models import Look
from methods.core.canonical import derive_seed
from methods.core.roles import GATEWAY
from methods.core.spend import Limits, Spend


def result_of(run):
    return run.verdict, run.reason, run.candidate, run.confirmation


def requests_by_step(runs, provider):
    """A request's seed tells its run and key, or its model a gateway. Strays go under None."""
    steps = {}
    for run in runs:
        if behind := run.protocol.frozen.models.get(GATEWAY):
            steps[behind.model] = (run.id, GATEWAY)
        for key in set(run.calls.values_list("key", flat=True)):
            seed = derive_seed(run.protocol.frozen.seed, key)
            assert steps.setdefault(seed, (run.id, key)) == (run.id, key), "two steps share a seed"
    found = defaultdict(list)
    for seen in provider.requests:
        found[steps.get(seen.body.get("seed", seen.body["model"]))].append(seen)
    return found


def bill_of(run, requests):
    # They all have the same prices.
    model = next(m for m in run.protocol.frozen.models.values() if not m.application)
    own = (seen for step, sent in requests.items() if step and step[0] == run.id for seen in sent)
    return sum((call_spend(model, s.billed_input, s.billed_output) for s in own), Spend())


def wrong_endings(runs, unbroken):
    for run in runs:
        if run.status == "finished":
            yield from (f"run {run}: {problem}" for problem in differences(run))
            if run.id in unbroken and result_of(run) != unbroken[run.id]:
                yield f"run {run} gave {result_of(run)}, not {unbroken[run.id]}"
        elif run.status != "paused" or not run.reason:
            yield f"run {run} is {run.status}: {run.reason}"
    if Look.objects.exclude(number=1).exists():
        yield "a look was counted twice"


def steps_sent_again(requests):
    if strays := requests.get(None):
        yield f"{len(strays)} requests were sent with no reservation"
    attempts = Counter(Call.objects.values_list("run_id", "key"))
    attempts.update(Call.objects.filter(role=GATEWAY).values_list("run_id", "role"))
    for step, sent in requests.items():
        if step and len(sent) > attempts[step]:
            yield f"{step} was sent {len(sent)} times on {attempts[step]} reservations"
    # An attempt with no error is committed along with its step, so none may come after it.
    answered = Call.objects.filter(error="").exclude(state="reserved")
    for run_id, key, attempt in answered.values_list("run_id", "key", "attempt"):
        if attempt != attempts[run_id, key]:
            yield f"{key} of run {run_id} was sent again after it was recorded"


def wrong_bills(runs, requests):
    for run in runs:
        bill, reported = bill_of(run, requests), run.usage.spend
        if limit := Limits.of(run.protocol.frozen.budget).passed_by(bill - excused(run.id)):
            yield f"run {run} was billed past its limit on {limit}"
        if min(reported - bill) < 0:
            yield f"run {run} was billed {bill}, and reports {reported}"
        if total(Charge.objects.filter(run_id=run.id)) < bill.picodollars:
            yield f"run {run} counts for less than its bill against the monthly cap"


def half_changes(project):
    if status := project.git("status", "--porcelain"):
        yield f"the repository is not clean: {status}"
    for change in Change.objects.filter(repository__isnull=False):
        before, after = change.bundles
        wanted = after if change.state == "applied" else before
        for path in {*before.files, *after.files}:
            file = project.repo / path
            if (file.read_bytes() if file.exists() else None) != wanted.files.get(path):
                yield f"{path} is wrong for a change that is {change.state}"
