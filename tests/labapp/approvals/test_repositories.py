"""A change belongs to a repository, and not to a name."""

import shutil

import pytest
import yaml
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from labapp.approvals.actions import act_on
from labapp.approvals.models import Change
from labapp.catalog.models import Repository
from labapp.lifecycle.drafting import cloned_protocol
from methods.core.errors import AssayError
from tests.support.project import PROMPT_FILE
from tests.support.world import PROMPT, RULES


def register_a_copy(project):
    copy = shutil.copytree(project.repo, project.folder / "copy")
    Repository.objects.create(name="app", path=str(copy))
    return copy / PROMPT_FILE


def test_a_run_follows_a_rename_that_came_while_it_was_queued(project, reviewer, signed_in):
    Repository.objects.update(second_person=True)
    run = project.freeze(author=reviewer)
    renamed = signed_in.patch("/api/v1/repositories/app/", {"name": "shop"}, "application/json")
    assert renamed.status_code == 200
    other = register_a_copy(project)
    run = project.resume(run)
    with pytest.raises(AssayError, match="shop needs an approver other than"):
        act_on(run.change, "approve", reviewer, "Mine.")

    url = f"/api/v1/changes/{run.id}/"
    approval = signed_in.post(f"{url}approve/", {"reason": "Good."}, "application/json")
    assert approval.json()["repository"] == "shop"
    for action, text in {"apply": PROMPT + RULES, "rollback": PROMPT}.items():
        assert signed_in.post(f"{url}{action}/", {}, "application/json").status_code == 200
        assert ((project.repo / PROMPT_FILE).read_text(), other.read_text()) == (text, PROMPT)
    for name, count in {"shop": 1, "app": 0, "unknown": 0}.items():
        assert signed_in.get("/api/v1/changes/", {"repository": name}).json()["count"] == count
    assert yaml.safe_load(cloned_protocol(run))["baseline"]["repo"] == "shop"
    assert "</a> in shop" in signed_in.get(run.change.get_absolute_url()).text
    assert "· shop" in signed_in.get("/changes/").text


def test_a_name_inherits_nothing_and_a_folder_gets_its_changes_back(project, approved, signed_in):
    change = approved()
    assert signed_in.delete("/api/v1/repositories/app/").status_code == 204
    other = register_a_copy(project)
    with pytest.raises(AssayError, match="once named app, that is no longer registered"):
        act_on(change, "apply", None)
    assert signed_in.get(f"/api/v1/changes/{change.id}/").json()["repository"] == "app"
    assert "no longer registered" in signed_in.get(change.get_absolute_url()).text
    Repository.objects.create(name="shop", path=str(project.repo))
    assert "in shop" in act_on(change, "apply", None)
    assert ((project.repo / PROMPT_FILE).read_text(), other.read_text()) == (PROMPT + RULES, PROMPT)


def test_deleting_a_repository_under_a_run_does_not_let_its_author_approve(project, reviewer):
    Repository.objects.update(second_person=True)
    run = project.freeze(author=reviewer)
    Repository.objects.all().delete()
    register_a_copy(project)
    with pytest.raises(AssayError, match="no longer registered"):
        act_on(project.resume(run).change, "approve", reviewer, "Mine.")


def test_changes_that_knew_only_a_name_are_linked(project):
    released, executor = ("approvals", "0001_initial"), MigrationExecutor(connection)
    try:
        old = executor.migrate([released]).apps.get_model("approvals", "Change")
        for name in ("app", "gone", ""):
            old.objects.create(id=f"in-{name}", repository=name, sources={})
    finally:
        executor = MigrationExecutor(connection)
        executor.migrate(executor.loader.graph.leaf_nodes("approvals"))
    linked = {change.repository_name: change.repository for change in Change.objects.all()}
    assert linked == {"app": Repository.objects.get(), "gone": None, "": None}
