"""The smoke stage: before any model call, show that the sandbox and every verifier work."""

import asyncio
import json
import os
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path

from django.conf import settings

from labapp.journal import keys
from labapp.protocols.experiment import Experiment
from labapp.sandbox.running import try_command
from methods.core.canonical import Json
from methods.core.cases import SPLITS, Case, Split
from methods.core.concurrency import in_order
from methods.core.framework.measurements import Fault, Smoke
from methods.core.steps import Steps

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
ISOLATION = f"{keys.SMOKE}isolation"


async def run_smoke(
    steps: Steps, experiment: Experiment, progress: Callable[[int, int], None]
) -> Smoke:
    verifiers, done = experiment.task.verifiers(), 0
    isolation = await steps.record(ISOLATION, None, lambda: asyncio.to_thread(_probe))
    places = [(split, *each) for split in SPLITS for each in enumerate(experiment.cases(split))]

    async def check(_: int, place: tuple[Split, int, Case]) -> list[Fault]:
        nonlocal done
        split, position, case = place
        faults = []
        for name, solved, problem in (
            ("reference", True, "the reference solution fails the verifier"),
            ("empty", False, "the verifier passes the empty patch"),
        ):
            key = f"{keys.SMOKE}{split}/{position}/{name}"
            if not verifiers or await verifiers.accept(steps, key, case, solved) != solved:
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
