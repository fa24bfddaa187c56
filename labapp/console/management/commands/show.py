import argparse

from django.core.management import CommandParser

from labapp.console.command import RunCommand
from labapp.console.results import add_result_options, give_result


class Command(RunCommand):
    def add_arguments(self, parser: CommandParser) -> None:
        add_result_options(parser)

    def run(self, options: argparse.Namespace) -> int:
        code = give_result(options.run, options)
        return code if options.require else 0
