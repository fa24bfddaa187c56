"""Erasing and deleting a run, just while another with the same cases and prompt is starting."""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from django.db import transaction

from labapp.base.artifacts import store
from labapp.base.database import closing_connection, retry_on_db_outage
from labapp.evidence.manifest import artifacts_of
from labapp.evidence.verify import differences
from labapp.lifecycle.controls import create_run, pause
from labapp.lifecycle.erasing import delete_and_purge, erase_runs
from labapp.protocols.experiment import freeze
from labapp.runs.models import Purge, Run
from methods.core.errors import AssayError
from tests.support.project import wait_for


class Removals:
    """Each new run is paused at once, and is the next to be removed. The last is run to its end."""

    def __init__(self, proposal, seed):
        self._proposal, self._rng = proposal, random.Random(seed)
        self._last = self._record(freeze(proposal.experiment))
        self._in_turn, self._done = ThreadPoolExecutor(1), []
        self.faults = {
            "run erased beside a starting one": lambda: self._begin(self._erase),
            "run deleted beside a starting one": lambda: self._begin(self._delete),
        }

    def problems(self):
        """Once every removal has ended, and the sweeper has finished those that were cut short."""
        found = [problem for each in self._done for problem in each.result()]
        wait_for(lambda: not retry_on_db_outage(Purge.objects.exists), 180)
        return found

    def finish_the_last(self, project):
        run = project.resume(self._last)
        return differences(run) if run.verdict else [f"run {run} is {run.status}: {run.reason}"]

    def _begin(self, remove):
        self._done.append(self._in_turn.submit(closing_connection()(self._race), remove))

    def _race(self, remove):
        patiently = closing_connection()(retry_on_db_outage)
        with ThreadPoolExecutor(1) as other:
            old = self._last
            removal = other.submit(patiently, lambda: remove(old))
            time.sleep(self._rng.uniform(0, 0.1))
            protocol = wait_for(self._freeze)
            if self._rng.random() < 0.5:  # The worst case: all of it falls between the two steps.
                removal.result()
            self._last = retry_on_db_outage(lambda: self._record(protocol))
            removal.result()
        try:
            for sha in retry_on_db_outage(lambda: artifacts_of(self._last)):
                store.get(sha)
        except AssayError as error:
            return [f"run {self._last} lost a blob: {error.message}"]
        return []

    def _freeze(self):
        with suppress(OSError):  # The disk is full.
            return retry_on_db_outage(lambda: freeze(self._proposal.experiment))

    @transaction.atomic
    def _record(self, protocol):
        pause(run := create_run(self._proposal, protocol, None))
        return run

    def _erase(self, run):
        erase_runs([run], None)

    def _delete(self, run):
        if Run.objects.filter(id=run.id).exists():  # Or it was deleted just before an outage.
            delete_and_purge(run, None)
