"""How often a whole run says keep in the worlds of tests/labapp/engine/worlds.py.

    python -m benchmarks.wrong_keeps [SEEDS]

No model is called. Each run is frozen, executed against a scripted provider and ruled on, by the
product's own code. A seed that is not kept is run again, up to its third look.
"""

import os
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import django
from django.core.management import call_command

os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"  # A throwaway home.
django.setup()

from labapp.datasets.models import Exposure
from labapp.protocols.models import FrozenProtocol, InputSet, Look
from labapp.runs.models import Run
from tests.labapp.engine.stage import Stage
from tests.labapp.engine.worlds import BY_CHANCE, BY_DESIGN, World, label
from tests.support.project import Project
from tests.support.provider import ScriptedProvider

LOOKS = 3


def fifteen_points(rng):
    """The candidate fixes 20% of the cases and breaks 5%."""
    outcomes = [(False, True), (True, False), (True, True), (False, False)]
    return [label(n, *rng.choices(outcomes, [20, 5, 60, 15])[0]) for n in range(100)]


def kept_at(project, world, seed, looks, stops_early=True):
    """The look that ends in keep, or None."""
    for table in (Run, FrozenProtocol, Look, InputSet, Exposure):
        table.objects.all().delete()
    stage = Stage(project, world, seed)
    stage.stops_early &= stops_early
    verdicts = [run.verdict for run in stage.looks(looks)]
    return len(verdicts) if verdicts[-1] == "keep" else None


def main(seeds):
    call_command("migrate", verbosity=0)
    started = time.perf_counter()
    with TemporaryDirectory() as folder:
        project = Project(Path(folder), ScriptedProvider())
        print(f"World | Seeds | Kept at the first look | At any of {LOOKS}")
        for worlds, number in ((BY_CHANCE, seeds), (BY_DESIGN, max(1, seeds // 10))):
            for place, (name, world) in enumerate(worlds.items()):
                found = [kept_at(project, world, place * 10**6 + n, LOOKS) for n in range(number)]
                first, ever = found.count(1), number - found.count(None)
                print(f"{name} | {number} | {first} | {ever}", flush=True)
        real = [kept_at(project, World(fifteen_points), n, 1, False) for n in range(seeds)]
        print(f"A real gain of 15 points on 100 cases | {seeds} | {real.count(1)} |")
        project.provider.close()
    print(f"{time.perf_counter() - started:.0f} s")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100)
