"""Real Chromium, on the real `assay serve`. conftest.py offers these fixtures to every test."""

import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Thread

import pytest
from django.core.servers.basehttp import ThreadedWSGIServer, WSGIRequestHandler
from django.core.wsgi import get_wsgi_application
from django.db import connections
from playwright.sync_api import expect, sync_playwright

from tests.support.services import needs

PASSWORD = "a long password"
QUIET = ["--disable-background-networking", "--disable-component-update", "--no-proxy-server"]

expect.set_options(timeout=60_000)


@pytest.fixture
def site(request, spawn):
    """The dashboard's address, on the tests' database."""
    with assay_serve(spawn) if request.node.get_closest_marker("served") else in_a_thread() as url:
        yield url


@contextmanager
def in_a_thread():
    """With no worker, which spares the start of four processes."""
    with ThreadedWSGIServer(("127.0.0.1", 0), WSGIRequestHandler) as server:
        server.set_app(get_wsgi_application())
        Thread(target=server.serve_forever, args=[0.05]).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@contextmanager
def assay_serve(spawn):
    server = spawn("serve", "--port", "0")
    for line in server.stderr:
        if address := re.search(r"Assay is at (\S+)/", line):
            break
    assert address, "assay serve did not start"
    with ThreadPoolExecutor(1) as pool:
        log = pool.submit(server.stderr.read)
        yield address[1]
        server.terminate()
        assert server.wait(60) == 0
        assert "Traceback" not in log.result(), log.result()


@pytest.fixture
def browser(monkeypatch):
    programs = ("chromium-headless-shell", "chromium", "chromium-browser")  # The lightest first.
    chromium = next(filter(None, map(shutil.which, programs)), None)
    needs(chromium, "Chromium is not installed")
    # Playwright keeps an event loop running in this thread, which Django would take for async code.
    monkeypatch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        yield launched
        launched.close()
        connections.close_all()  # Those that were opened under that loop are not seen outside it.


@pytest.fixture
def page(site, browser):
    """A browser tab. `page.goto` takes a path, and a script, policy or server error fails it."""
    tab = browser.new_context(base_url=site, viewport={"width": 1280, "height": 900}).new_page()
    tab.set_default_timeout(60_000)
    errors = []
    tab.on("pageerror", lambda error: errors.append(str(error)))
    tab.on("console", lambda m: "Content Security Policy" in m.text and errors.append(m.text))
    tab.on("response", lambda got: got.status >= 500 and errors.append(f"{got.status} {got.url}"))
    yield tab
    assert not errors, errors


def sign_in(page, name):
    page.context.clear_cookies()
    page.goto("/login/")
    page.get_by_label("Username").fill(name)
    page.get_by_label("Password").fill(PASSWORD)
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Sign out")).to_be_visible()
