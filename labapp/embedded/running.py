"""Starting or resuming a run whose functions are in this process."""

import inspect
import threading
from collections.abc import Iterable

from labapp.base.audit.models import log
from labapp.catalog.models import LanguageModel
from labapp.console.command import SERVER, server_address
from labapp.console.daily import connect
from labapp.console.foreground import take_over, work_until
from labapp.console.installation import Installation
from labapp.console.operations import reading, starting
from labapp.console.output import note
from labapp.console.terminal import describe_plan
from labapp.embedded.protocol import Written
from labapp.labels.labelling import check_nobody_is_cut_off
from labapp.lifecycle.controls import propose, start_here
from labapp.protocols.experiment import Experiment, freeze
from labapp.providers.functions import has_function_results, takes
from labapp.runs.models import Run, Status, find_run
from methods.core import current_trial
from methods.core.cases import OptionalColumn
from methods.core.errors import AssayError
from methods.core.framework.optional import HoldsConversations
from methods.core.functions import Function, Handed, at_hand, declared_unchanged
from methods.core.roles import GATEWAY


def run_protocol(
    written: Written, concurrency: int, resume: str | None, interrupted: threading.Event
) -> str:
    """Gives the run's id. `resume` names a run whose functions the user says are unchanged."""
    if server_address():
        return _on_server(written, resume, interrupted)
    if target := written.functions.get("target"):
        _register(target, concurrency)
    with at_hand(written.functions.values()):
        proposal = propose(written.source, written.sources)
        if target:
            _check_parameters(target, proposal.experiment)
        protocol = freeze(proposal.experiment)
        if resume is not None:
            if (named := find_run(resume)).protocol_id != protocol.sha256:
                raise AssayError(
                    f"Run {named} was frozen with other settings, cases or code. Leave out "
                    "`resume` to start a new run.",
                    "conflict",
                )
            with declared_unchanged():
                return _resume(named, interrupted)
        own = protocol.runs.filter(author=None)
        if run := own.exclude(status__in=[Status.FINISHED, Status.CANCELLED]).first():
            if not has_function_results(run):
                note(f"Run {run} of this protocol is unfinished, so it goes on.")
                return _resume(run, interrupted)
            note(
                f"Run {run} is unfinished, but its functions may have changed, so a new run "
                f"starts. {_to_keep(run)}"
            )
        lease = start_here(proposal, protocol, None)
        note(describe_plan(proposal))
        with declared_unchanged():
            work_until(lease, interrupted)
        return _ended(lease.run_id)


def _on_server(written: Written, resume: str | None, interrupted: threading.Event) -> str:
    for function in written.functions.values():
        raise AssayError(
            f"{SERVER} is set, and the server cannot call {function.name}, which is in this "
            f"program. Name a registered model or scorer, or unset {SERVER}."
        )
    if resume is not None:
        return resume_run(resume, (), False, False, interrupted)
    lab = connect(written.sources)
    return see_through(lab, lab.call(starting.start, written.source, starting.How()), interrupted)


def see_through(lab: Installation, started: starting.Started, interrupted: threading.Event) -> str:
    note(started.plan)
    with declared_unchanged():
        lab.follow(started.run, interrupted)
    return _ended(started.run)


def resume_run(
    run_id: str,
    functions: Iterable[Function],
    unchanged: bool,
    anyway: bool,
    interrupted: threading.Event,
) -> str:
    if server_address():
        (lab := connect()).resume(run_id, anyway)
        lab.follow(run_id, interrupted)
        return _ended(run_id)
    run, given = find_run(run_id), [Handed.of(function) for function in functions]
    frozen = run.protocol.frozen
    labels = {frozen.scorer.get("function"), *(model.name for model in frozen.models.values())}
    labels.add(frozen.task.get("tools"))
    for each in given:
        if each.label not in labels:
            raise AssayError(f"Run {run} was not frozen with this {each.name}.", "conflict")
    with at_hand(given), declared_unchanged(unchanged):
        return _resume(run, interrupted, anyway)


def _resume(run: Run, interrupted: threading.Event, anyway: bool = False) -> str:
    if not anyway:
        check_nobody_is_cut_off(run, None)
    if lease := take_over(run):
        log(None, "resumed", run.id)
        work_until(lease, interrupted)
    return _ended(run.id)


def _ended(run_id: str) -> str:
    # A script that only reads the verdict would otherwise never say why there is none.
    if server_address():
        if (facts := connect().call(reading.facts, run_id)).status != Status.FINISHED:
            note(f"Run {facts.id} is {facts.status}. {facts.reason}")
    elif (run := find_run(run_id)).status != Status.FINISHED:
        note(f"Run {run} is {run.status}. {run.reason}")
        if not run.is_over and has_function_results(run):
            note(_to_keep(run))
    return run_id


def _to_keep(run: Run) -> str:
    return (
        "If nothing that the functions use has changed, keep that run's work with "
        f'`assay.run(protocol, resume="{run.id}")`.'
    )


def _register(target: Handed, concurrency: int) -> None:
    if not 1 <= concurrency <= 512:
        raise AssayError("concurrency must be from 1 to 512.")
    settings = {"base_url": target.location, "revision": target.sha256, "concurrency": concurrency}
    LanguageModel.objects.update_or_create(
        name=target.label, defaults={"application": True, "model": target.name, **settings}
    )


def _check_parameters(target: Handed, experiment: Experiment) -> None:
    """A part of the question that the function never got would lower both scores unseen."""
    cases = [case for split in experiment.splits.values() for case in split]
    names = {name for case in cases for name in case.variables}
    has = {
        "context": any(case.context for case in cases),
        "variables": any(not isinstance(name, OptionalColumn) for name in names),
    }
    remembers = takes(target.function, "session") or takes(target.function, "messages")
    if isinstance(experiment.task, HoldsConversations) and not remembers:
        raise AssayError(f"For a conversation, give {target.name} a `messages` or a `session`.")
    for part in has:
        if has[part] and not takes(target.function, part):
            raise AssayError(f"The cases have {part}, so give {target.name} a `{part}` parameter.")
    has_a_way = takes(target.function, GATEWAY) or current_trial.has_shared_client
    if GATEWAY in experiment.models and not has_a_way:
        raise AssayError(
            f"models.gateway: give {target.name} a `gateway` parameter, or make its client with "
            "`assay.http_client()` before the run."
        )
    asked = inspect.signature(target.function).parameters.get(GATEWAY)
    if asked and asked.default is asked.empty and GATEWAY not in experiment.models:
        raise AssayError(f"{target.name} takes a `gateway`, so name its model as models.gateway.")
