"""Working on a run under a lease, until it ends or is stopped."""

import asyncio
import logging
import time
from collections.abc import Callable
from dataclasses import dataclass

from django.conf import settings
from django.db import Error, connection

from labapp.approvals.models import Change, State
from labapp.base.database import retry_on_db_outage
from labapp.base.notices import notify
from labapp.base.process import current_run
from labapp.base.redacting import redact
from labapp.engine.executor import Executor
from labapp.engine.forecast import Forecast
from labapp.engine.live_status import LiveStatus
from labapp.engine.pipeline import Pipeline
from labapp.engine.steps import Caller, RunSteps
from labapp.engine.trials import Evaluator
from labapp.evidence.manifest import seal_evidence
from labapp.evidence.summary import Summary
from labapp.journal.failed_calls import excused, failed_spend
from labapp.journal.journal import History, Journal
from labapp.journal.meter import Meter
from labapp.journal.stopping import GivesWay, Halt, LeaseLost, StopSignal
from labapp.journal.writer import Writer
from labapp.kinds import KINDS
from labapp.protocols.experiment import Experiment, thaw
from labapp.protocols.models import Look
from labapp.providers.adapting import SettingRejected, refreeze
from labapp.providers.connecting import Connections
from labapp.providers.endpoints import Endpoint
from labapp.providers.holdups import foremost
from labapp.runs.models import REASONS, Run, SealedCandidate, Status
from labapp.workers.lease import Lease
from labapp.workers.queue import must_give_way
from labapp.workers.restarting import restart_if_outdated
from methods.core.errors import AssayError
from methods.core.roles import is_target
from methods.core.scoring.background import run_stop
from methods.core.spend import Limits, Spend

logger = logging.getLogger(__name__)

CHECK_RECORDS = "`assay doctor` finds the fault. Resume once it is mended."

Interrupt = Callable[[], Halt | None]
"""Asked several times a second whether the process that holds the lease wants to stop."""


def execute(lease: Lease, interrupt: Interrupt = lambda: None) -> None:
    context = current_run.set(lease.run_id)
    try:
        logger.info("Started")
        if stop := _work_until_stopped(lease, interrupt):
            status, reason = stop
            stop = status, redact(reason)  # It may quote the user's own code, or a server.
            retry_on_db_outage(lambda: lease.release(*stop))
        logger.info("Now %s: %s", *(stop or (Status.FINISHED, "it has its verdict")))
        announce(lease.run_id)
    except LeaseLost:
        logger.warning("The run has passed to another worker")
    except Error as error:
        logger.error("The run is left to its lease, since the database fails: %s", error)
    finally:
        current_run.reset(context)


def _work_until_stopped(lease: Lease, interrupt: Interrupt) -> tuple[str, str] | None:
    """The status and reason with which to let go of a run that has not finished."""
    try:
        with connection.wrap_database_errors:
            _work_adapting(lease, interrupt)
    except Halt as halt:
        return halt.status, halt.reason
    except AssayError as error:
        return Status.FAILED, error.message
    except (Error, OSError) as error:
        logger.error("The run's records cannot be read or written: %s", error)
        return Status.PAUSED, f"Its records could not be read or written: {error}. {CHECK_RECORDS}"
    except LeaseLost:
        raise
    except Exception as error:
        logger.exception("The run crashed")
        return Status.FAILED, f"Assay crashed with {error!r}. Its steps are safe."
    return None


def _work_adapting(lease: Lease, interrupt: Interrupt) -> None:
    """Start again whenever a model, before its first reply, turns out to need other settings."""
    retry_on_db_outage(lambda: restart_if_outdated(lease.run_id, lease.fence))
    tried = []
    while True:
        try:
            return asyncio.run(_work(lease, interrupt))
        except SettingRejected as halt:
            if halt.attempt in tried or not refreeze(lease.run_id, lease.fence, halt):
                raise Halt("paused", halt.reason) from None
            tried.append(halt.attempt)


@dataclass(frozen=True)
class SavedState:
    """All that a worker reads from the database, before it takes any step."""

    run: Run
    experiment: Experiment
    history: History
    spent: Spend
    failed: Spend
    connections: Connections
    trials: set[str]
    claim_events: dict[str, int]

    @classmethod
    def load(cls, run_id: str) -> "SavedState":
        try:
            run = Run.objects.select_related("protocol").get(id=run_id)
            experiment = thaw(run.protocol.frozen)
            uncounted = excused(run_id)
            return cls(
                run=run,
                experiment=experiment,
                history=History.load(run_id),
                spent=run.spend - uncounted,
                failed=failed_spend(run_id) - uncounted,
                connections=Connections.load(run),
                trials=set(run.trials.values_list("key", flat=True)),
                claim_events={claim.name: len(claim.body["history"]) for claim in run.claims.all()},
            )
        finally:
            connection.close()


async def _work(lease: Lease, interrupt: Interrupt) -> None:
    stop_signal, live, started = StopSignal(), LiveStatus(), time.monotonic()
    run_stop.set(stop_signal)
    writer = Writer(lease.fence, stop_signal)
    writer.beat = lease.renew
    endpoints: dict[str, Endpoint] = {}
    try:
        saved = await asyncio.to_thread(retry_on_db_outage, lambda: SavedState.load(lease.run_id))
        experiment = saved.experiment
        meter = Meter(Limits.of(experiment.budget), saved.spent, stop_signal, saved.failed)
        journal = Journal(lease.run_id, saved.history, writer, meter, stop_signal)
        try:
            endpoints = saved.connections.endpoints(journal)
        except AssayError as error:
            raise Halt("paused", error.message) from None
        caller = Caller(journal, endpoints, experiment.seed, experiment.reuse)
        writer.beat = _heartbeat(lease, caller, live, interrupt, started)
        await writer.call(writer.beat)  # A stop may have been asked of a worker that died.
        steps = RunSteps(caller, Executor(journal, experiment.pins, endpoints), experiment.files)
        width = min((e.live.concurrency for r, e in endpoints.items() if is_target(r)), default=1)
        forecast = Forecast(experiment, meter, live, saved.run.plan, width)
        pipeline = Pipeline(
            frozen=saved.run.protocol.frozen,
            experiment=experiment,
            steps=steps,
            evaluator=Evaluator(experiment, steps, saved.trials, forecast.learn),
            forecast=forecast,
            live=live,
            claim_events=saved.claim_events,
            frozen_at=saved.run.created,
        )
        await _finish(lease, pipeline)
    except Halt:
        stop_signal.check()  # A weightier cause may have come while the calls in flight ended.
        raise
    finally:
        for endpoint in endpoints.values():
            endpoint.limiter.stop()
        writer.close()
        for endpoint in endpoints.values():
            await endpoint.client.close()


def _heartbeat(
    lease: Lease, caller: Caller, live: LiveStatus, interrupt: Interrupt, started: float
) -> Callable[[], None]:
    journal, endpoints = caller.journal, caller.endpoints
    written, writer = live.metrics, journal.writer

    def beat() -> None:
        nonlocal written
        # Metrics can be large, and are replaced whole whenever they change.
        metrics, active = live.metrics, journal.meter.spent.milliseconds
        changed = {} if metrics is written else {"metrics": metrics}
        progress = live.progress
        holdups = [q.holdup for each in endpoints.values() for q in list(each.queues.values())]
        if holdup := foremost([*holdups, *(each.limiter.holdup for each in endpoints.values())]):
            progress = progress | {"holdup": holdup.model_dump(mode="json"), "seconds_left": None}
        lease.renew(progress=progress, active_milliseconds=active, **changed)
        written = metrics
        requested = lease.run.values_list("requested", flat=True).first()
        replaying, working = journal.last_replay - started, time.monotonic() - journal.last_replay
        if requested in REASONS:
            status = "cancelled" if requested == Status.CANCELLED else "paused"
            writer.stop(Halt(status, REASONS[status]))  # type: ignore[arg-type]
        elif halt := interrupt():
            writer.stop(halt)
        elif lease.worker and not journal.stop_signal.is_sent and must_give_way(replaying, working):
            writer.stop(GivesWay())

    return beat


async def _finish(lease: Lease, pipeline: Pipeline) -> None:
    result = await KINDS[pipeline.frozen.kind].execute(pipeline)
    journal, ruling, candidate = pipeline.steps.journal, result.ruling, result.candidate
    journal.stop_signal.check()
    summary = None
    if candidate:
        changed = pipeline.experiment.baseline.changed_paths(candidate)
        sealed = SealedCandidate(
            sha256=candidate.sha256, changed_paths=changed, model=candidate.model
        )
        summary = sealed.model_dump(exclude_defaults=True)

    for endpoint in pipeline.steps.caller.endpoints.values():
        endpoint.limiter.stop()

    def finish() -> None:
        journal.writer.beat = lambda: None
        lease.release(
            Status.FINISHED,
            ruling.reason,
            verdict=ruling.verdict or "",
            confirmation=ruling.confirmation and ruling.confirmation.model_dump(mode="json"),
            candidate=summary,
            progress={},
            metrics=pipeline.live.metrics,
            active_milliseconds=journal.meter.spent.milliseconds,
        )
        run = Run.objects.get(id=lease.run_id)
        seal_evidence(run)
        Look.objects.filter(run_id=run.id).update(kept=run.verdict == "keep")
        if candidate:
            Change.propose(run)

    await journal.writer.call(finish)


def announce(run_id: str) -> None:
    if not settings.NOTIFY:
        return
    run = Run.objects.filter(id=run_id).without_tries().first()
    if not run or run.is_active:
        return
    if run.is_over and hasattr(run, "round"):
        return  # Its schedule speaks only when something has moved.
    if run.verdict == "inconclusive" and hasattr(run, "wait"):
        return  # It goes on by itself, or else says that it has given up.
    if Change.objects.filter(run=run, state=State.WAITING).exists():
        what = "a keep awaits review"
    else:
        what = run.verdict if run.status == Status.FINISHED and run.verdict else run.status
    # A finding's words can name a held-out answer, and more people may read a channel.
    said = [Summary(run).reason, *(f"{each.label}: {each.code}." for each in run.findings)]
    notify(f"{what}: {run.question}", " ".join(said).strip(), run.get_absolute_url())
