import argparse
from datetime import timedelta

from django.core.management import CommandParser
from django.utils import timezone

from labapp.base.artifacts.store import GRACE
from labapp.base.database import compact
from labapp.console.command import CONFLICT, AssayCommand, say
from labapp.lifecycle.deleting import clear_blobs, delete_run, why_kept, why_wanted
from labapp.runs.models import Run, find_run
from methods.core.errors import AssayError
from methods.core.wording import count


class Command(AssayCommand):
    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("runs", metavar="RUN", nargs="*", help="with none, only unused blobs")
        parser.add_argument(
            "--older-than", metavar="DAYS", type=int, help="also all that ended so long ago"
        )
        parser.add_argument("--dry-run", action="store_true", help="only list the runs")
        parser.add_argument(
            "--now", action="store_true", help="the last hour's blobs too; only while Assay is idle"
        )

    def run(self, options: argparse.Namespace) -> int:
        named = [find_run(name) for name in options.runs]
        kept = []
        for run in (chosen := dict.fromkeys([*named, *older_than(options.older_than)])):
            if why := why_kept(run) or (run not in named and why_wanted(run)):
                say(f"Run {run} is kept: {why}.")
                kept.append(run)
            elif options.dry_run:
                say(f"Run {run} would be deleted.")
            else:
                delete_run(run.id)
                say(f"Run {run} is deleted.")
        if not options.dry_run:
            if len(chosen) > len(kept):
                compact()
            number, size = clear_blobs(timedelta() if options.now else GRACE)
            spared = "" if options.now else " Any of the last hour stay until next time."
            say(f"Deleted {count(number, 'unused blob')}, {size / 1e6:,.1f} MB.{spared}")
        return CONFLICT if set(kept) & set(named) else 0


def older_than(days: int | None) -> list[Run]:
    if days is None:
        return []
    if not 0 <= days <= 36_500:
        raise AssayError("--older-than takes from 0 to 36,500 days.")
    return list(Run.objects.filter(ended__lt=timezone.now() - timedelta(days=days)).only("status"))
