"""`research`: an agent tests a hypothesis by computation, and a ledger decides what it has shown.

The tools and the claim ledger follow the design of simjecture. Here, code evaluates the contracts.
"""

import json
from collections.abc import Mapping, Sequence
from typing import Literal, cast

from pydantic import Field

from methods.agent import COMMON_TOOLS, REPLACE_TEXT, VIEW_IMAGE, Agent, AgentBudget, what_is_left
from methods.agent.loop import Reason
from methods.core.bundle import Bundle
from methods.core.canonical import sha256
from methods.core.cases import Case, Split
from methods.core.errors import AssayError, OutOfBudget
from methods.core.framework.harness import TrialSize
from methods.core.framework.lab import Lab, ResearchLab
from methods.core.framework.method import Method, Work
from methods.core.sandbox import SandboxLimits
from methods.core.settings import InputFile
from methods.core.wording import first_few, suggest
from methods.core.workspace import Workspace
from methods.research import inputs
from methods.research.answer import answer_in_words
from methods.research.bench import Bench
from methods.research.bench_tools import BenchTools
from methods.research.ledger_tools import LedgerTools, summary

Outcome = Literal["completed", "out of budget", "provider failed"]
ENDINGS: Mapping[Reason, tuple[Outcome, str]] = {
    "finished": ("completed", ""),
    "stalled": (
        "completed",
        "three replies in a row called no tool; the agent never called finish",
    ),
    "too_long": ("provider failed", "the conversation outgrew the model's context"),
    "turns": ("out of budget", "options.turns was reached"),
}
UNLIMITED = 10**9


class Research(Method, frozen=True):
    """Let an agent test a hypothesis with simulations, under contracts that code evaluates."""

    title = "Study a hypothesis"
    name = "research"
    version = 2

    instruction: str = Field("", max_length=50_000)
    """What the operator asks of the agent, beyond testing the hypothesis."""
    files: list[InputFile] = []
    """Input files and folders. Each is put in the workspace under its own name."""
    literature: bool = True
    """Let the agent search OpenAlex and Crossref, and require one attempt before it computes."""
    skills: list[InputFile] = []
    """Folders of know-how, each with a SKILL.md."""
    capabilities: list[str] = []
    """Registered programs that the agent may run. Each brings its own skill."""
    guided_start: InputFile | None = None
    """A folder with a working program and a start.yaml that gives its command and its limits."""
    images: bool = False
    """Let the agent look at its own plots. Its model must take images."""
    turns: int = Field(100, ge=1, le=5000)
    """The most replies that the agent may give."""
    command_seconds: float = Field(300, gt=0, le=86_400)
    """The time limit of each execution."""
    command_memory_mb: int = Field(2048, ge=128, le=2**20)
    """The memory limit of each execution."""

    async def search(self, lab: Lab, baseline: Bundle) -> Bundle:
        lab.ledger.open_root(lab.question)
        agent = await self._agent(cast(ResearchLab, lab))
        try:
            ending = await agent.run(self.prompt("task", hypothesis=lab.question))
            outcome, why = ENDINGS[ending.reason]
        except OutOfBudget as out:
            outcome, why = "out of budget", str(out)
        lab.report("ending", {"outcome": outcome, "why": why})
        answer = answer_in_words(list(lab.ledger.claims.values()))
        lab.conclude(f"{outcome.capitalize()}{why and f' ({why})'}. {answer}")
        return baseline

    async def _agent(self, lab: ResearchLab) -> Agent:
        guided, skills = self._guided(lab.files), inputs.read_skills(self.skills, lab.files)
        skills += [inputs.Skill(name, lab.capability_skill(name)) for name in lab.capabilities]
        supplied = await Workspace.of(
            lab.store, inputs.starting_files(self.files, guided, lab.files)
        )
        bench = Bench(lab, supplied, inputs.SkillLibrary(skills), self.literature)
        hashes = {f"skill {skill.name}": skill.sha256 for skill in skills}
        hashes |= {f"capability {name}": each.sha256 for name, each in lab.capabilities.items()}
        lab.report("supplies", hashes | ({"guided start": guided.sha256} if guided else {}))
        standing = self._standing_brief(bench, guided)

        told = [summary(lab.ledger)]
        calls = lab.budget.calls or UNLIMITED
        allowed = AgentBudget(
            turns=min(self.turns, calls), tool_calls=lab.budget.tool_calls or UNLIMITED
        )

        def brief() -> str:
            lab.progress(f"Turn {agent.turns} of at most {self.turns}", agent.turns - 1, self.turns)
            read = [self.prompt("skill", name=n, text=t) for n, t in bench.library.read.items()]
            return "\n\n".join([*standing, *read])

        def status(agent: Agent) -> str:
            told.append(claims := summary(lab.ledger))
            news = [self.prompt("ledger", claims=claims)] if claims != told[-2] else []
            return "\n".join([*news, what_is_left(agent, allowed)])

        own = [*BenchTools(bench).all(self.literature), *LedgerTools(bench, lab.ledger).all()]
        own += [REPLACE_TEXT, VIEW_IMAGE] if self.images else [REPLACE_TEXT]
        agent = Agent(
            lab,
            "agent",
            "agent",
            system=brief,
            workspace=supplied,
            tools=[*COMMON_TOOLS, *own],
            # The protocol's own budget limits the rest.
            budget=AgentBudget(turns=self.turns, tool_calls=UNLIMITED, seconds=UNLIMITED),
            limits=self._limits(),
            status=status,
        )
        return agent

    def _standing_brief(self, bench: Bench, guided: inputs.GuidedStart | None) -> list[str]:
        parts = [self.prompt("agent", seconds=f"{self.command_seconds:g}")]
        if self.literature:
            parts.append(self.prompt("literature"))
        if capabilities := bench.lab.capabilities.values():
            listed = [
                f"- {c.name}: {c.description} Aspects: {', '.join(c.aspects)}."
                for c in capabilities
            ]
            parts.append(self.prompt("capabilities", capabilities="\n".join(listed)))
        if skills := bench.library.skills.values():
            listed = [f"- {skill.name}: {skill.description}" for skill in skills]
            parts.append(self.prompt("skills", skills="\n".join(listed)))
        if guided:
            manifest = json.dumps(guided.start.model_dump(exclude_none=True), ensure_ascii=False)
            parts.append(self.prompt("guided_start", manifest=manifest, sha256=guided.sha256))
        if bench.supplied.files:
            parts.append(self.prompt("files", files=first_few(sorted(bench.supplied.files), 50)))
        if self.instruction.strip():
            parts.append(self.prompt("instruction", instruction=self.instruction))
        return parts

    def _guided(self, files: Mapping[str, bytes]) -> inputs.GuidedStart | None:
        return inputs.read_guided_start(self.guided_start, files) if self.guided_start else None

    def _limits(self) -> SandboxLimits:
        return SandboxLimits(
            seconds=self.command_seconds,
            cpu_seconds=4 * self.command_seconds,
            memory_bytes=self.command_memory_mb * 2**20,
        )

    def splits(self) -> tuple[Split, ...]:
        return ()

    def roles(self) -> set[str]:
        return {"agent"}

    def runs_code(self) -> bool:
        return True

    def input_files(self) -> list[str]:
        return [*self.files, *self.skills, *filter(None, [self.guided_start])]

    def audit(self, baseline: Bundle, files: Mapping[str, bytes]) -> None:
        names = [
            *(skill.name for skill in inputs.read_skills(self.skills, files)),
            *self.capabilities,
        ]
        if repeated := sorted({name for name in names if names.count(name) > 1}):
            raise AssayError(
                f"options: two skills or capabilities are named {first_few(repeated)}."
            )
        guided = self._guided(files)
        if guided and (needed := guided.start.capability) and needed not in self.capabilities:
            raise AssayError(
                f"The guided start needs the capability {needed!r} in options.capabilities. "
                f"{suggest(needed, self.capabilities)}"
            )
        supplied, limits = inputs.starting_files(self.files, guided, files), self._limits()
        size = sum(map(len, supplied.values()))
        if size > limits.workspace_bytes // 2 or len(supplied) > limits.files // 2:
            raise AssayError(
                f"options.files: a workspace starts with at most {limits.files // 2:,} files and "
                f"{limits.workspace_bytes // 2**21} MB. Mount larger data with a capability."
            )
        Workspace().with_hashes({path: sha256(data) for path, data in supplied.items()})

    def work(self, train: Sequence[Case], validation: int) -> Work:
        # The brief and the tools, then a conversation that is half grown on average.
        prompt = 14_000 + len(self.instruction.encode()) + 750 * self.turns
        return Work(calls=[TrialSize("agent", self.turns, prompt, 1200)])
