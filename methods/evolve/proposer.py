"""The proposer: an agent with a copy of the instructions and the training evidence."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean

from methods.agent import (
    COMMON_TOOLS,
    REPLACE_TEXT,
    Agent,
    AgentBudget,
    Arguments,
    Finish,
    Tool,
    what_is_left,
)
from methods.agent.tools import ReplaceText, replace_text
from methods.core.bundle import Bundle, with_typed
from methods.core.canonical import Json
from methods.core.cases import Case
from methods.core.diff import unified
from methods.core.errors import AssayError
from methods.core.framework.harness import Outcome
from methods.core.framework.lab import work_of
from methods.core.rendering.skill_files import with_pages
from methods.core.steps import Steps
from methods.core.wording import as_rule, shorten, suggest
from methods.core.workspace import Workspace
from methods.evolve.attempts import Attempt, Proposal, citing

FOLDER = "instructions"
FAILURES_IN_BRIEF, PASSES_IN_BRIEF = 5, 2
SHOWN_FILE_BYTES = 4000
"""A file this short is shown at once, which saves the turn of reading it."""
WRITES_CALLS = " (if it writes its tool calls as text, register it with --no-tools)"
# It edits text, so it runs no code, and `evolve` on prompts needs no sandbox.
TOOLS = [tool for tool in COMMON_TOOLS if tool.name != "run_python"]


class AddRule(Arguments, frozen=True):
    path: str
    when: str
    """The kind of input that the failed cases are, in a few plain words."""
    then: str
    """Exactly what to answer or do for that kind."""


async def add_rule(agent: Agent, key: str, given: AddRule) -> str | Finish:
    """With `replace_text` alone, a small model only rewords what is there."""
    edit = ReplaceText(path=given.path, old="", new=as_rule(given.when, given.then))
    return await replace_text(agent, key, edit)


@dataclass(frozen=True)
class Evidence:
    """How one bundle did on training cases."""

    cases: Sequence[Case]
    outcomes: Sequence[Outcome]
    right_answers: Mapping[str, str] = field(default_factory=dict)
    """Of the cases that were missed, by id."""
    weaknesses: Mapping[str, str] = field(default_factory=dict)
    """What was measured of each, by its name."""

    def failures(self) -> list[Json]:
        """The worst first."""
        return [each for each in self.shown() if each["score"] != 1]

    def passes(self) -> list[Json]:
        return [each for each in self.shown() if each["score"] == 1]

    def shown(self, characters: int = 4000) -> list[Json]:
        tried = sorted(zip(self.cases, self.outcomes, strict=True), key=lambda p: p[1].score or 0)
        rights = self.right_answers
        return [
            {
                "input": shorten(f"{case.context}\n\n{case.input}".strip(), characters),
                **{
                    n: shorten(text, characters) for n, text in work_of(outcome, characters).items()
                },
                "score": outcome.score,
                "feedback": shorten(outcome.feedback, characters),
            }
            | (
                {"right answer": shorten(right, characters)}
                if (right := rights.get(case.id))
                else {}
            )
            for case, outcome in tried
        ]

    def summary(self) -> Json:
        checks: dict[str, list[float]] = defaultdict(list)
        for outcome in self.outcomes:
            for name, value in outcome.details.get("checks", {}).items():
                checks[name] += [] if value is None else [value]
        return {
            "cases": len(self.cases),
            "mean_score": round(fmean(outcome.score or 0 for outcome in self.outcomes), 3),
            "criteria": {name: round(fmean(seen), 3) for name, seen in checks.items() if seen},
        }


def as_text(value: Json) -> str:
    return json.dumps(value, indent=1, ensure_ascii=False).encode(errors="replace").decode()


async def propose(
    steps: Steps,
    key: str,
    brief: str,
    parent: Bundle,
    evidence: Evidence,
    earlier: Sequence[Attempt],
    turns: int,
    skills: Sequence[str] = (),
) -> tuple[Proposal, Bundle] | str:
    """The proposal and the edited bundle, or why there is none. It may add files under `skills`."""
    failures, history = evidence.failures(), [attempt.for_models() for attempt in earlier]
    files = {f"{FOLDER}/{path}": parent.files[path] for path in parent.prompts}
    files["evidence/failures.json"] = as_text(failures).encode()
    files["evidence/attempts.json"] = as_text(history).encode()
    files["evidence/passes.json"] = as_text(evidence.passes()).encode()
    made: list[Proposal] = []

    def edited(agent: Agent) -> Bundle:
        now = {p: steps.load(agent.workspace.files[f"{FOLDER}/{p}"]) for p in parent.prompts}
        changed = {
            p: data.decode("utf-8-sig") for p, data in now.items() if data != parent.files[p]
        }
        written = agent.workspace.read(steps.load, FOLDER)
        added = {
            p.removeprefix(f"{FOLDER}/"): data for p, data in written.items() if p not in files
        }
        return with_pages(with_typed(parent, changed), added)

    async def submit(agent: Agent, key: str, given: Proposal) -> Finish:
        if given.weakness not in evidence.weaknesses:
            advice = suggest(str(given.weakness), evidence.weaknesses)
            raise AssayError(f"No weakness {given.weakness!r} was measured. {advice}")
        # A small model may propose, be sent to make its edit, and never propose again.
        made.append(given)
        if edited(agent).sha256 == parent.sha256:
            raise AssayError(f"Nothing has changed yet. Edit a file under {FOLDER}/ first.")
        return Finish(given.hypothesis)

    agent = Agent(
        steps,
        key,
        "optimizer",
        brief,
        await Workspace.of(steps.store, files),
        [
            *TOOLS,
            REPLACE_TEXT,
            Tool("add_rule", "Add a rule at the end of a file.", AddRule, add_rule),
            Tool(
                "propose",
                "Submit the edit that you have made.",
                citing(evidence.weaknesses),
                submit,
            ),
        ],
        AgentBudget(turns=turns),
        writable=[f"{FOLDER}/{path}" for path in (*parent.changeable, *skills)],
        status=what_is_left,
    )
    short = [path for path in parent.prompts if len(parent.files[path]) <= SHOWN_FILE_BYTES]
    opening = {
        "files": list(files),
        "training": evidence.summary(),
        "weaknesses": evidence.weaknesses,
        "worst_failures": failures[:FAILURES_IN_BRIEF],
        "earlier_attempts": history,
        "some_passes": evidence.passes()[:PASSES_IN_BRIEF],
        "instructions": {f"{FOLDER}/{path}": parent.text(path) for path in short},
    }
    if parent.locked:
        opening["read_only"] = [f"{FOLDER}/{path}" for path in parent.locked]
    ending = await agent.run(as_text(opening))
    if made and edited(agent).sha256 != parent.sha256:
        return made[-1], edited(agent)
    said = f", saying: {shorten(ending.answer, 400)}" if ending.answer else ""
    hint = WRITES_CALLS if ending.reason == "stalled" else ""
    return f"the proposer ended ({ending.reason}) with no proposal{hint}{said}"


def diff(parent: Bundle, edited: Bundle) -> str:
    lines = (
        line
        for path in parent.changed_paths(edited)
        for line in unified(
            parent.text(path).splitlines(), edited.text(path).splitlines(), path, path
        )
    )
    return shorten("\n".join(lines), 6000)
