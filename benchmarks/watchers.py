"""What it costs the web server when many people watch one run: `python -m benchmarks.watchers`.

The server and the run are real, and the provider is scripted. Each watcher has an account of its
own, and asks for the page as static/live.js does. The figure is the server's processor time, which
other work on the machine hardly changes. Linux only.
"""

import asyncio
import os
import re
import socket
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path

os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"

import django

django.setup()

from django.conf import settings
from django.core.management import call_command
from django.test import Client

from labapp.accounts.users import add_user
from labapp.lifecycle.controls import pause
from labapp.runs.models import find_run
from tests.support.project import Project, children_of, wait_for
from tests.support.provider import ScriptedProvider
from tests.support.world import scripted_model, tickets

WATCHERS, SECONDS = 30, 15
ROLES = ("viewer", "runner", "reviewer")
CALLS_SO_FAR = 5000


@contextmanager
def web_server():
    """Its port, and a function that gives the processor seconds that it has used."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [sys.executable, "-m", "labapp.web", str(listener.fileno())]
        with subprocess.Popen(command, pass_fds=[listener.fileno()]) as server:

            def used():
                stats = (Path(f"/proc/{pid}/stat").read_text() for pid in children_of(server.pid))
                ticks = (n for each in stats for n in each.rpartition(")")[2].split()[11:15])
                return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")

            try:
                yield listener.getsockname()[1], used
            finally:
                server.terminate()


def cookie_of(number):
    client = Client()
    client.force_login(add_user(f"watcher{number}", ROLES[number % len(ROLES)], "benchmark only"))
    return f"{settings.SESSION_COOKIE_NAME}={client.session.session_key}"


def refresh(port, path, cookie):
    """The seconds until the page would ask again."""
    began = time.monotonic()
    with closing(HTTPConnection("127.0.0.1", port, timeout=120)) as connection:
        connection.request("GET", path, headers={"Cookie": cookie, "Assay-Live": "1"})
        every = re.search(rb'data-every="([\d.]+)"', connection.getresponse().read())
    return max(float(every[1]), 2 * (time.monotonic() - began))


def watch(port, path, cookies):
    """How many refreshes they were given."""
    end = time.monotonic() + SECONDS

    def one(number):
        wait, refreshes = number / len(cookies), 0
        while time.monotonic() + wait < end:
            time.sleep(wait)
            wait, refreshes = refresh(port, path, cookies[number]), refreshes + 1
        time.sleep(max(0, end - time.monotonic()))
        return refreshes

    with ThreadPoolExecutor(len(cookies)) as pool:
        return sum(pool.map(one, range(len(cookies))))


def main() -> None:
    call_command("migrate", verbosity=0)
    cookies = list(map(cookie_of, range(WATCHERS)))

    async def slow_at_last(seen):
        await asyncio.sleep(2 if len(provider.requests) > CALLS_SO_FAR else 0)
        return scripted_model(seen)

    provider = ScriptedProvider(slow_at_last)
    with tempfile.TemporaryDirectory() as folder, web_server() as (port, used):
        project = Project(Path(folder), provider)
        project.model("scripted", concurrency=16)
        project.cases("heldout", tickets("large", CALLS_SO_FAR))
        run = project.freeze(budget={"calls": 3 * CALLS_SO_FAR})
        with ThreadPoolExecutor(1) as pool:
            pool.submit(project.resume, run)
            try:
                wait_for(lambda: len(provider.requests) > CALLS_SO_FAR, 600)
                refresh(port, path := run.get_absolute_url(), cookies[0])
                before, began = used(), time.monotonic()
                refreshes = watch(port, path, cookies)
                spent, took = used() - before, time.monotonic() - began
            finally:
                pause(find_run(run.id))
    print(f"{WATCHERS} people watch a run that has made {CALLS_SO_FAR:,} calls, for {took:.0f} s.")
    print(f"{spent / took:.2f} processor seconds a second")
    print(f"{refreshes / took:.1f} refreshes a second, at {1000 * spent / refreshes:.1f} ms each")


if __name__ == "__main__":
    main()
