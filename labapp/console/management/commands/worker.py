import argparse
import warnings

from celery.exceptions import SecurityWarning
from celery.signals import setup_logging
from django.core.management import CommandParser
from django.db import connection

from labapp.base.process import tune_for_runs
from labapp.console.command import AssayCommand
from labapp.workers.celery import app
from labapp.workers.heartbeats import reporting_alive
from methods.core.errors import AssayError


class Command(AssayCommand):
    is_service = True

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--runs", type=int, default=4, help="how many it works on at once")

    def run(self, options: argparse.Namespace) -> int:
        if not 1 <= options.runs <= 64:
            raise AssayError("--runs is from 1 to 64. For more, start another worker.")
        connection.close()  # A connection must not cross the fork.
        # Celery warns root about pickled messages, and Assay accepts only JSON.
        warnings.simplefilter("ignore", SecurityWarning)
        setup_logging.connect(lambda **_: None, weak=False)  # The settings have done that.
        worker = app.Worker(
            pool="prefork",
            concurrency=options.runs,
            quiet=True,
            loglevel="WARNING",
            without_gossip=True,
            without_mingle=True,
            without_heartbeat=True,
        )
        tune_for_runs()
        with reporting_alive(options.runs):
            worker.start()
        return int(worker.exitcode or 0)
