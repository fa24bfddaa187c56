"""The two agents: the meta agent writes a skill, and the base agent follows it."""

import json
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from methods.agent import COMMON_TOOLS, REPLACE_TEXT, Agent, AgentBudget, what_is_left
from methods.core.bundle import Bundle
from methods.core.canonical import Json
from methods.core.cases import Case
from methods.core.framework.harness import Outcome
from methods.core.framework.lab import Lab, work_of
from methods.core.rendering.generated import calls
from methods.core.rendering.generated.calls import InterfaceError
from methods.core.rendering.generated.interfaces import (
    artifact_of,
    signature_problems,
    with_artifact,
)
from methods.core.rendering.generated.sandboxed import MODEL_CALLS_A_CASE, SandboxedPrompt
from methods.core.rendering.manifest import read_manifest, with_manifest
from methods.core.rendering.prompt import whole_input
from methods.core.sandbox import SandboxLimits
from methods.core.steps import Steps
from methods.core.wording import first_few, shorten
from methods.core.workspace import Workspace, is_under
from methods.mce.history import History, Iteration, Transcript
from methods.mce.options import MceOptions

SKILL_FOLDER = "skills/learning-context"
SKILL = f"{SKILL_FOLDER}/SKILL.md"
LEARNED = ("context", "interfaces")
ATTEMPTS = 3
OPENED_CHARACTERS = 2500
MODEL_CALLS_A_COMMAND = 200
COMMAND_SECONDS = 120

Files = Mapping[str, bytes]
Check = Callable[[str, Workspace], Awaitable[list[str]]]


class IterationFailed(Exception):
    pass


@dataclass(frozen=True)
class Agents:
    options: MceOptions
    lab: Lab
    history: History
    briefing: Files
    """What both agents read: the task and the training cases."""

    async def write_skill(self, iteration: Iteration) -> Files:
        best = {p: d for p, d in artifact_of(self.lab.best).items() if is_under(p, LEARNED)}
        files = {**self.history.as_files(), **{f"best/{path}": d for path, d in best.items()}}

        async def check(key: str, workspace: Workspace) -> list[str]:
            skill = workspace.read(self.lab.load, SKILL_FOLDER)
            if not skill.get(SKILL, b"").strip():
                return [f"{SKILL} is missing or empty"]
            return self.lab.problems(with_artifact(self.lab.best, {**best, **skill}))

        agent = await self._agent(
            f"{iteration.key}/meta", "meta", self.options.prompt("meta"), files, [SKILL_FOLDER]
        )
        opened = self._opened(files, "task.md", "data/train.jsonl", "history/summary.json")
        task = f"{opened}Write the skill for iteration {iteration.iteration} to {SKILL}."
        await self._see_through(iteration, "Meta agent", agent, task, check)
        return agent.workspace.read(self.lab.load, SKILL_FOLDER)

    async def learn(
        self,
        iteration: Iteration,
        batch: int,
        skill: Files,
        bundle: Bundle,
        results: Sequence[tuple[Case, Outcome]],
    ) -> Bundle:
        """The bundle as the base agent leaves it, with interfaces that have been seen to work."""
        learned = {p: data for p, data in artifact_of(bundle).items() if is_under(p, LEARNED)}
        files = {**learned, **skill, "data/batch.jsonl": json_lines(map(_result, results))}

        def candidate(workspace: Workspace) -> Bundle:
            edited = with_artifact(bundle, {**skill, **workspace.read(self.lab.load, *LEARNED)})
            pipeline = [each.signature for each in self.options.interfaces]
            same = pipeline == (read_manifest(edited).pipeline or [])
            return edited if same or not pipeline else with_manifest(edited, pipeline=pipeline)

        async def check(key: str, workspace: Workspace) -> list[str]:
            edited = candidate(workspace)
            problems = self.lab.problems(edited) or signature_problems(edited)
            return problems or await try_interfaces(self.lab, key, edited, [c for c, _ in results])

        key = f"{iteration.key}/batch/{batch}/base"
        agent = await self._agent(key, "base", self._base_brief(bool(skill)), files, LEARNED)
        right = sum(outcome.score or 0 for _, outcome in results)
        task = f"The target scored {right:g} of {len(results)} on this batch. Improve the context."
        task = self._opened(files, "task.md", SKILL, "data/batch.jsonl") + task
        await self._see_through(iteration, f"Base agent, batch {batch}", agent, task, check)
        return candidate(agent.workspace)

    def _opened(self, files: Files, *paths: str) -> str:
        """What every agent reads first. A small one would spend all its turns on that."""
        known = {**self.briefing, **files}
        texts = {path: known[path].decode(errors="replace") for path in paths if path in known}
        return "".join(f"{p}:\n{shorten(text, OPENED_CHARACTERS)}\n\n" for p, text in texts.items())

    def _base_brief(self, has_skill: bool) -> str:
        embed = " `embed(texts)`, from the same module, gives a vector for each text."
        follow = f"Follow `{SKILL}`. If you are shown it shortened, first read all of it."
        return self.options.prompt(
            "base",
            skill=follow if has_skill else "Choose your own way.",
            embed=embed if self.options.embeddings else "",
            seconds=str(calls.CALL_SECONDS),
            bytes=f"{calls.MOST_BYTES:,}",
            load_seconds=str(calls.LOAD_SECONDS),
            memory=str(SandboxLimits().memory_bytes // 2**20),
            calls_a_case=str(MODEL_CALLS_A_CASE),
            command_seconds=str(COMMAND_SECONDS),
            calls_a_command=str(MODEL_CALLS_A_COMMAND),
        )

    async def _agent(
        self, key: str, role: str, brief: str, files: Files, writable: Sequence[str]
    ) -> Agent:
        workspace = await Workspace.of(self.lab.store, {**self.briefing, **files})
        return Agent(
            self.lab,
            key,
            role,
            brief,
            Workspace(workspace.files, empty_folders=frozenset(writable) - workspace.folders),
            budget=AgentBudget(turns=self.options.turns, tool_calls=4 * self.options.turns),
            writable=writable,
            limits=SandboxLimits(seconds=COMMAND_SECONDS),
            model_calls=MODEL_CALLS_A_COMMAND,
            tools=[*COMMON_TOOLS, REPLACE_TEXT],
            status=what_is_left,
        )

    async def _see_through(
        self, iteration: Iteration, title: str, agent: Agent, task: str, check: Check
    ) -> None:
        """Run an agent, and hand back what is wrong with its work, up to three attempts in all."""
        shown = Transcript(title=title, key=agent.key)
        iteration.agents.append(shown)
        self.history.report()
        for attempt in range(1, ATTEMPTS + 1):
            ending = await agent.run(task)
            shown.ending, shown.turns, shown.tries = ending.reason, agent.turns, attempt
            problems = await check(f"{agent.key}/check/{attempt}", agent.workspace)
            if not problems:
                return
            listed = first_few([problem.rstrip(".") for problem in problems], 5, "; ")
            task = f"Your work was checked and cannot be used yet: {listed}. Fix it, then finish."
            if ending.reason not in ("finished", "stalled"):
                break  # It has no budget left to fix anything.
        raise IterationFailed(f"{title}: {shorten(listed, 1000)}.")


TRIED_CASES = 3


async def try_interfaces(
    steps: Steps, key: str, bundle: Bundle, cases: Sequence[Case]
) -> list[str]:
    """What went wrong first, if anything did."""
    tried = cases[:TRIED_CASES]
    prompt = await SandboxedPrompt.load(steps, key, bundle, tried)
    for number, case in enumerate(tried):
        try:
            await prompt.last_messages(steps, f"{key}/case/{number}", case)
        except InterfaceError as error:
            return [f"on the input {shorten(case.input, 200)!r}, {error}"]
    return []


def json_lines(records: Iterable[Json]) -> bytes:
    # ASCII, so that no character of a case can be taken for the end of a line.
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def case_record(case: Case) -> dict[str, Json]:
    others = {name: value for name, value in case.variables.items() if value != case.input}
    return {**others, "input": whole_input(case.input, case.context), "expected": case.expected}


def _result(result: tuple[Case, Outcome]) -> Json:
    case, outcome = result
    shown = {**work_of(outcome), "score": outcome.score, "feedback": outcome.feedback}
    return case_record(case) | shown
