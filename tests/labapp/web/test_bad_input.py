"""Every form with each field empty, and the API with values from its schema: never a 500."""

import json
import random
import re
from functools import partial
from html.parser import HTMLParser

import pytest
from django.contrib import admin
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import transaction
from django.urls import reverse
from rest_framework.test import APIClient

from labapp.accounts.users import api_token
from labapp.catalog.models import LanguageModel
from labapp.lifecycle.scheduling import add_schedule
from labapp.runs.models import Run
from tests.support.datasets import uploaded
from tests.support.project import PROMPT_FILE
from tests.support.provider import Http
from tests.support.world import tickets

ODD = [
    None,
    "",
    " ",
    "\0",
    "\ud800",
    "~nobody-here/app",
    "NaN",
    -1,
    10**30,
    1e308,
    True,
    [],
    [[]],
    {},
]


class Forms(HTMLParser):
    """Each form that posts, with what a browser would send for each of its buttons."""

    def __init__(self, page):
        super().__init__()
        self.found, self.fields, self.open = [], None, None
        self.feed(page)

    def handle_starttag(self, tag, pairs):
        given = dict(pairs)
        name, value = given.get("name"), given.get("value") or ""
        if tag == "form" and given.get("method") == "post":
            self.action, self.fields = given.get("action"), {}
        elif self.fields is None:
            return
        elif tag == "button" or given.get("type") == "submit":
            pressed = {name: value} if name else {}
            self.found.append((given.get("formaction") or self.action, self.fields, pressed))
        elif (
            tag == "option" and self.open and ("selected" in given or self.open not in self.fields)
        ):
            self.fields[self.open] = value
        elif tag in ("select", "textarea"):
            self.open = name
            self.fields |= {name: ""} if tag == "textarea" else {}
        elif tag == "input" and name and (given.get("type") != "checkbox" or "checked" in given):
            self.fields[name] = value or "on" * ("checked" in given)

    def handle_data(self, data):
        if self.lasttag == "textarea" and self.open:
            self.fields[self.open] += data.lstrip("\n")

    def handle_endtag(self, tag):
        self.fields = None if tag == "form" else self.fields
        self.open = None if tag in ("select", "textarea") else self.open


def undone(send, *request, **options):
    """So that each request meets the same records, and nothing that it queued is run."""
    with transaction.atomic():
        response = send(*request, **options)
        transaction.set_rollback(True)
    return response


@pytest.fixture
def lab(project, account):
    version = uploaded("tickets", tickets("a", 100))
    run = project.run(data={"dataset": "tickets"})
    schedule = add_schedule("nightly", project.run("measure"), "1d", None, None)
    return account("admin"), version, run, schedule


def test_no_form_fails_with_a_field_empty(lab, client):
    user, version, run, schedule = lab
    client.force_login(user)
    client.raise_request_exception = False
    file = SimpleUploadedFile("more.json", json.dumps(tickets("b", 100)).encode())
    pages = [
        *("/account/", "/datasets/", "/schedules/", "/spend/", "/runs/new/?method=ace"),
        f"/runs/new/?clone={run.id}",
        f"/workbench/?run={run.id}",
        f"/corrections/new/?repository=app&path={PROMPT_FILE}",
        client.post("/datasets/", {"file": file}).url,
        *(each.get_absolute_url() for each in (version, run, run.change, schedule)),
    ]
    for model in admin.site._registry:
        name = f"admin:{model._meta.app_label}_{model._meta.model_name}"
        pages.append(reverse(f"{name}_add"))
        pages += [reverse(f"{name}_change", args=[each.pk]) for each in model.objects.all()[:1]]
    sent, failed = set(), []
    for page in pages:
        shown = client.get(page, follow=True)
        assert shown.status_code == 200 or page.startswith("/admin/"), page
        for action, fields, pressed in Forms(shown.text).found:
            if action in ("/logout/", "/admin/logout/") or {"_addanother", "_continue"} & {
                *pressed
            }:
                continue
            typed = {name: value for name, value in fields.items() if value}
            for emptied in [[], typed, *([name] for name in typed)]:
                values = fields | dict.fromkeys(emptied, "") | pressed
                if (key := (action or page, repr(values))) not in sent:
                    sent.add(key)
                    if undone(client.post, key[0], values).status_code >= 500:
                        failed.append((key[0], list(emptied), pressed))
    assert len(sent) > 150
    assert failed == []


def drawn(schema, shapes, rng):
    """A value of the schema's type, in which any part may be odd."""
    schema = shapes[schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema
    if "properties" in schema and rng.random() < 0.95:
        parts = schema["properties"].items()
        wanted = schema.get("required", ())
        return {n: drawn(s, shapes, rng) for n, s in parts if n in wanted or rng.random() < 0.3}
    if rng.random() < 0.3:
        return rng.choice(ODD)
    if "enum" in schema:
        return rng.choice(schema["enum"])
    if "items" in schema:
        return [drawn(schema["items"], shapes, rng)]
    plain = {"integer": 2, "number": 0.5, "boolean": False, "object": {"a": rng.choice(ODD)}}
    kind = schema["type"][0] if isinstance(schema.get("type"), list) else schema.get("type")
    return plain.get(kind, rng.choice(["app", "scripted", "tickets", "1", "1d"]))


def erases(verb, route):
    """That cannot be undone, so it comes last."""
    return route.endswith("/erase/") or (
        verb == "delete" and route.split("/")[3] in ("datasets", "runs")
    )


def test_no_route_fails_on_values_drawn_from_its_schema(lab):
    user, version, run, schedule = lab
    api = APIClient(headers={"Authorization": f"Token {api_token(user)}"})
    api.raise_request_exception = False
    document, rng = api.get("/api/v1/schema/?format=json").json(), random.Random(1)
    shapes = document["components"]["schemas"]
    known = {"runs": run.id, "changes": run.id, "datasets": version.pk, "models": "scripted"}
    known |= {"repositories": "app", "users": user.username, "schedules": schedule.name}
    failed, statuses = set(), set()
    routes = [
        (verb, route, each)
        for route, verbs in document["paths"].items()
        for verb, each in verbs.items()
    ]
    for verb, route, operation in sorted(routes, key=lambda each: erases(*each[:2])):
        body = operation.get("requestBody", {}).get("content", {}).get("application/json")
        asked = [each for each in operation.get("parameters", ()) if each["in"] == "query"]
        send = api.generic if erases(verb, route) else partial(undone, api.generic)
        real = str(known.get(route.split("/")[3], 1))
        for name in ["0", "%00", "9" * 30, *[real] * (13 if body else 5 if asked else 1)]:
            url, some = re.sub("{.*?}", name, route), [p for p in asked if rng.random() < 0.4]
            query = {
                p["name"]: str(drawn(p["schema"], shapes, rng)).encode(errors="replace")
                for p in some
            }
            text = json.dumps(drawn(body["schema"], shapes, rng)) if body else ""
            status = send(verb, url, text, "application/json", query_params=query).status_code
            statuses.add(status)
            failed |= {f"{verb} {url} {query} {text}"} if status >= 500 else set()
    assert sorted(failed) == []
    assert {200, 201, 400, 404} <= statuses


def test_the_example_in_the_api_s_docs_starts_a_run(project, account):
    uploaded("tickets", tickets("a", 100))
    api = APIClient(headers={"Authorization": f"Token {api_token(account('runner'))}"})
    start = api.get("/api/v1/schema/?format=json").json()["paths"]["/api/v1/runs/"]["post"]
    (example,) = start["requestBody"]["content"]["application/json"]["examples"].values()
    text = json.dumps(example["value"]).replace("MODEL", "scripted").replace("DATASET", "tickets")
    assert api.generic("post", "/api/v1/runs/", text, "application/json").status_code == 201
    assert Run.objects.get().method == "compare"


def test_the_admin_speaks_of_its_own_fields(project, account, client):
    client.force_login(account("admin"))
    page = reverse("admin:catalog_languagemodel_change", args=[LanguageModel.objects.get().pk])
    fields = next(f for _, f, pressed in Forms(client.get(page).text).found if "_check" in pressed)
    for reply, advice in [("Hello.", "“JSON schema” off"), (Http(404), "“Save and check”")]:
        project.provider.script = lambda seen, reply=reply: reply
        shown = client.post(page, fields | {"extra_body": "", "_check": "1"}, follow=True)
        said = " ".join(map(str, shown.context["messages"]))
        assert advice in said and "--" not in said and "assay model" not in said
    page = reverse("admin:catalog_repository_add")
    assert "errorlist" in client.post(page, {"name": "x", "path": "~nobody-here/app"}).text
