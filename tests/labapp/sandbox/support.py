"""Ways to run a command in the real sandbox, and any coroutine as a real run."""

import asyncio
import shutil

from labapp.sandbox.running import run_command
from methods.core.canonical import sha256
from methods.core.framework.method import Method, Work
from methods.core.registry import METHODS
from methods.core.sandbox import Command, SandboxLimits
from methods.core.workspace import Workspace
from tests.support.services import needs


def needs_sandbox():
    needs(shutil.which("bwrap"), "bubblewrap is not installed")


class Blobs(dict):
    def workspace(self, files, **more):
        self.update({sha256(data): data for data in files.values()})
        return Workspace({path: sha256(data) for path, data in files.items()}, **more)

    def run(self, command, mounts=()):
        needs_sandbox()
        changes = asyncio.run(run_command(command, self.__getitem__, mounts))
        self.update({sha256(data): data for data in changes.contents})
        return changes.result


def python(code, *arguments, **limits):
    argv = ["python", "-c", code, *map(str, arguments)]
    return Blobs().run(Command(argv, limits=SandboxLimits(**limits)))


class Driven:
    """Runs `search(lab)` through the real journal. `returned` is what it last gave."""

    def __init__(self, project, monkeypatch, search, roles=("agent",), models=None, budget=None):
        needs_sandbox()
        driven = self

        class Scripted(Method, frozen=True):
            name = "scripted"

            def splits(self):
                return ()

            def roles(self):
                return set(roles)

            def work(self, train, validation):
                return Work()

            async def search(self, lab, baseline):
                driven.returned = await search(lab)
                return baseline

        monkeypatch.setitem(METHODS, "scripted", Scripted)
        self.project, self.returned = project, None
        self.run = project.freeze(
            "scripted",
            baseline=None,
            data=None,
            models=models or dict.fromkeys(roles, "scripted"),
            budget=budget or {"calls": 500},
        )

    def go(self):
        self.run = self.project.resume(self.run)
        return self
