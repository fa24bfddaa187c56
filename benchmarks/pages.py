"""Time and queries of every page, as runs and steps grow: `python -m benchmarks.pages`.

The large run is real, against a scripted provider. The other runs are copies of a small one.
"""

import os
import statistics
import tempfile
import time
from pathlib import Path

os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"

import django

django.setup()

from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import call_command
from django.db import connection, transaction
from django.test import Client
from django.test.utils import CaptureQueriesContext

from labapp.accounts.users import add_user
from labapp.base.audit.models import log
from labapp.datasets.reading import Reading
from labapp.datasets.splits import Ratios
from labapp.datasets.versions import receive, split_upload
from labapp.runs.models import Run, new_id
from tests.support.project import Project
from tests.support.provider import ScriptedProvider
from tests.support.world import scripted_model, tickets

RUNS = 1000
HELD_OUT = 25_000
REPEATS = 7
TRIAL = "confirm/case/5/0/candidate"
PAGES = [
    *("/", "/runs/", "/runs/?verdict=keep&q=route", "/runs/new/", "/runs/new/?clone={run}"),
    *("/changes/", "/claims/", "/claims/?q=beats", "/log/", "/workers/"),
    *("/datasets/", "/datasets/{dataset}/"),
    *("/runs/{run}/", "/runs/{run}/review/", "/runs/{run}/report/", "/runs/{run}/ledger/"),
    *("/runs/{run}/cases/", "/runs/{run}/cases/?show=fixed&page=9999"),
    *("/runs/{run}/cases/?q=amber", "/runs/{run}/steps/", "/runs/{run}/steps/?page=9999"),
    f"/runs/{{run}}/trial/?key={TRIAL}",
    f"/runs/{{run}}/step/?key={TRIAL}/target",
    "/runs/{run}/candidates/{candidate}/",
    *("/admin/runs/run/", "/api/v1/runs/", "/api/v1/runs/{run}/cases/", "/api/v1/changes/"),
]


def measure(client: Client, run: Run, dataset: int) -> dict[str, tuple[float, int]]:
    results = {}
    for page in PAGES:
        path = page.format(run=run.id, dataset=dataset, candidate=run.candidate["sha256"])
        times = []
        for _ in range(REPEATS):
            with CaptureQueriesContext(connection) as queries:
                started = time.perf_counter()
                response = client.get(path)
                times.append(time.perf_counter() - started)
            assert response.status_code == 200, path
        results[page] = statistics.median(times) * 1000, len(queries)
    return results


@transaction.atomic
def copy(run_id: str, times: int) -> None:
    run = Run.objects.get(id=run_id)
    change, claim = run.change, run.claims.get()
    for _ in range(times):
        run.id = change.id = change.run_id = claim.run_id = new_id()
        claim.id = None
        for row in (run, change, claim):
            type(row).objects.bulk_create([row])
        log(None, "froze", run.id)


def main() -> None:
    call_command("migrate", verbosity=0)
    user, client = add_user("admin", "admin", "benchmark only"), Client(SERVER_NAME="localhost")
    client.force_login(user)
    with tempfile.TemporaryDirectory() as folder:
        project = Project(Path(folder), ScriptedProvider(scripted_model))
        project.model("scripted", concurrency=64)

        def run_and_dataset() -> tuple[Run, int]:
            file = SimpleUploadedFile("cases.jsonl", Path(folder, "heldout.jsonl").read_bytes())
            version = split_upload(
                receive(user, "", file), Reading(), Ratios(train=0.5, heldout=0.5)
            )
            return project.run(budget={"calls": 3 * HELD_OUT}), version.pk

        small, dataset = run_and_dataset()
        few = measure(client, small, dataset)
        copy(small.id, RUNS - 2)
        project.cases("heldout", tickets("large", HELD_OUT))
        large, dataset = run_and_dataset()
        many = measure(client, large, dataset)

    print(f"{Run.objects.count():,} runs, one of {large.steps.count():,} steps, against 1 run.")
    print(f"{'Page':<66}{'ms':>6}{'was':>6}{'queries':>9}{'was':>5}")
    for page in PAGES:
        print(f"{page:<66}{many[page][0]:6.0f}{few[page][0]:6.0f}{many[page][1]:9}{few[page][1]:5}")


if __name__ == "__main__":
    main()
