"""The smoke stage: before any model call, show that the sandbox and every verifier work."""

import asyncio
import json
import os
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path

from django.conf import settings
from pydantic import BaseModel

from labapp.protocols.experiment import Experiment
from labapp.sandbox.probe import try_command
from methods.core.canonical import Json
from methods.core.cases import SPLITS, Case, Split
from methods.core.concurrency import in_order
from methods.core.steps import Steps
from methods.core.wording import count, some
from methods.tasks.repository.entries import FrozenTask
from methods.tasks.repository.task import RepositoryTask

PROBE = """
import json, os, socket, sys
planted, processes, *variables = sys.argv[1:]
print(json.dumps({
    "Assay's files are hidden": not os.path.exists(planted),
    "the worker's processes are hidden": os.readlink("/proc/self/ns/pid") != processes,
    "the worker's variables are hidden": not set(variables) & set(os.environ),
    "there is no network": {name for _, name in socket.if_nameindex()} <= {"lo"},
    "the runtime is read-only": bool(os.statvfs(sys.prefix).f_flag & os.ST_RDONLY),
}))
"""
SECRET_WORDS = ("KEY", "TOKEN", "SECRET", "PASSWORD", "_URL", "ASSAY_HOME")
ISOLATION = "smoke/isolation"


class Fault(BaseModel, frozen=True):
    task: str
    problem: str
    step: str


class Smoke(BaseModel, frozen=True):
    isolation: dict[str, bool]
    tasks: int
    faults: list[Fault]
    passed: bool

    @property
    def summary(self) -> str:
        if self.passed:
            return (
                f"Isolation holds, and in each of {count(self.tasks, 'task')} the reference "
                "solution passes and the empty patch fails."
            )
        found = [f"it is not shown that {name}" for name, ok in self.isolation.items() if not ok]
        found += [f"in {fault.task}, {fault.problem}" for fault in self.faults]
        return f"The smoke stage failed: {some(found, 5, '; ')}."


async def run_smoke(
    steps: Steps, experiment: Experiment, progress: Callable[[int, int], None]
) -> Smoke:
    assert isinstance(experiment.task, RepositoryTask)
    bench, done = experiment.task.bench(), 0
    isolation = await steps.record(ISOLATION, None, lambda: asyncio.to_thread(_probe))
    places = [(split, *each) for split in SPLITS for each in enumerate(experiment.cases(split))]

    async def check(_: int, place: tuple[Split, int, Case]) -> list[Fault]:
        nonlocal done
        split, position, case = place
        task, faults = FrozenTask.model_validate(case.private), []
        for name, tree, must_pass, problem in (
            ("reference", task.solved, True, "the reference solution fails the verifier"),
            ("empty", task.start, False, "the verifier passes the empty patch"),
        ):
            key = f"smoke/{split}/{position}/{name}"
            result = await bench.verify(steps, key, task, await bench.lay(steps, tree))
            if result.succeeded != must_pass:
                faults.append(Fault(task=case.id, problem=problem, step=key))
        progress(done := done + 1, len(places))
        return faults

    # Tasks bring code of their own, so none runs in a sandbox that leaks.
    sound = all(isolation.values())
    faults = [fault for found in await in_order(check, places * sound) for fault in found]
    return Smoke(isolation=isolation, tasks=done, faults=faults, passed=sound and not faults)


def _probe() -> Mapping[str, Json]:
    secrets = [name for name in os.environ if any(word in name for word in SECRET_WORDS)]
    with tempfile.NamedTemporaryFile(dir=settings.HOME, prefix="smoke-") as planted:
        processes = str(Path("/proc/self/ns/pid").readlink())
        result = try_command(["python", "-c", PROBE, planted.name, processes, *secrets])
    found: dict[str, bool] = json.loads(result.stdout) if result.succeeded else {}
    return found or {"the probe can run": False}
