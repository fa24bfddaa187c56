import argparse

from django.core.management import CommandParser

from labapp.approvals.models import find_change
from labapp.console.command import AssayCommand, say
from methods.ace.block import read_playbook
from methods.core.errors import AssayError


class Command(AssayCommand):
    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("run", metavar="RUN")

    def run(self, options: argparse.Namespace) -> None:
        _, candidate = find_change(options.run).bundles
        playbook = read_playbook(candidate)
        if not playbook.bullets:
            raise AssayError("That run's candidate holds no playbook.")
        say(str(playbook))
