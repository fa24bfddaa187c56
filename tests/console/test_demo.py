"""The demo's set-up, with a scripted provider in place of the model that it would download."""

import json
from urllib.parse import urlsplit

from labapp.demo import setup
from tests.support.project import assay


def test_the_demo_leaves_a_run_to_approve_and_reopens_it(project, account):
    admin = account("admin")
    project.provider.script = lambda seen: seen.body["messages"][-2]["content"]
    setup.register_model(urlsplit(project.provider.url).port)
    setup.register_repository(admin)
    run = project.resume(setup.start_run(admin))
    assert (run.change.state, run.change.repository_name) == ("waiting", "demo")

    calls = len(project.provider.requests)
    assert json.loads(assay("demo", "--no-serve", "--json").stdout)["id"] == run.id
    assert len(project.provider.requests) == calls
