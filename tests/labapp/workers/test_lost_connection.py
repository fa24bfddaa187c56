"""PostgreSQL goes away as a cursor is closed, where Django passes on the driver's own error."""

import itertools

import pytest
from django.db import connection

from labapp.evidence.verify import differences
from labapp.protocols.models import Look
from labapp.runs.models import Run

pytestmark = pytest.mark.shared_database


def cut_off_at_close(monkeypatch, number):
    psycopg = pytest.importorskip("psycopg")
    close, closings, cuts = psycopg.ServerCursor.close, itertools.count(1), []

    def close_too_late(cursor):
        if next(closings) == number:
            with psycopg.connect(**connection.get_connection_params()) as other:
                backend = cursor.connection.info.backend_pid
                other.execute(f"SELECT pg_terminate_backend({backend}, 5000)")
            cuts.append(number)
        close(cursor)

    monkeypatch.setattr(psycopg.ServerCursor, "close", close_too_late)
    return cuts


@pytest.mark.skipif(connection.vendor != "postgresql", reason="SQLite has no server to lose")
def test_a_run_outlasts_a_connection_lost_at_any_cursor(project, monkeypatch):
    for number in itertools.count(1):
        Run.objects.all().delete(), Look.objects.all().delete()
        run = project.freeze()
        with monkeypatch.context() as patch:
            cuts = cut_off_at_close(patch, number)
            run = project.resume(run)
        if not cuts:
            break
        if run.status == "paused":
            assert "could not be read or written" in run.reason
            run = project.resume(run)
        assert (run.status, run.verdict) == ("finished", "keep"), run.reason
        assert not list(differences(run))
    assert number > 1
