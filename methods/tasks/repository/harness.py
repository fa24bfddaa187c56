"""One trial: the agent works on a copy, and the verifier tests its patch on another."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING

from pydantic import Field

from methods.agent import COMMON_TOOLS, Agent, Arguments, Ending, Tool, describe_result
from methods.agent.common import RunPython, python_argv
from methods.core.bundle import Bundle
from methods.core.cases import Case
from methods.core.chat import text_of
from methods.core.steps import Steps
from methods.core.wording import shorten
from methods.core.workspace import Workspace, is_under
from methods.framework.harness import Outcome, Trial, TrialSize
from methods.rendering.prompt import Prompt
from methods.scoring.judges.criteria import REGRESSION, VERIFIER
from methods.scoring.rubric import Rubric
from methods.tasks.repository.bench import Bench, changed_paths, write_patch
from methods.tasks.repository.entries import FrozenTask, Tree

if TYPE_CHECKING:
    from methods.tasks.repository.task import RepositoryTask

BRIEF = (Path(__file__).parent / "prompts/agent.md").read_text("utf-8").strip()
LIKELY_TURNS = 6
SHOWN_OUTPUT = 1500
TOOL_FOLDERS = (".git", ".pytest_cache", ".mypy_cache", ".ruff_cache")
"""What an agent's commands leave behind, which is no part of its patch."""


class RunCommand(Arguments, frozen=True):
    command: str = Field(min_length=1)
    """A shell command. It starts at the top of the repository."""


# Both are repeatable: a command that a crash cut off is run again, so no agent pays for it.
async def run_command(agent: Agent, key: str, given: RunCommand) -> str:
    return describe_result(await agent.execute(key, ["sh", "-c", given.command], repeatable=True))


async def run_python(agent: Agent, key: str, given: RunPython) -> str:
    return describe_result(await agent.execute(key, python_argv(given.argv), repeatable=True))


TOOLS = (
    *(replace(t, run=run_python) if t.name == "run_python" else t for t in COMMON_TOOLS),
    Tool("run_command", "Run a shell command. There is no network.", RunCommand, run_command),
)


@dataclass(frozen=True)
class RepositoryHarness:
    settings: "RepositoryTask"
    rubric: Rubric
    bench: Bench

    async def load(self, steps: Steps, key: str, bundle: Bundle, cases: Sequence[Case]) -> Trial:
        prompt = Prompt(bundle)
        instructions = Tree(files=dict((await Workspace.of(steps.store, bundle.files)).files))
        own = (*bundle.prompts, bundle.folder)
        unpatched = (*own, *TOOL_FOLDERS)

        async def trial(steps: Steps, key: str, case: Case) -> Outcome:
            task = FrozenTask.model_validate(case.private)
            start = await self.bench.lay(steps, task.start)
            copy = instructions.over(_without(start, own))
            agent, ending = await self._work(steps, key, prompt, case, copy)
            # The instructions stay out of the patch, or a judge could tell whose work it is.
            originals = {
                path: sha for path, sha in start.files.items() if is_under(path, unpatched)
            }
            restored = Tree(files=originals, executable=list(start.executable & originals.keys()))
            work = restored.over(_without(agent.workspace, unpatched))
            outcome = await self._test(steps, key, case, task, start, work, ending)
            effort = {"ending": ending.reason, "turns": agent.turns, "said": ending.answer[:4000]}
            return replace(outcome, details={**outcome.details, **effort})

        return trial

    async def _work(
        self, steps: Steps, key: str, prompt: Prompt, case: Case, copy: Workspace
    ) -> tuple[Agent, Ending]:
        *earlier, question = prompt.messages(case.input)
        rules = [text_of(message["content"]) for message in earlier if message["role"] == "system"]
        agent = Agent(
            steps,
            f"{key}/agent",
            "target",
            "\n\n".join([BRIEF, *rules]),
            copy,
            TOOLS,
            self.settings.agent,
            mounts=self.bench.mounts,
            limits=self.bench.limits,
        )
        agent.messages += [message for message in earlier if message["role"] != "system"]
        return agent, await agent.run(text_of(question["content"]))

    async def _test(
        self,
        steps: Steps,
        key: str,
        case: Case,
        task: FrozenTask,
        start: Workspace,
        work: Workspace,
        ending: Ending,
    ) -> Outcome:
        patch, finished = write_patch(start, work, steps.load), ending.reason == "finished"
        replays = any(criterion.check == "regression" for criterion in self.rubric.criteria)
        names = [VERIFIER, *task.checks, *([REGRESSION] if replays else [])]
        failures = dict.fromkeys(names, "the agent changed nothing")
        if not finished:
            failures = dict.fromkeys(names, f"the agent did not finish ({ending.reason})")
        elif patch:
            failures = {n: await self._check(steps, key, n, task, start, work) for n in names}
        facts = {name: float(not why) for name, why in failures.items()}
        # Its variables hold only the hash that tells it from a task with the same words.
        score = await self.rubric.assess(steps, key, replace(case, variables={}), patch, facts)
        told = [f"{name} failed: {why}" for name, why in failures.items() if why]
        return Outcome(
            score=score.value,
            answer=patch,
            extracted=", ".join(changed_paths(start, work)),
            feedback="\n".join([score.feedback, *told]),
            flaw="" if finished else ending.reason,
            details={
                **score.details,
                "facts": facts,
                "failures": {name: why for name, why in failures.items() if why},
                "patch": await steps.store(patch.encode()),
            },
        )

    async def _check(
        self, steps: Steps, key: str, name: str, task: FrozenTask, start: Workspace, work: Workspace
    ) -> str:
        """Why the work fails this check; empty when it passes."""
        key, settings = f"{key}/check/{name}", self.settings
        if name == REGRESSION:
            tests, command = settings.test_files, settings.test_command
            return await self.bench.replay_regression(steps, key, start, work, tests, command)
        result = await self.bench.verify(steps, key, task, work, "" if name == VERIFIER else name)
        return "" if result.succeeded else shorten(describe_result(result), SHOWN_OUTPUT)

    def size(self, bundle: Bundle, cases: Sequence[Case]) -> list[TrialSize]:
        # The tools' schemas, and a few files read along the way, go with every turn.
        fixed = len(BRIEF) + 2500 + 3000 + sum(len(bundle.files[p]) for p in bundle.prompts)
        task = fmean(len(case.input.encode()) for case in cases)
        return [
            TrialSize("target", min(LIKELY_TURNS, self.settings.agent.turns), fixed + task, 600)
        ]


def _without(workspace: Workspace, paths: Sequence[str]) -> Workspace:
    return workspace.with_hashes({p: None for p in workspace.files if is_under(p, paths)})
