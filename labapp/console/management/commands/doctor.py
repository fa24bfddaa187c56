import argparse

from django.core.management import CommandParser

from labapp.console.checkup import checkup, print_findings
from labapp.console.command import STOPPED, AssayCommand


class Command(AssayCommand):
    needs_database = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--notify", action="store_true", help="also send a notice, as a test")

    def run(self, options: argparse.Namespace) -> int:
        return 0 if print_findings(checkup(options.notify)) else STOPPED
