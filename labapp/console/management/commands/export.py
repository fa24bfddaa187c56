import argparse

from django.core.management import CommandParser

from labapp.base.audit.models import log
from labapp.base.files import replacing
from labapp.console.command import RunCommand, say
from labapp.console.results import output_file
from labapp.exports.writing import write_export
from labapp.runs.models import find_run


class Command(RunCommand):
    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", metavar="FILE", type=output_file)

    def run(self, options: argparse.Namespace) -> None:
        run = find_run(options.run)
        with replacing(options.file) as file:
            write_export(run, file)
        log(None, "exported", run.id, "The evidence")
        say(f"Wrote {options.file}, with evidence {run.evidence_sha256}.")
        if "heldout" in run.protocol.frozen.cases:
            say("It holds the held-out cases, so they count as read for any prompt written later.")
