import argparse
from pathlib import Path

from django.core.management import CommandParser

from labapp.console.command import AssayCommand, say, say_json
from labapp.console.terminal import describe_plan, describe_request
from labapp.lifecycle.controls import propose
from labapp.protocols.first_request import first_request, plan_object
from labapp.protocols.sources import read_protocol


class Command(AssayCommand):
    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("protocol", metavar="PROTOCOL", type=Path)
        parser.add_argument("--json", action="store_true")

    def run(self, options: argparse.Namespace) -> None:
        proposal = propose(*read_protocol(options.protocol))
        if options.json:
            say_json(plan_object(proposal.plan, proposal.experiment))
        else:
            sent = first_request(proposal.experiment)
            say(describe_plan(proposal) + (f"\n\n{describe_request(sent)}" if sent else ""))
