import argparse
import time

from django.core.management import CommandParser

from labapp.base.audit.models import log
from labapp.console.command import RunCommand, note
from labapp.console.results import add_result_options, give_result
from labapp.console.watching import work_here
from labapp.journal.settling import adaptations_of
from labapp.lifecycle.controls import STOPPED, check_resumable, excuse_failures
from labapp.runs.models import Run, Status, find_run
from labapp.workers.lease import FREE, Lease, acquire
from methods.core.errors import AssayError


class Command(RunCommand):
    def add_arguments(self, parser: CommandParser) -> None:
        add_result_options(parser)
        parser.add_argument(
            "--excuse-failures",
            action="store_true",
            help="stop counting its failed calls so far against its budget",
        )

    def run(self, options: argparse.Namespace) -> int:
        run = find_run(options.run)
        if options.excuse_failures:
            excuse_failures(run)
        if lease := take_over(run):
            log(None, "resumed", run.id)
            work_here(lease)
            for change in adaptations_of(run.id):
                note(change)
        return give_result(run.id, options)


def take_over(run: Run) -> Lease | None:
    """The run's lease, once a dead holder's has expired. None if the run is finished."""
    first_expiry = run.lease_expires
    if run.is_held:
        note("Waiting for the last worker's lease to expire.")
    while run.status != Status.FINISHED:
        check_resumable(run)
        if lease := acquire(run.id, FREE | STOPPED):
            return lease
        time.sleep(0.25)
        run.refresh_from_db()
        if run.is_held and run.lease_expires != first_expiry and not run.requested:
            raise AssayError(f"A live worker has run {run}. See `assay show {run}`.", "conflict")
    return None
