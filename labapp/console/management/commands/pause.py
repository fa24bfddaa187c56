import argparse

from django.core.management import CommandParser

from labapp.console.command import AssayCommand, say
from labapp.lifecycle.controls import pause
from labapp.runs.models import find_run


class Command(AssayCommand):
    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("run", metavar="RUN")

    def run(self, options: argparse.Namespace) -> None:
        run = find_run(options.run)
        pause(run)
        say(f"Run {run} is paused" + (", once its calls in flight end." if run.is_held else "."))
