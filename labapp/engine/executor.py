"""Running a sandboxed command as a metered, recorded step."""

import asyncio
import os
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import asdict, replace
from typing import Protocol

from labapp.gateway.sandboxed import SandboxGateway
from labapp.journal.journal import Journal
from labapp.protocols.pins import find_mounts
from labapp.providers.endpoints import Endpoint
from labapp.sandbox.bubblewrap import CannotStart
from labapp.sandbox.helper import Helper
from labapp.sandbox.layout import Mount
from labapp.sandbox.running import run_command
from methods.core.canonical import Json, sha256
from methods.core.errors import AssayError, OutOfBudget
from methods.core.sandbox import Command, CommandResult
from methods.core.spend import Spend
from methods.core.steps import Steps


class CountingSteps(Steps, Protocol):
    total: Spend

    def full_role(self, role: str) -> str: ...


def describe(command: Command) -> Json:
    return {
        "argv": list(command.argv),
        "workspace": command.workspace.sha256,
        "inputs": command.inputs.sha256,
        "writable": list(command.writable),
        "mounts": list(command.mounts),
        "env": dict(command.env),
        "stdin": sha256(command.stdin),
        "limits": command.limits.model_dump(),
        "model_calls": command.model_calls,
        **({"gateway": asdict(command.gateway)} if command.gateway else {}),
    }


class Executor:
    def __init__(
        self, journal: Journal, pins: Mapping[str, Json], endpoints: Mapping[str, Endpoint]
    ) -> None:
        self._journal, self._pins, self._endpoints = journal, pins, endpoints
        self._mounts: dict[str, list[Mount]] = {}
        self._finding = asyncio.Lock()
        # Time limits mean little when more commands run than there are cores.
        self._slots = asyncio.Semaphore(os.cpu_count() or 2)

    async def execute(
        self, steps: CountingSteps, key: str, command: Command, tool_calls: int
    ) -> tuple[CommandResult, Spend]:
        """The result, and what its model calls cost. `steps` has a total of its own for those."""
        journal, request, marker = self._journal, describe(command), f"{key}/began"
        if journal.begin(key, request):
            recorded = journal.replay(key)
            return CommandResult.model_validate(recorded), Spend(*recorded.get("spent", ()))
        result = CommandResult()
        if marker not in journal.history.steps:
            mounts = await self._find_mounts(command)
            unbroken = journal.stop_signal.unbroken() if command.gateway else nullcontext()
            async with self._slots, unbroken:
                cost = Spend(tool_calls=tool_calls)
                await journal.meter.reserve(cost)
                journal.meter.settle(cost, cost)
                result = await self._perform(steps, key, command, mounts, tool_calls)
        recorded = result.model_dump(mode="json", exclude_defaults=True)
        recorded |= {"spent": list(steps.total)} if steps.total.calls else {}
        charged = tool_calls if command.repeatable else 0  # Otherwise the marker has the charge.
        await journal.writer.commit(journal.step(key, "execution", request, recorded, charged))
        return result, steps.total

    async def _find_mounts(self, command: Command) -> list[Mount]:
        async with self._finding:
            for name in command.mounts:
                try:
                    if name not in self._mounts:
                        self._mounts[name] = await asyncio.to_thread(find_mounts, self._pins, name)
                except AssayError as error:
                    raise self._journal.stop_signal.pause(error.message) from None
        return [mount for name in command.mounts for mount in self._mounts[name]]

    async def _perform(
        self, steps: CountingSteps, key: str, command: Command, mounts: list[Mount], tool_calls: int
    ) -> CommandResult:
        journal = self._journal

        async def mark() -> None:
            # Found with no result after it, this says that the worker died meanwhile.
            if not command.repeatable:
                marker = journal.step(f"{key}/began", "began", list(command.argv), None, tool_calls)
                await journal.writer.commit(marker)

        def check() -> None:
            # A pause waits for work that cannot be done again; a cancel waits for nothing.
            if command.repeatable or journal.stop_signal.urgent:
                journal.stop_signal.check()
            if journal.meter.seconds_left() <= 0:
                raise OutOfBudget("minutes")

        calls, gateway = command.model_calls, None
        if access := command.gateway:
            role = steps.full_role(access.role)
            endpoint = self._endpoints[role]
            gateway = await SandboxGateway.open(journal, endpoint, key, replace(access, role=role))
        try:
            async with (
                Helper(steps, key, calls, self._endpoints) if calls else nullcontext() as helper
            ):
                changes = await run_command(
                    command, journal.load, mounts, helper, check, mark, gateway
                )
        except CannotStart as error:
            raise journal.stop_signal.pause(error.message) from None
        result = changes.result
        if gateway:
            result, spent = gateway.conclude(result)
            steps.total += spent
        for data in changes.contents:
            await journal.store(data)
        return result
