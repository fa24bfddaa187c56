import argparse

from django.core.management import CommandParser

from labapp.console.command import AssayCommand, say
from labapp.lifecycle.erasing import erase_runs
from labapp.runs.models import find_run


class Command(AssayCommand):
    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("runs", metavar="RUN", nargs="+")

    def run(self, options: argparse.Namespace) -> None:
        say("\n".join(erase_runs(list(dict.fromkeys(map(find_run, options.runs))), None)))
