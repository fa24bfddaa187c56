import argparse

from django.core.management import CommandParser

from labapp.console.command import AssayCommand, say, say_json
from labapp.evidence.run_object import run_object, with_summaries
from methods.core.wording import one_line, shorten


class Command(AssayCommand):
    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--json", action="store_true")

    def run(self, options: argparse.Namespace) -> None:
        runs = with_summaries()
        if options.json:
            say_json([run_object(run) for run in runs])
            return
        for run in runs:
            state, question = run.verdict or run.status, shorten(one_line(run.question), 60)
            say(f"{run.id}  {run.created:%Y-%m-%d %H:%M}  {run.method:<9}{state:<14}{question}")
        if not runs:
            say("No runs yet. `assay init` writes a protocol to start from.")
