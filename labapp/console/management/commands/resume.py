import argparse

from django.core.management import CommandParser

from labapp.console.daily import (
    add_result_options,
    connect,
    follow,
    give_result,
)
from labapp.console.operations import acting
from labapp.console.output import PlainCommand
from methods.core.functions import declared_unchanged


class Command(PlainCommand):
    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("run", metavar="RUN")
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
        parser.add_argument(
            "--anyway", action="store_true", help="even if a colleague is still labelling"
        )

    def run(self, options: argparse.Namespace) -> int:
        lab = connect()
        if options.excuse_failures:
            lab.call(acting.excuse_failures, options.run)
        with declared_unchanged(options.unchanged):
            if goes_on := lab.resume(options.run, options.anyway):
                follow(lab, options.run)
        return give_result(lab, options.run, options, notices=goes_on)
