import argparse

from labapp.console.checkup import checkup, print_findings
from labapp.console.command import STOPPED, AssayCommand


class Command(AssayCommand):
    needs_database = False

    def run(self, options: argparse.Namespace) -> int:
        return 0 if print_findings(checkup()) else STOPPED
