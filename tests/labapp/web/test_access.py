import re

import pytest
from django.test import Client
from django.urls import URLResolver, get_resolver

from labapp.accounts.roles import ROLES
from labapp.accounts.users import api_token
from labapp.web.views.accounts import one_time_link
from tests.support.browser import PASSWORD

OPEN = {"/login/", "/health/", "/admin/login/"}
LEAST_ROLE = {
    "GET /": "viewer",
    "GET /runs/{run}/cases/": "viewer",
    "GET /runs/{run}/report.json": "viewer",
    "GET /api/v1/runs/{run}/": "viewer",
    "GET /api/v1/schema/": "viewer",
    "GET /runs/new/": "runner",
    "POST /runs/new/": "runner",
    "POST /runs/verdict/": "runner",
    "POST /api/v1/verdicts/": "runner",
    "POST /runs/new/yaml/": "runner",
    "POST /datasets/": "runner",
    "GET /prompts/": "viewer",
    "GET /minings/": "viewer",
    "GET /api/v1/minings/": "viewer",
    "GET /api/v1/prompts/": "viewer",
    "GET /workbench/": "runner",
    "POST /workbench/draft/": "runner",
    "POST /api/v1/tries/": "runner",
    "GET /runs/{run}/labels/": "runner",
    "GET /runs/{run}/labels.csv": "runner",
    "POST /runs/{run}/labels/upload/": "runner",
    "GET /api/v1/runs/{run}/pairs/": "runner",
    "POST /api/v1/runs/{run}/labels/": "runner",
    "POST /corrections/new/": "runner",
    "POST /api/v1/runs/": "runner",
    "POST /api/v1/runs/plan/": "runner",
    "GET /datasets/check-log/": "runner",
    "POST /api/v1/checks/": "runner",
    "POST /api/v1/uploads/": "runner",
    "POST /api/v1/changes/": "runner",
    **{
        f"POST {root}/runs/{{run}}/{action}/": "runner"
        for root in ("", "/api/v1")
        for action in ("pause", "resume", "cancel")
    },
    **{
        f"POST {root}/{{run}}/{action}/": "reviewer"
        for root in ("/changes", "/api/v1/runs", "/api/v1/changes")
        for action in ("approve", "reject", "apply", "rollback")
    },
    **{
        f"{verb} /api/v1/{things}/": "admin"
        for verb in ("GET", "POST")
        for things in ("models", "repositories", "users")
    },
}


def every_path(patterns, prefix="/"):
    for pattern in patterns:
        path = prefix + re.sub(r"\(\?P<[^)]*\)|<[^>]*>", "1", str(pattern.pattern)).strip("^$")
        if isinstance(pattern, URLResolver):
            yield from every_path(pattern.url_patterns, path)
        else:
            yield path


def test_every_route_needs_a_login(database, client):
    paths = set(every_path(get_resolver().url_patterns)) - OPEN
    assert len(paths) > 80
    for path in paths:
        for send in (client.get, client.post):
            response = send(path, follow=True)
            at_login = response.request["PATH_INFO"] == "/login/"
            assert at_login or response.status_code in (401, 404), path


def test_each_role_is_refused_what_it_may_not_do(project, account):
    run, order = project.run(), list(ROLES)
    for role in order:
        user, browser = account(role), Client()
        browser.force_login(user)
        script = Client(headers={"Authorization": f"Token {api_token(user)}"})
        for request, least in LEAST_ROLE.items():
            verb, path = request.format(run=run.id).split()
            status = (script if "/api/" in path else browser).generic(verb, path).status_code
            assert (status == 403) == (order.index(role) < order.index(least)), (role, request)
            assert status < 500
        assert (browser.get("/admin/").status_code == 200) == (role == "admin")


def test_frozen_records_are_read_only_in_the_admin(project, account, client):
    run = project.run()
    client.force_login(account("admin"))
    for path in (f"runs/run/{run.id}", f"protocols/frozenprotocol/{run.protocol_id}"):
        assert client.get(f"/admin/{path}/change/").status_code == 200
        assert client.post(f"/admin/{path}/change/").status_code == 403
        assert client.post(f"/admin/{path}/delete/").status_code == 403


def test_the_admin_gives_a_user_one_role(account, client):
    client.force_login(account("admin"))
    fields = {"username": "new", "role": "runner", "password1": PASSWORD, "password2": PASSWORD}
    assert client.post("/admin/auth/user/add/", fields, follow=True).status_code == 200
    assert client.login(username="new", password=PASSWORD)
    assert client.get("/runs/new/").status_code == 200


@pytest.mark.parametrize(("wrong", "status"), [(4, 302), (5, 429)])
def test_logins_are_throttled(account, client, wrong, status):
    account("viewer")
    for _ in range(wrong):
        client.post("/login/", {"username": "viewer", "password": "a guess"})
    assert (
        client.post("/login/", {"username": "viewer", "password": PASSWORD}).status_code == status
    )


def test_a_one_time_link_works_once(account):
    link = one_time_link(account("viewer"), "/runs/")
    arrivals = [Client().get(link, follow=True).request["PATH_INFO"] for _ in range(2)]
    assert arrivals == ["/runs/", "/login/"]
