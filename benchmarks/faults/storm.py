"""The processes of a small team's installation, and the faults that befall them."""

import asyncio
import os
import random
import signal
import tempfile
import threading
import time
from collections import deque
from contextlib import suppress
from pathlib import Path

from django.conf import settings

from labapp.base.database import retry_on_db_outage
from labapp.runs.models import HELD, Run
from labapp.workers.queue import wake_a_worker
from tests.support import warm
from tests.support.project import children_of, wait_for
from tests.support.provider import DROP, Http

WORKERS = 3
TIMEOUT_SECONDS = 3
HANG = object()
PROVIDER_FAULTS = {
    "429": Http(429, headers={"Retry-After": "0.3"}),
    "500": Http(500),
    "garbage": Http(200, '<html>{"choices": [{'),
    "hang": HANG,
    "dropped connection": DROP,
}


class Storm:
    def __init__(self, servers, provider, logs, seed):
        self.rng, self._logs, self._script = random.Random(seed), logs, provider.script
        self._due, self._thaws, self._deaths = deque(), {}, []
        self._down_until = 0
        provider.script = self._reply
        self.faults = {
            "worker killed": self._kill_worker,
            "pool process killed": self._kill_pool_process,
            "worker frozen past its lease": self._freeze_worker,
            **servers,
            "provider down for a second": self._begin_outage,
            "messages delivered twice": lambda: [wake_a_worker() for _ in range(2 * WORKERS)],
            **{
                n: lambda reply=reply: self._due.append(reply)
                for n, reply in PROVIDER_FAULTS.items()
            },
        }

    def __enter__(self):
        self._sweeper = self._start("serve", "--no-worker", "--port", "0")
        self._workers = [self._start("worker", "--runs", "3") for _ in range(WORKERS)]
        return self

    def __exit__(self, *_):
        for thaw in self._thaws.values():
            thaw.cancel()
        for process in (self._sweeper, *self._workers):
            self._kill(process)

    def plan(self, number):
        """Every kind about equally often."""
        kinds = [list(self.faults)[n % len(self.faults)] for n in range(number)]
        return self.rng.sample(kinds, number)

    @property
    def undelivered(self):
        return len(self._due)

    def deaths(self):
        """The last words of each process that ended without being killed."""
        for process in (self._sweeper, *self._workers, *self._deaths):
            if process.poll() is not None:
                words = process.log.read_text()[-4000:]
                yield f"{process.args[-3:]} died by itself, with {process.returncode}:\n{words}"

    async def _reply(self, seen):
        if time.monotonic() < self._down_until:
            return Http(500)
        fault = self._due.popleft() if self._due else None
        if fault is HANG:
            await asyncio.sleep(TIMEOUT_SECONDS + 0.5)
        return self._script(seen) if fault in (None, HANG) else fault

    def _begin_outage(self):
        self._down_until = time.monotonic() + 1

    def _start(self, *arguments):
        with tempfile.NamedTemporaryFile(dir=self._logs, suffix=".log", delete=False) as log:
            output = {"stdout": log, "stderr": log}
            process = warm.start(*arguments, **output)
        process.log = Path(log.name)
        return process

    def _kill(self, process):
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()

    def _victim(self):
        """One that holds a run, if any does: harming an idle worker would show little."""
        names = retry_on_db_outage(
            lambda: set(Run.objects.filter(HELD).values_list("worker", flat=True))
        )
        busy = [w for w in self._workers if any(name.endswith(f":{w.pid}") for name in names)]
        awake = [w for w in busy if w.pid not in self._thaws or not self._thaws[w.pid].is_alive()]
        return self.rng.choice(awake or busy or self._workers)

    def _kill_worker(self):
        worker = self._victim()
        if thaw := self._thaws.get(worker.pid):
            thaw.cancel()
        if worker.poll() is not None:
            self._deaths.append(worker)
        self._kill(worker)
        self._workers[self._workers.index(worker)] = self._start("worker", "--runs", "3")

    def _kill_pool_process(self):
        worker = self._victim()
        os.kill(self.rng.choice(wait_for(lambda: children_of(worker.pid))), signal.SIGKILL)

    def _freeze_worker(self):
        worker = self._victim()
        if earlier := self._thaws.get(worker.pid):
            earlier.cancel()
        os.killpg(worker.pid, signal.SIGSTOP)
        thaw = threading.Timer(settings.LEASE_SECONDS + 3, os.killpg, [worker.pid, signal.SIGCONT])
        self._thaws[worker.pid] = thaw
        thaw.start()
