"""Starting, pausing, resuming and cancelling. Pages, API and commands all come here."""

from dataclasses import dataclass, replace
from decimal import Decimal

from django.contrib.auth.models import User
from django.db import IntegrityError, transaction
from django.db.models import Q
from django.db.models.functions import Now

from labapp.base.artifacts import holds
from labapp.base.audit.models import log
from labapp.catalog.models import find_model, find_repository
from labapp.datasets.models import find_version
from labapp.engine.recorded_trials import with_recorded_trials
from labapp.inboxes.models import Inbox
from labapp.journal.failed_calls import excuse
from labapp.kinds import KINDS
from labapp.labels.calibration import labelled_files
from labapp.labels.labelling import check_nobody_is_cut_off
from labapp.lifecycle.deleting import locked_run
from labapp.limits.caps import cap_warnings
from labapp.limits.models import RunModel
from labapp.protocols.experiment import Experiment, freeze
from labapp.protocols.frozen import build_scorer
from labapp.protocols.models import FrozenProtocol
from labapp.protocols.plan import Plan, make_plan
from labapp.protocols.prepare import prepare
from labapp.protocols.schema import Protocol, parse_protocol
from labapp.protocols.sources import Sources
from labapp.providers.credentials import read_secrets
from labapp.providers.functions import check_same_target
from labapp.runs.models import REASONS, Run, Status
from labapp.workers.lease import FREE, Lease, acquire
from labapp.workers.queue import wake_a_worker
from methods.core.canonical import digest
from methods.core.errors import AssayError
from methods.core.framework.optional import render_call
from methods.core.spend import PICO
from methods.core.wording import count

STOPPED = Q(status__in=[Status.PAUSED, Status.FAILED])


class PlanOutdated(AssayError):
    """What would be frozen is not what the person was shown."""


@dataclass(frozen=True)
class Proposal:
    """A protocol that has passed its audit. Nothing is stored or spent yet."""

    source: str
    experiment: Experiment
    plan: Plan

    @property
    def basis(self) -> str:
        """A hash of what the protocol only names, which may change under a plan that is read."""
        experiment, dataset = self.experiment, self.plan.dataset or ""
        # An inbox has new cases at every moment.
        is_inbox = Inbox.objects.filter(name=dataset.partition("@")[0]).exists()
        models = {role: spec.fingerprint for role, spec in experiment.models.items()}
        return digest([experiment.baseline.sha256, is_inbox or dataset, models])

    @property
    def render_call(self) -> str:
        bundle = self.experiment.named_candidate or self.experiment.baseline
        return render_call(self.experiment.task, bundle, self.plan.needs_render_call)


def prepare_with_labels(protocol: Protocol, sources: Sources) -> Experiment:
    named = build_scorer(protocol.scorer).input_files() if protocol.scorer else []
    labelled = labelled_files(named)
    return prepare(protocol, replace(sources, given={**sources.given, **labelled}))


def propose(source: str, sources: Sources, author: User | None = None) -> Proposal:
    return proposal_for(source, prepare_with_labels(parse_protocol(source), sources), author)


def proposal_for(source: str, experiment: Experiment, author: User | None) -> Proposal:
    experiment = with_recorded_trials(experiment)
    plan = make_plan(experiment, KINDS[experiment.kind].estimate(experiment))
    names = sorted({m.name for m in experiment.models.values()})
    likely = int(Decimal(plan.likely_usd or 0) * PICO)
    capped = cap_warnings(list(map(find_model, names)), author, likely)
    plan = plan.model_copy(update={"warnings": [*plan.warnings, *capped]})
    return Proposal(source, experiment, plan)


def create_run(
    proposal: Proposal, protocol: FrozenProtocol, author: User | None, idempotency_key: str = ""
) -> Run:
    with transaction.atomic():
        if (earlier := proposal.experiment.earlier) and earlier.adds == "cases":
            locked_run(earlier.run).refuse_if_extended()  # A colleague may have been quicker.
        # Again, since erasing or deleting another run of this protocol may have taken it.
        FrozenProtocol.objects.get_or_create({"document": protocol.document}, pk=protocol.pk)
        holds.release_on_commit(uploads=set(protocol.frozen.files.values()))
        run = Run.objects.create(
            protocol=protocol,
            source=proposal.source,
            question=proposal.experiment.question,
            method=proposal.plan.method,
            plan=proposal.plan.model_dump(mode="json"),
            author=author,
            repository=find_repository(name) if (name := proposal.experiment.repo) else None,
            dataset=find_version(version) if (version := proposal.plan.dataset) else None,
            idempotency_key=idempotency_key,
            continues=earlier.run if earlier else "",
        )
        for model in {spec.name for spec in proposal.experiment.models.values()}:
            RunModel.objects.create(run=run, name=model, model=find_model(model))
        log(author, "tried" if run.is_try else "froze", run.id, f"Protocol {protocol.sha256}")
    return run


def start_here(proposal: Proposal, protocol: FrozenProtocol, author: User | None) -> Lease:
    """A new run that this process will work on."""
    for spec in proposal.experiment.models.values():
        read_secrets(find_model(spec.name))
    with transaction.atomic():  # Together, or a worker could take the run first.
        lease = acquire(create_run(proposal, protocol, author).id)
    assert lease
    return lease


def check_idempotency_key(key: str) -> str:
    if len(key) > 200 or not key.isprintable():
        raise AssayError("An idempotency key has at most 200 printable characters.")
    return key


def start(
    source: str, sources: Sources, author: User | None, idempotency_key: str = "", basis: str = ""
) -> tuple[Run, bool]:
    """Freeze a protocol and queue it. The flag is False when the key had started a run before.

    `basis` is that of the plan which the person has agreed to.
    """
    check_idempotency_key(idempotency_key)
    if earlier := _started_before(source, author, idempotency_key):
        return earlier, False
    proposal = propose(source, sources, author)
    if basis and basis != proposal.basis:
        raise PlanOutdated(
            "The prompt, the cases or a model changed after you saw the plan, so nothing was "
            "started. This is the plan as it is now.",
            "conflict",
        )
    try:
        return queue(proposal, author, idempotency_key), True
    except IntegrityError:
        if earlier := _started_before(source, author, idempotency_key):
            return earlier, False
        raise


def queue(proposal: Proposal, author: User | None, idempotency_key: str = "") -> Run:
    run = create_run(proposal, freeze(proposal.experiment), author, idempotency_key)
    wake_a_worker()
    return run


def _started_before(source: str, author: User | None, key: str) -> Run | None:
    run = Run.objects.filter(author=author, idempotency_key=key).first() if key else None
    if run and run.source != source:
        raise AssayError(
            f"That idempotency key started run {run} from another protocol.", "conflict"
        )
    return run


def pause(run: Run, user: User | None = None) -> None:
    if run.status != Status.PAUSED:
        _stop(run, Status.PAUSED, FREE, user)


def cancel(run: Run, user: User | None = None) -> None:
    if run.status != Status.CANCELLED:
        _stop(run, Status.CANCELLED, FREE | STOPPED, user)


@transaction.atomic
def _stop(run: Run, status: Status, unheld: Q, user: User | None) -> None:
    """At once if no worker holds the run; otherwise its worker stops between two steps."""
    running = Run.objects.filter(id=run.id, status=Status.RUNNING)
    if lease := acquire(run.id, unheld):
        lease.release(status, REASONS[status])
    elif not running.exists():
        run.refresh_from_db()
        raise AssayError(f"Run {run} is {run.status}, so it cannot be {status}.", "conflict")
    running.exclude(requested=Status.CANCELLED).update(requested=status)
    log(user, status, run.id)


def check_resumable(run: Run) -> None:
    if run.is_over:
        raise AssayError(f"Run {run} is {run.status}, so it cannot be resumed.", "conflict")
    run.protocol.frozen.method.thaw()
    check_same_target(run)


def resume(run: Run, user: User | None = None, anyway: bool = False) -> None:
    """Queue a paused or failed run for the workers. `anyway` is for while colleagues label."""
    check_resumable(run)
    if not anyway:
        check_nobody_is_cut_off(run, user)
    stopped = Run.objects.filter(STOPPED, id=run.id)
    if stopped.update(status=Status.QUEUED, reason="", ended=None, queued_at=Now()):
        log(user, "resumed", run.id)
        wake_a_worker()


@transaction.atomic
def excuse_failures(run: Run, user: User | None = None) -> None:
    """Let a paused run pass its budget by as much as its failed calls so far count for."""
    if not Run.objects.select_for_update().filter(STOPPED, id=run.id).first():
        raise AssayError(f"Run {run} is not paused, so its failures cannot be excused.", "conflict")
    failed = excuse(run.id)
    log(user, "excused", run.id, f"{count(failed.calls, 'failed call')}, {failed.show('usd')}")


def excuse_and_resume(run: Run, user: User | None = None) -> None:
    check_resumable(run)
    excuse_failures(run, user)
    resume(run, user)


CONTROLS = {"pause": pause, "resume": resume, "cancel": cancel, "excuse": excuse_and_resume}
