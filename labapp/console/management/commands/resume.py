import argparse

from django.core.management import CommandParser

from labapp.base.audit.models import log
from labapp.console.command import RunCommand, note
from labapp.console.foreground import take_over, work_here
from labapp.console.results import add_result_options, give_result
from labapp.lifecycle.controls import excuse_failures
from labapp.runs.models import find_run
from methods.core.functions import declared_unchanged


class Command(RunCommand):
    def add_arguments(self, parser: CommandParser) -> None:
        add_result_options(parser)
        parser.add_argument(
            "--excuse-failures",
            action="store_true",
            help="stop counting its failed calls so far against its budget",
        )
        parser.add_argument(
            "--unchanged",
            action="store_true",
            help="nothing that its Python function depends on has changed, so keep its replies",
        )

    def run(self, options: argparse.Namespace) -> int:
        run = find_run(options.run)
        if options.excuse_failures:
            excuse_failures(run)
        with declared_unchanged(options.unchanged):
            if lease := take_over(run):
                log(None, "resumed", run.id)
                work_here(lease)
                for change in find_run(run.id).notices:
                    note(change)
        return give_result(run.id, options)
