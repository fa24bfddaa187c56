import io
import re
import zipfile

import pytest

from tests.labapp.sandbox.support import needs_sandbox
from tests.methods.tasks.repository.test_trials import FIX, SETTINGS, prepare, task

SECRET = b"held-out-secret"


def everything_on_offer(client, run):
    """The body of each route under the run, and of each page that those link to."""
    api = f"/api/v1/runs/{run.id}/"
    routes = [
        api + name for name in ("", "protocol/", "cases/", "steps/", "candidates/", "export/")
    ]
    routes += [f"{api}step/?key={key}" for key in run.steps.values_list("key", flat=True)]
    routes += [f"/runs/{run.id}/step/?key={key}" for key in run.steps.values_list("key", flat=True)]
    for sha in run.blobs.values_list("sha256", flat=True):
        routes += [f"{api}{kind}/{sha}/" for kind in ("blobs", "bundles")]
        routes += [f"/runs/{run.id}/{kind}/{sha}/" for kind in ("blobs", "bundles")]
    routes, seen = [*routes, f"/runs/{run.id}/"], set()
    while routes:
        if (route := routes.pop()) in seen:
            continue
        seen.add(route)
        body = client.get(route).getvalue()
        if body.startswith(b"PK"):
            archive = zipfile.ZipFile(io.BytesIO(body))
            body = b"".join(map(archive.read, archive.namelist()))
        routes += re.findall(rf'href="(/runs/{run.id}/[^"#]*)', body.decode(errors="replace"))
        yield route, body


@pytest.mark.parametrize("stop_after", ["aa", None])
def test_held_out_solutions_and_verifiers_are_sealed_until_a_look(
    project, client, account, stop_after
):
    needs_sandbox()
    prepare(project, task(0), FIX)
    check = f"echo {SECRET.decode()}; grep -q 42 answer.txt"
    secret = {
        "solution": {"files": {"answer.txt": f"42 {SECRET.decode()}\n"}},
        "verifier": {"command": "sh hidden.sh", "files": {"hidden.sh": check}},
    }
    project.cases("heldout", [task(n, **secret) for n in range(1, 11)])
    run = project.run(**SETTINGS | {"stop_after": stop_after, "aa": bool(stop_after)})
    assert run.status == "finished", run.reason
    client.force_login(account("viewer"))
    leaks = (route for route, body in everything_on_offer(client, run) if SECRET in body)
    assert list(leaks) == [] if stop_after else next(leaks)
