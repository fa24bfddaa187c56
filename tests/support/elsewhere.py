"""Installations other than the tests' own, which are reached through the commands alone."""

import json

import pytest

from tests.support.project import assay


def run_elsewhere(project, method, **changes):
    """In the installation that the environment names."""
    assay("model", "add", "scripted", "--base-url", project.provider.url, "--model", "scripted")
    baseline = {"dir": "app", "files": ["prompts/route.md"]}
    protocol = project.protocol(method, **{"baseline": baseline} | changes)
    return json.loads(assay("run", protocol, "--json").stdout)


@pytest.fixture
def elsewhere(project, monkeypatch):
    def move(home, **settings):
        usual = {"ASSAY_HOME": str(project.folder / home), "DATABASE_URL": "", "REDIS_URL": ""}
        for name, value in (usual | settings).items():
            monkeypatch.setenv(name, value)

    return move
