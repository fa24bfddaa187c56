"""Where a team keeps its records: a backup restores them, and a bucket holds the artifacts."""

import json
import os
import shutil
import subprocess

import pytest
from django.db import connection

from labapp.base.artifacts import store
from tests.support.elsewhere import run_elsewhere
from tests.support.project import assay
from tests.support.servers import Postgres, SeaweedS3
from tests.support.services import needs


def test_a_restored_backup_opens_and_verifies_every_run(project, elsewhere):
    needs(Postgres.program, "PostgreSQL is not installed")
    dump = project.folder / "assay.dump"
    with Postgres(durable=False) as old:
        elsewhere("old", DATABASE_URL=old.url)
        runs = [run_elsewhere(project, method) for method in ("ace", "compare")]
        subprocess.run(old.tool("pg_dump", "-Fc", "-f", dump, "-d", old.url), check=True)
    with Postgres(durable=False) as new:
        subprocess.run(new.tool("pg_restore", "--no-owner", "-d", new.url, dump), check=True)
        elsewhere("new", DATABASE_URL=new.url)
        without_artifacts = assay("verify", "--all")
        assert (without_artifacts.returncode, "is missing" in without_artifacts.stdout) == (3, True)

        shutil.copytree(project.folder / "old/artifacts", project.folder / "new/artifacts")
        assert json.loads(assay("runs", "--json").stdout) == runs[::-1]
        verified = assay("verify", "--all")
        assert verified.returncode == 0
        assert all(run["evidence_sha256"] in verified.stdout for run in runs)
        assert assay("delete").returncode == 0


def blobs_in(home):
    return {path.name for path in home.glob("artifacts/??/*")} - {store.EMPTY}


def test_a_store_refuses_another_database(project, elsewhere):
    home, owner = project.folder / "home", project.folder / "home/artifacts/owner.json"
    another = os.environ["DATABASE_URL"] or f"sqlite:///{connection.settings_dict['NAME']}"
    elsewhere("home")
    run, blobs = run_elsewhere(project, "compare"), blobs_in(home)
    for _ in ("today", "as a release left it"):
        for wrong in (f"sqlite:///{project.folder}/new.sqlite3", another):
            elsewhere("home", DATABASE_URL=wrong)
            refused = assay("delete", "--now")
            assert (refused.returncode, "belong to" in refused.stderr) == (3, True), refused.stderr
        owner.unlink(missing_ok=True)
    assert blobs_in(home) == blobs

    # Under a release, two databases could fill one store. Neither takes it unasked.
    theirs = project.run().evidence_sha256
    project.write({f"artifacts/{theirs[:2]}/{theirs}": store.get(theirs)}, home)
    elsewhere("home")
    erased = assay("erase", run["id"])
    assert (erased.returncode, "--adopt-artifacts" in erased.stdout) == (1, True)
    assert blobs_in(home) == blobs | {theirs}
    assert "ok    artifacts" in assay("doctor", "--adopt-artifacts").stdout
    assert len(blobs_in(home)) == 2, "the lists of its two bundles' files"


def test_artifacts_in_a_bucket(project, elsewhere):
    needs(SeaweedS3.program, "SeaweedFS is not installed")
    boto3 = pytest.importorskip("boto3")
    with SeaweedS3() as server:
        elsewhere("home", AWS_MAX_ATTEMPTS="1", **server.environment)
        bucket = boto3.Session().resource("s3").Bucket("assay")
        bucket.create()
        run = run_elsewhere(project, "fewshot")
        stored = {each.key for each in bucket.objects.all()}
        assert f"team/{run['evidence_sha256'][:2]}/{run['evidence_sha256']}" in stored
        assert not (project.folder / "home/artifacts").exists()
        assert assay("verify", run["id"]).returncode == 0

        bucket.put_object(Key="team/ab/notes.txt", Body=b"Someone else's.")
        elsewhere("another", **server.environment)
        refused = assay("delete", "--now")
        assert (refused.returncode, "belong to a SQLite database" in refused.stderr) == (3, True)
        elsewhere("home")
        assert assay("verify", run["id"]).returncode == 0
        assert assay("delete", run["id"]).returncode == 0
        assert {each.key for each in bucket.objects.all()} == {
            "team/ab/notes.txt",
            "team/owner.json",
        }
    unreachable = assay("run", project.folder / "protocol.yaml")
    assert (unreachable.returncode, "bucket failed" in unreachable.stderr) == (1, True)


def test_a_bucket_that_hides_missing_objects_names_the_permission(monkeypatch):
    stub = pytest.importorskip("botocore.stub")
    from labapp.base.artifacts.s3 import Bucket

    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.setenv(name, "only for tests")
    monkeypatch.setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:9")  # The stub answers in its place.
    bucket = Bucket("s3://assay/team")
    with stub.Stubber(bucket.connection.meta.client) as server:
        server.add_client_error("head_object", "403", "Forbidden", 403)
        with pytest.raises(OSError, match="s3:ListBucket on the bucket"):
            bucket.open("ab/new")
