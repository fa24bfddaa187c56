"""What a caller is told when a request is too large, or the server cannot serve it."""

import errno
import io
import os

import pytest
from django.db import connection
from django.http.multipartparser import MultiPartParser
from django.test import Client

from labapp.accounts.users import api_token

MB = 2**20
FORM = "multipart/form-data; boundary=x"


@pytest.fixture
def caller(account):
    token = api_token(account("admin"))
    return Client(raise_request_exception=False, headers={"Authorization": f"Token {token}"})


@pytest.fixture
def post_unparsed(monkeypatch):
    """Posts a body that only states its size, and fails if a parser starts on it."""

    def post(client, path, size, kind=FORM):
        stated = {"CONTENT_LENGTH": str(size), "CONTENT_TYPE": kind, "wsgi.input": io.BytesIO()}
        with monkeypatch.context() as patched:
            patched.setattr(MultiPartParser, "parse", lambda _: pytest.fail("it was parsed"))
            return client.generic("POST", path, **stated)

    return post


def test_a_large_post_to_a_page_is_refused_unparsed(account, post_unparsed):
    client = Client(enforce_csrf_checks=True)
    client.get("/login/")
    for path in ("/login/", "/datasets/"):
        refused = post_unparsed(client, path, 11 * MB)
        assert refused.status_code == 413 and "limit of 10 MB for someone who" in refused.text
    client.force_login(account("runner"))
    refused = post_unparsed(client, "/datasets/", 400 * MB)
    assert refused.status_code == 413 and "limit of 250 MB" in refused.text


def test_a_large_body_is_an_error_of_the_api(caller, client, post_unparsed):
    for size, kind, limit in ((400, FORM, 250), (11, "application/json", 10)):
        refused = post_unparsed(caller, "/api/v1/uploads/", size * MB, kind)
        assert (refused.status_code, refused.json()["code"]) == (413, "too_large")
        assert f"limit of {limit} MB" in refused.json()["message"]
    assert post_unparsed(client, "/api/v1/uploads/", 100 * MB).json()["code"] == "not_signed_in"
    assert caller.post("/api/v1/uploads/", {"name": "a" * 11 * MB}).json()["code"] == "too_large"
    assert caller.post("/api/v1/files/", {"file": file_of(11 * MB)}).status_code == 201


def file_of(size):
    file = io.BytesIO(b"input,expected\n" + b"a" * size + b",b\n")
    file.name = "cases.csv"
    return file


@pytest.mark.parametrize(
    ("error", "status", "code"),
    [
        (OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)), 507, "disk_full"),
        (KeyError("a private detail"), 500, "server_error"),
    ],
)
def test_a_failure_of_the_server_has_a_code(caller, monkeypatch, error, status, code):
    def fail(*_):
        raise error

    monkeypatch.setattr(os, "fsync", fail)
    failed = caller.post("/api/v1/files/", {"file": file_of(status)})
    assert (failed.status_code, failed.json()["code"]) == (status, code)
    assert "private" not in failed.text


def test_a_full_database_has_the_code_of_a_full_disk(caller):
    if connection.vendor != "sqlite":
        pytest.skip("only SQLite can be given a size")
    connection.cursor().execute("VACUUM")
    connection.cursor().execute("PRAGMA max_page_count = 1")
    try:
        model = {
            "name": "m",
            "model": "m",
            "base_url": "http://127.0.0.1/v1",
            "extra_body": {"a": "a" * 50_000},
        }
        failed = caller.post("/api/v1/models/", model, "application/json")
    finally:
        connection.close()
    assert (failed.status_code, failed.json()["code"]) == (507, "disk_full")


def test_a_database_that_is_down_is_named(caller, account, monkeypatch):
    caller.force_login(account("viewer"))
    connection.close()
    with monkeypatch.context() as patched:
        patched.setitem(connection.settings_dict, "NAME", "/no/such/database")
        api, page = caller.get("/api/v1/runs/"), caller.get("/runs/")
    assert (api.status_code, api.json()["code"]) == (503, "unavailable")
    assert page.status_code == 503 and "The database is down" in page.text


def test_requests_that_reach_no_view_have_a_code_too(caller):
    for refused in (
        caller.get("/api/v1/runs/?q=%00"),
        caller.get("/api/v1/runs/", headers={"Host": "elsewhere.example"}),
        caller.get("/api/v1/runs/?" + "a=1&" * 2000),
    ):
        assert (refused.status_code, refused.json()["code"]) == (400, "bad_input")
    assert caller.get("/api/v1/").json()["code"] == "not_found"
