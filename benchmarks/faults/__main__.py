"""Runs under a storm of faults: `python -m benchmarks.faults [--runs N] [--faults N] [--seed N]`.

It starts PostgreSQL, Redis, three workers, the sweeper and a scripted provider, and harms only
those. The artifacts are on a small disk of their own, which it fills.
With --one-host it uses SQLite and the folder of messages, as a plain `assay serve` does.
The seed fixes the kinds and order of the faults, but not what each one happens to hit.
"""

import argparse
import os
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import django

from benchmarks.faults.disk import Disk
from tests.support.servers import Postgres, Redis

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--runs", type=int, default=26)
parser.add_argument("--faults", type=int, default=200)
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--one-host", action="store_true")
options = parser.parse_args()


def lose_messages():
    for message in Path(folder, "home").glob("broker/messages/*.msg"):
        message.unlink(missing_ok=True)


with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
    urls, servers = {"DATABASE_URL": "", "REDIS_URL": ""}, {"messages lost": lose_messages}
    if not options.one_host:
        postgres, redis = stack.enter_context(Postgres()), stack.enter_context(Redis())
        urls = {"DATABASE_URL": postgres.url, "REDIS_URL": redis.url}
        servers = {
            "Redis restarted empty": redis.restart,
            "PostgreSQL crashed and restarted": postgres.restart,
        }
    disk = stack.enter_context(Disk(folder))
    os.environ |= urls | {
        "DJANGO_SETTINGS_MODULE": "labapp.settings",
        "ASSAY_HOME": f"{folder}/home",
        "ASSAY_ARTIFACTS": str(disk.path / "artifacts"),
        "ASSAY_LEASE_SECONDS": "3",
        "ASSAY_TURN_SECONDS": "10",
        "ASSAY_FIRST_RETRY_SECONDS": "0.05",
    }
    django.setup()
    from benchmarks.faults.trial import trial

    passed = trial(Path(folder), servers, disk, options.runs, options.faults, options.seed)
sys.exit(0 if passed else 1)
