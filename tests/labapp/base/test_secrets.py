"""A secret is planted wherever a user can put one, and no viewer, notice or log gets it."""

import io
import json
import logging
import re
import shutil
import socket
import ssl
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import pytest
from django.core.exceptions import ValidationError
from django.urls import get_resolver

import assay
from labapp.accounts.users import api_token, has_token
from labapp.approvals.corrections import propose_correction
from labapp.approvals.models import Change
from labapp.base.artifacts import store
from labapp.base.audit.models import Entry
from labapp.base.redacting import has_secret, redact
from labapp.catalog.models import find_model
from labapp.catalog.validators import validate_extra_body
from labapp.lifecycle.controls import create_run
from labapp.protocols.experiment import freeze
from labapp.runs.models import Run
from methods.core.bundle import Bundle
from methods.core.errors import AssayError
from tests.labapp.web.test_access import every_path
from tests.support.browser import PASSWORD
from tests.support.project import PROMPT_FILE
from tests.support.provider import Http, ScriptedProvider
from tests.support.services import needs
from tests.support.world import PROMPT, tickets

MARK = "Zq7plant"
"""In every planted secret."""
IN_A_VARIABLE = f"{MARK}.shop"
KNOWN_FORM = f"sk-live-{MARK}0123456789"
RANDOM = f"{MARK}Xk29fLw0Pz83Ty"


def raises(input, files):
    raise RuntimeError(f"Tried {IN_A_VARIABLE}, {KNOWN_FORM} and postgres://me:{MARK}@db/shop")


def answers(input, files):
    return input


def scorer_raises(answer, expected):
    raise RuntimeError(f"The judge refused {RANDOM}")


def run_function(target, scorer):
    protocol = {
        "question": "Does it answer?",
        "method": "measure",
        "models": {"target": target},
        "baseline": {"text": {"prompt": "Answer."}},
        "data": {"heldout": tickets("heldout", 10)},
        "scorer": scorer,
        "budget": {"calls": 50},
    }
    try:
        assay.run(protocol)
    except AssayError as error:
        assert MARK not in error.message


def all_that_is_shown(client):
    """Every route without an id, and with that of each run and change."""
    routes = {path for path in every_path(get_resolver().url_patterns) if "admin" not in path}
    paths = {path for path in routes if "/1" not in path and "schema" not in path}
    for name in {
        *Run.objects.values_list("id", flat=True),
        *Change.objects.values_list("id", flat=True),
    }:
        own = (path for path in routes if re.search("/(runs|changes|corrections)/1/", path))
        paths |= {path.replace("/1/", f"/{name}/", 1) for path in own}
    for run in Run.objects.all():
        for step in run.steps.filter(kind="call")[:1]:
            paths |= {f"{root}/runs/{run}/step/?key={step.key}" for root in ("", "/api/v1")}
    for path in sorted(paths):
        response = client.get(path)
        if response.status_code == 405 and "export" in path:
            response = client.post(path)
        data = response.getvalue()
        if data.startswith(b"PK"):
            archive = zipfile.ZipFile(io.BytesIO(data))
            data = b"".join(map(archive.read, archive.namelist()))
        yield path, data.decode(errors="replace")


def test_no_planted_secret_is_shown(project, account, client, settings, monkeypatch):
    [handler] = [each for each in logging.root.handlers if each.name == "stderr"]
    monkeypatch.setattr(handler, "stream", log := io.StringIO())
    monkeypatch.setenv("SHOP_TOKEN", IN_A_VARIABLE)
    for name in "ABCD":
        monkeypatch.setenv(name, f"{MARK}-in-variable-{name}")
    project.cases("heldout", [case | {"context": "${A}"} for case in tickets("heldout", 10)])
    project.model(
        "scripted",
        api_key_env="A",
        headers={"X-Key": "${B}"},
        query={"key": "${C}"},
        extra_body={"vendor": {"api_key": "${D}"}},
    )
    client.force_login(admin := account("admin"))
    shop = {"name": "shop", "application": True, "retries": 0}
    shop["base_url"] = f"{project.provider.url}/{RANDOM}"
    assert client.post("/api/v1/models/", shop, "application/json").status_code == 201

    with closing(ScriptedProvider(lambda seen: Http(200, "{}"))) as channel:
        settings.NOTIFY = [f"{channel.url.replace('http', 'json')}/{RANDOM}"]
        assert project.run().status == "finished"
        sent = project.provider.requests[0].body
        assert sent.pop("vendor") == {"api_key": f"{MARK}-in-variable-D"}
        assert "${A}" in str(sent) and MARK not in str(sent)
        for target, status in (("scripted", 401), ("shop", 404)):
            echo = lambda seen: json.dumps([dict(seen.headers), seen.body.get("vendor")])  # noqa: E731
            project.provider.script = lambda seen, status=status, echo=echo: Http(
                status, json.dumps({"error": f"password={MARK}9 {echo(seen)}"})
            )
            assert "[key]" in project.run("measure", models={"target": target}).reason
        run_function(raises, "exact")
        run_function(answers, scorer_raises)
    assert Run.objects.filter(reason__contains="[key]").count() == 4
    assert len(channel.requests) == 5

    project.commit({"settings.py": f'CLOSES = 5\nAPI_KEY = "{KNOWN_FORM}"\n'})
    files = {PROMPT_FILE: PROMPT + "We close at five.\n"}
    propose_correction(admin, "app", "Hours", files, ["settings.py"], project.head)
    old, new = (store.put_bundle(Bundle((".env",), {".env": t.encode()})) for t in (MARK, ""))
    sources = {"deploy/.env": store.put(MARK.encode())}
    Change.objects.create(title="Of a release", before=old, after=new, sources=sources)
    try:
        raises("", {})
    except RuntimeError:
        logging.getLogger("labapp").exception("Sent %s", KNOWN_FORM)

    client.force_login(account("runner"))
    shown = dict(all_that_is_shown(client))
    assert any("${D}" in text for path, text in shown.items() if "export" in path)
    assert "RuntimeError: Tried [key]" in log.getvalue()
    shown |= {"notices": str([seen.body for seen in channel.requests]), "log": log.getvalue()}
    assert [path for path, text in shown.items() if MARK in text] == []


def test_a_secret_that_is_written_out_is_refused(project, account):
    for body in ({"api_key": "hunter"}, {"a": [{"note": KNOWN_FORM}]}):
        with pytest.raises(ValidationError, match="looks like a secret"):
            validate_extra_body(body)
    validate_extra_body({"prompt_cache_key": "routing", "reasoning": {"effort": "low"}})

    runner = account("runner")
    project.commit({".env": "A=b\n", "config.md": f"Use {KNOWN_FORM}\n"})
    for path, source in ((".env", "README.md"), ("config.md", "README.md"), (PROMPT_FILE, ".env")):
        with pytest.raises(AssayError, match=r"for secrets|holds a key"):
            propose_correction(runner, "app", "Fix", {path: "New."}, [source], project.head)
    with pytest.raises(AssayError, match="for secrets"):
        project.propose("measure", baseline={"repo": "app", "files": [".env"]})

    project.model("scripted", extra_body={"api_key": "hunter"})  # As a release let it be saved.
    with pytest.raises(AssayError, match="holds a secret in api_key"):
        project.freeze()
    assert not Run.objects.exists()


@pytest.mark.parametrize(
    "text",
    [
        f"Protocol {'9f' * 32}, commit {'a1' * 20}, request req_011CSHoEeqs5C35K2UUqR7Fy",
        "meta-llama/Meta-Llama-3.1-70B-Instruct-Turbo rejected max_completion_tokens: 4096",
        "Reset your password: follow the link. A token: 12345678. The task-management-system2024.",
        'api_key = os.environ["OPENAI_API_KEY"] at https://user:${PASSWORD}@example.com',
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert redact(text) == text and not has_secret(text)


def test_every_page_that_changes_a_password_revokes_the_token(account, client):
    api_token(admin := account("admin"))
    client.force_login(admin)
    new = {"old_password": PASSWORD, "new_password1": "a newer one", "new_password2": "a newer one"}
    page = client.post("/admin/password_change/", new).url
    admin.refresh_from_db()
    assert admin.check_password(PASSWORD)
    client.post(page, new)
    assert not has_token(admin)


def test_a_bad_authorization_header_never_falls_back_to_the_session(account, client):
    token = api_token(viewer := account("viewer"))
    client.force_login(viewer)
    for header in (f"Bearer {token}", token, "Token", "Token revoked", "", f"Token {token}"):
        status = client.get("/api/v1/runs/", headers={"Authorization": header}).status_code
        assert status == (200 if header == f"Token {token}" else 401), header
    assert client.get("/api/v1/runs/").status_code == 200


def test_a_new_url_or_path_is_logged(project, account, client, tmp_path):
    client.force_login(account("admin"))
    project.git("init", other := str(tmp_path / "other"))
    url = f"{project.provider.url}/other"
    client.patch("/api/v1/models/scripted/", {"base_url": url}, "application/json")
    client.patch("/api/v1/repositories/app/", {"path": other}, "application/json")
    assert list(Entry.objects.filter(action="changed").values_list("actor", "detail")) == [
        ("admin", f"path, from {project.repo} to {other}"),
        ("admin", f"url, from {project.provider.url} to {url}"),
    ]


@pytest.mark.parametrize(("name", "trusted"), [("IP:127.0.0.1", False), ("DNS:other.test", True)])
def test_redis_over_tls_checks_the_certificate(tmp_path, monkeypatch, name, trusted):
    needs(shutil.which("openssl"), "openssl is not installed")
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    make = f"openssl req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName={name}"
    files = ["-keyout", key, "-out", certificate]
    subprocess.run([*make.split(), *files], check=True, capture_output=True)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(certificate, key)
    with socket.create_server(("127.0.0.1", 0)) as server, ThreadPoolExecutor(1) as pool:
        server.settimeout(60)
        pool.submit(lambda: context.wrap_socket(server.accept()[0], server_side=True).close())
        authority = f"?ssl_ca_certs={certificate}" if trusted else ""
        monkeypatch.setenv("REDIS_URL", f"rediss://127.0.0.1:{server.getsockname()[1]}{authority}")
        monkeypatch.setenv("DJANGO_SETTINGS_MODULE", "labapp.settings")
        code = "from labapp.workers.celery import broker_problem; print(broker_problem())"
        said = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "CERTIFICATE_VERIFY_FAILED" in said.stdout, said


def test_a_key_that_an_earlier_release_froze_is_kept_from_viewers(project, client, account):
    proposal = project.propose()
    project.model("scripted", extra_body={"api_key": KNOWN_FORM})
    models = {"target": find_model("scripted").spec()}
    run = project.resume(
        create_run(proposal, freeze(replace(proposal.experiment, models=models)), None)
    )
    assert KNOWN_FORM in project.provider.requests[0].text
    client.force_login(account("viewer"))
    trial = "?key=confirm/case/0/0/baseline"
    pages = ("", "report.json", f"trial/{trial}", f"step/{trial}/target")
    routes = ("protocol/", f"step/{trial}/target")
    for address in (
        *(f"/runs/{run}/{p}" for p in pages),
        *(f"/api/v1/runs/{run}/{r}" for r in routes),
    ):
        response = client.get(address)
        assert (response.status_code, MARK in response.text) == (200, False), address
    assert client.get(f"/runs/{run}/export/").status_code == 403
