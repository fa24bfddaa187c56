import argparse
import shutil
from pathlib import Path

from django.conf import settings
from django.core.management import CommandParser

from labapp.console.command import AssayCommand, say
from methods.core.errors import AssayError


class Command(AssayCommand):
    needs_database = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("folder", metavar="DIR", nargs="?", type=Path, default=Path())

    def run(self, options: argparse.Namespace) -> None:
        example = settings.ASSETS / "examples" / "tickets"
        names = ("protocol.yaml", "route.md", "tickets.csv")
        for name in names:
            if (options.folder / name).exists():
                raise AssayError(f"{options.folder / name} exists already, so nothing was written.")
        try:
            options.folder.mkdir(parents=True, exist_ok=True)
            for name in names:
                shutil.copyfile(example / name, options.folder / name)
        except OSError as error:
            raise AssayError(f"Cannot write to {options.folder}: {error.strerror}.") from None
        say(f"Wrote {', '.join(names)} in {options.folder.resolve()}. Next:")
        say("  assay model add small PROVIDER/MODEL")
        say(f"  assay validate {options.folder / names[0]}")
