"""What every command shares: a ready database, plain errors and exit codes."""

import argparse
import json
import os
import sys
from contextlib import suppress
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandParser, call_command
from django.db import OperationalError, connection
from django.db.migrations.executor import MigrationExecutor
from filelock import FileLock

from labapp.base.artifacts.owner import owns_store
from labapp.base.database import retry_on_db_outage
from labapp.console.command_list import SUMMARIES
from labapp.runs.models import Purge
from methods.core.canonical import Json
from methods.core.errors import AssayError, Code

STOPPED, BAD_INPUT, CONFLICT, NOT_MET = 1, 2, 3, 4
EXIT_CODES: dict[Code, int] = {
    "bad_input": BAD_INPUT,
    "not_found": BAD_INPUT,
    "forbidden": CONFLICT,
    "conflict": CONFLICT,
}


def printable(text: str) -> str:
    """Without control characters, by which a reply or a case could drive the terminal."""
    return "".join(char if char.isprintable() or char in "\n\t" else "\ufffd" for char in text)


def say(text: str = "") -> None:
    print(printable(text), flush=True)


def note(text: str) -> None:
    """For people. It goes to standard error, so that standard output can hold JSON alone."""
    print(printable(text), file=sys.stderr, flush=True)


def say_json(value: Json) -> None:
    print(json.dumps(value, indent=2), flush=True)


def _unapplied() -> bool:
    executor = MigrationExecutor(connection)
    return bool(executor.migration_plan(executor.loader.graph.leaf_nodes()))


def migrate_if_needed() -> None:
    """Make the database ready. It is refused, and left as it is, if the artifacts are another's."""
    # Most commands work without the store, and whatever deletes a blob checks again.
    is_settled = True
    with suppress(OSError):
        is_settled = owns_store()
    migrate()
    # These two are slow to import, and seldom needed.
    if not is_settled:
        from labapp.workers.housekeeping.store_owner import settle_owner

        with suppress(OSError):
            settle_owner()
    if Purge.objects.exists():
        from labapp.workers.housekeeping.purging import finish_purges

        for line in finish_purges(wait=False).unfinished:
            note(line)


def migrate() -> None:
    with FileLock(settings.HOME / "migrate.lock"):
        if not _unapplied():
            return
        try:
            if connection.vendor == "postgresql":
                # Hosts share no folder, and may all start at once. Closing lets go of it.
                connection.cursor().execute("SELECT pg_advisory_lock(hashtext('assay migrate'))")
            call_command("migrate", verbosity=0, skip_checks=True)
        finally:
            connection.close()


class AssayCommand(BaseCommand):
    requires_system_checks: list[str] = []
    needs_database = True
    is_service = False
    """A service may well start while its database is restarting, so it waits."""
    suppressed_base_arguments = {
        *("--version", "--verbosity", "--settings", "--pythonpath", "--traceback"),
        *("--no-color", "--force-color"),
    }

    def create_parser(self, prog_name: str, subcommand: str, **kwargs: Any) -> CommandParser:
        self.help = SUMMARIES[subcommand]
        return super().create_parser(prog_name, subcommand, **kwargs)

    def handle(self, *args: Any, **options: Any) -> None:
        try:
            if self.is_service:
                retry_on_db_outage(migrate_if_needed)
            elif self.needs_database:
                migrate_if_needed()
            code = self.run(argparse.Namespace(**options))
        except AssayError as error:
            note(error.message)
            code = EXIT_CODES[error.code]
        except OperationalError as error:
            note(f"The database cannot be used: {error}")
            code = STOPPED
        except BrokenPipeError:
            # Its reader, such as `head`, has had enough. Python would fail again on flushing.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            code = 0
        except OSError as error:
            note(f"Assay cannot read or write its records: {error}")
            code = STOPPED
        except KeyboardInterrupt:
            code = STOPPED
        if code:
            raise SystemExit(code)

    def run(self, options: argparse.Namespace) -> int | None:
        """Do the work, and give the exit code if it is not 0."""
        raise NotImplementedError


class RunCommand(AssayCommand):
    """A command about one run."""

    def create_parser(self, prog_name: str, subcommand: str, **kwargs: Any) -> CommandParser:
        self.name, first = subcommand, argparse.ArgumentParser(add_help=False)
        first.add_argument("run", metavar="RUN")
        return super().create_parser(prog_name, subcommand, parents=[first], **kwargs)
