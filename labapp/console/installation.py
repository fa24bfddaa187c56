"""What a daily command acts on: this machine's installation, or the team's server."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import IO, Concatenate, ParamSpec, TypeVar

from labapp.accounts.roles import require
from labapp.accounts.users import find_user
from labapp.base.audit.models import log
from labapp.console.command import migrate_if_needed
from labapp.console.foreground import take_over, work_until
from labapp.console.operations.caller import NEEDS, Caller, LocalCaller
from labapp.exports.writing import write_export
from labapp.labels.labelling import check_nobody_is_cut_off
from labapp.protocols.sources import Sources
from labapp.runs.models import find_run

Given = ParamSpec("Given")
Result = TypeVar("Result")


class Installation(ABC):
    @abstractmethod
    def call(
        self,
        operation: Callable[Concatenate[Caller, Given], Result],
        /,
        *args: Given.args,
        **kwargs: Given.kwargs,
    ) -> Result: ...

    @abstractmethod
    def follow(self, run: str, interrupted: threading.Event) -> None:
        """Show the progress of the run that was just started, until it stops."""

    @abstractmethod
    def resume(self, run: str, anyway: bool = False) -> bool:
        """Whether there is anything to follow."""

    @abstractmethod
    def export(self, run: str, file: IO[bytes]) -> None: ...


class Local(Installation):
    def __init__(self, sources: Sources, user: str | None = None) -> None:
        migrate_if_needed()
        self._caller = LocalCaller(None if user is None else find_user(user), sources)

    def call(
        self,
        operation: Callable[Concatenate[Caller, Given], Result],
        /,
        *args: Given.args,
        **kwargs: Given.kwargs,
    ) -> Result:
        if self._caller.user:  # Whoever has a shell here may do anything in nobody's name.
            require(self._caller.user, NEEDS[operation])
        return operation(self._caller, *args, **kwargs)

    def follow(self, run: str, interrupted: threading.Event) -> None:
        assert self._caller.lease
        work_until(self._caller.lease, interrupted)

    def resume(self, run: str, anyway: bool = False) -> bool:
        found = find_run(run)
        if not anyway:
            check_nobody_is_cut_off(found, self._caller.user)
        self._caller.lease = lease = take_over(found)
        if lease:
            log(self._caller.user, "resumed", lease.run_id)
        return bool(lease)

    def export(self, run: str, file: IO[bytes]) -> None:
        write_export(found := find_run(run), file)
        log(None, "exported", found.id, "The evidence")
