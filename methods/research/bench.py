"""The agent's workspace, with a record of where each file in it came from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel

from methods.agent import Agent, describe_result
from methods.agent.loop import workspace_path
from methods.agent.tools import python_argv
from methods.core.canonical import Json, canonical
from methods.core.errors import AssayError
from methods.core.framework.lab import ResearchLab
from methods.core.ledger.claims import SOURCES, Command, Source
from methods.core.ledger.commissioning import admit
from methods.core.sandbox import Capability
from methods.core.wording import first_few, suggest
from methods.core.workspace import Workspace
from methods.research.inputs import SkillLibrary

WHY_HIDDEN = {
    False: ". A capability made them outside a commissioned run, so no evidence may rest on them. "
    "If your program needs one, commission the program that writes it, and run that at stage "
    "evidence for a scientific claim.",
    True: ". An evidence run sees only its sealed source, the supplied files and what earlier "
    "evidence runs wrote, so that nothing can be changed after commissioning. If your program "
    "needs one, list it in the binding's `files` of a new instrument claim.",
}
"""By whether the run is a capability's."""


class Origin(BaseModel, frozen=True):
    source: Source
    step: str = ""
    claim: str | None = None
    capability: str | None = None
    capability_sha256: str | None = None
    program: str | None = None
    """Its path. An inline program has none, and is kept under its hash like any other."""
    program_sha256: str | None = None
    arguments: list[str] | None = None
    exit_code: int | None = None
    limits_hit: list[str] = []

    @property
    def record(self) -> dict[str, Json]:
        return self.model_dump(mode="json", exclude_defaults=True)

    def __str__(self) -> str:
        return SOURCES[self.source] + (f" at {self.step}" if self.step else "")


def copies(
    written: Mapping[str, str],
    seen: Mapping[str, str],
    origins: Mapping[str, Origin],
    maker: Origin,
) -> dict[str, str]:
    """The outputs whose bytes an execution could see before it began, with where it saw them.

    Touching, renaming or copying a file looks like writing it. The same program giving the same
    bytes again is only a rerun.
    """
    program = (maker.capability, maker.program_sha256)
    others = {
        sha256: f"the earlier {path} ({origins[path]})"
        for path, sha256 in sorted(seen.items())
        if (origins[path].capability, origins[path].program_sha256) != program
    }
    return {path: others[sha256] for path, sha256 in written.items() if sha256 in others}


@dataclass
class Bench:
    lab: ResearchLab
    supplied: Workspace
    library: SkillLibrary
    must_search: bool
    """Whether a literature search is still owed before any computation."""
    origins: dict[str, Origin] = field(init=False)

    def __post_init__(self) -> None:
        self.origins = dict.fromkeys(self.supplied.files, Origin(source="supplied"))

    def capability(self, name: str) -> Capability:
        if name not in self.lab.capabilities:
            hint = suggest(name, self.lab.capabilities)
            raise AssayError(f"This campaign has no capability {name!r:.80}. {hint}")
        return self.lab.capabilities[name]

    async def put(self, agent: Agent, key: str, path: str, data: bytes, source: Source) -> str:
        path = await agent.write(path, data)
        self.origins[path] = Origin(source=source, step=self.lab.full_key(key))
        return path

    async def run_python(
        self, agent: Agent, key: str, given: list[str], claim_id: str | None
    ) -> str:
        self._check_searched()
        argv = python_argv(given)
        program, sha256, arguments = await self._python_program(agent.workspace, argv[1:])
        origin = Origin(
            source="execution",
            claim=claim_id,
            program=program,
            program_sha256=sha256,
            arguments=arguments,
        )
        view = self._without_unearned(agent.workspace, claim_id) if claim_id else agent.workspace
        return await self._execute(agent, key, argv, origin, view)

    async def run_capability(
        self, agent: Agent, key: str, name: str, argv: list[str], claim_id: str | None
    ) -> str:
        """An evidence run for the claim or, with none, a workbench run."""
        self._check_searched()
        capability, view, command = self.capability(name), agent.workspace, None
        program = _file_named(view, argv[0])
        if claim_id:
            asked = Command(capability=name, program=program or argv[0], args=tuple(argv[1:]))
            command = admit(self.lab.ledger, claim_id, asked, capability.aspects, view.files)
            view = self._evidence_view(view, claim_id, command)
        origin = Origin(
            source="execution" if claim_id else "workbench",
            claim=claim_id,
            capability=name,
            capability_sha256=capability.sha256,
            program=program,
            program_sha256=view.files[program] if program else await self._keep(argv),
            arguments=argv[1:] if program else argv,
        )
        where = {"mounts": [f"capabilities/{name}"], "env": capability.env}
        # With ./ in front, a program named like an option is still read as a file.
        whole = [capability.executable, f"./{program}" if program else argv[0], *argv[1:]]
        return await self._execute(agent, key, whole, origin, view, command, **where)

    async def _execute(
        self,
        agent: Agent,
        key: str,
        argv: Sequence[str],
        origin: Origin,
        view: Workspace,
        command: Command | None = None,
        **where: Any,
    ) -> str:
        ledger, before, step = self.lab.ledger, agent.workspace, self.lab.full_key(f"{key}/run")
        if origin.claim:
            ledger.begin_execution(origin.claim, step, command)
        try:
            result = await agent.execute(key, argv, workspace=view, **where)
        finally:
            agent.workspace = before  # The view is a part of it, and must not take its place.
        ended = {"step": step, "exit_code": result.exit_code, "limits_hit": [*result.limits_hit]}
        origin = origin.model_copy(update=ended)
        if origin.claim:
            # A bound run may see earlier versions of files, and `origins` tells of the latest.
            seen = {p: sha for p, sha in view.files.items() if before.files.get(p) == sha}
            copied = copies(result.written, seen, self.origins, origin)
            ledger.end_execution(
                origin.claim, step, result.succeeded, result.written, origin.record, copied
            )
        agent.workspace = result.applied_to(before)
        self.origins |= dict.fromkeys(result.written, origin)
        hidden = sorted(before.files.keys() - view.files.keys())
        if hidden and not result.succeeded:
            said = f"{describe_result(result)}\nHidden from this evidence run: {first_few(hidden)}"
            return said + WHY_HIDDEN[bool(command and command.sources)]
        return describe_result(result)

    def _evidence_view(self, workspace: Workspace, claim_id: str, command: Command) -> Workspace:
        """A bound program sees nothing that the agent could change after its source was sealed."""
        claim = self.lab.ledger[claim_id]
        if claim.kind in ("diagnostic", "control") and not claim.contracts[-1].bindings:
            return self._without_unearned(workspace, claim_id)
        files: dict[str, str] = dict(self.supplied.files)
        for run in claim.qualifying:
            if run.command and run.command.program != command.program:
                files |= run.outputs
        return Workspace(executable=workspace.executable).with_hashes(files | command.sources)

    def _without_unearned(self, workspace: Workspace, claim_id: str) -> Workspace:
        """Analysing a capability's output must not be a way round its commissioning."""

        def scientific(name: str) -> bool:
            return self.lab.ledger[name].kind == "scientific"

        def hidden(origin: Origin) -> bool:
            if origin.capability and origin.claim:
                return scientific(claim_id) and not scientific(origin.claim)
            return origin.source == "workbench"

        paths = [path for path in workspace.files if hidden(self.origins[path])]
        return workspace.with_hashes(dict.fromkeys(paths))

    async def _python_program(
        self, workspace: Workspace, arguments: list[str]
    ) -> tuple[str | None, str, list[str]]:
        """The path, hash and arguments of what Python will run, past any options of its own."""
        for index, argument in enumerate(arguments):
            rest = arguments[index + 1 :]
            if argument == "-c" and rest:
                return None, await self.lab.store(rest[0].encode()), rest[1:]
            if argument == "-m" and rest:
                if path := _file_named(workspace, f"{rest[0].replace('.', '/')}.py"):
                    return path, workspace.files[path], rest[1:]
                break
            if not argument.startswith("-"):
                if path := _file_named(workspace, argument):
                    return path, workspace.files[path], rest
                break
            if argument not in ("-u", "-B", "-O", "-OO"):
                break
        return None, await self._keep(arguments), arguments

    async def _keep(self, argv: Sequence[str]) -> str:
        """A command with no program of its own is its own program."""
        return await self.lab.store(canonical(argv).encode())

    def _check_searched(self) -> None:
        if self.must_search:
            raise AssayError(
                "Call search_literature once before any computation. No hits, or an outage, "
                "is enough."
            )


def _file_named(workspace: Workspace, written: str) -> str | None:
    try:
        path = workspace_path(written)
    except AssayError:
        return None
    return path if path in workspace.files else None
