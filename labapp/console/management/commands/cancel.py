import argparse

from django.core.management import CommandParser

from labapp.console.command import AssayCommand, say
from labapp.lifecycle.controls import cancel
from labapp.runs.models import find_run


class Command(AssayCommand):
    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("run", metavar="RUN")

    def run(self, options: argparse.Namespace) -> None:
        run = find_run(options.run)
        cancel(run)
        say(f"Run {run} is cancelled" + (", once its calls in flight end." if run.is_held else "."))
