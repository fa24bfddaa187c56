"""The settings of the two conversation tasks, and what each refuses before anything is spent."""

import json
import threading
from abc import abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from statistics import fmean
from typing import Self

from pydantic import Field, field_validator

from methods.core.bundle import Bundle
from methods.core.cases import Case
from methods.core.chat import user
from methods.core.errors import AssayError
from methods.core.framework.harness import Harness, TrialSize
from methods.core.framework.optional import (
    CallsApplication,
    HoldsConversations,
    RendersPrompts,
    RunsPython,
)
from methods.core.framework.task import Material, Task, check_scorable
from methods.core.functions import Function
from methods.core.outputs import Outputs
from methods.core.rendering.generated.interfaces import check_code, has_code
from methods.core.rendering.generated.sandboxed import SandboxedPrompt
from methods.core.rendering.prompt import Prompt, prompt_variables
from methods.core.rendering.prompt_files.settings import request_of
from methods.core.rendering.sent_files import SentFiles, texts_of
from methods.core.rendering.snippets import snippet_for
from methods.core.rendering.templates.engine import TemplateError
from methods.core.request_settings import FrozenSettings
from methods.core.roles import OPTIMIZER, TARGET, USER
from methods.core.scoring.assertions import Check
from methods.core.scoring.base import Scorer
from methods.core.scoring.checks import Checks
from methods.core.scoring.function import load_pinned
from methods.core.scoring.schemas import sound_schema
from methods.core.scoring.tool_call import ToolCalls
from methods.core.steps import Steps
from methods.core.template import variable_name, variables
from methods.core.wording import suggest
from methods.tasks.conversation import users
from methods.tasks.conversation.agents import Agent, ApplicationAgent, PromptAgent
from methods.tasks.conversation.cases import COLUMNS, TOOL_RESULTS, USER_TURNS, Scene
from methods.tasks.conversation.harness import (
    AGENT_BYTES,
    USER_BYTES,
    Agents,
    ConversationHarness,
    NewAgent,
)
from methods.tasks.conversation.tools import ToolClass, Tools

LIKELY_CALLS, CALL_BYTES = 2, 400
"""The tool calls of a case whose checks ask for no more, and the size of one with its result."""
_loading = threading.Lock()


class Conversing(Task, HoldsConversations, frozen=True):
    """What both tasks share: the user, and the scoring."""

    max_turns: int = Field(12, ge=1, le=200)
    """The most messages of the user's that the agent answers."""
    user_prompt: str = ""
    """What the `user` model is told, with `{{scenario}}` in it. Left out, it is Assay's own."""
    closing_prompt: str = ""
    """Set when the protocol is frozen."""
    has_user: bool = False
    """Set when the protocol is frozen."""

    scores_replies = False

    @field_validator("user_prompt")
    @classmethod
    def _has_the_scenario(cls, text: str) -> str:
        if text and variables(text) - {"manner"} != {"scenario"}:
            raise ValueError("it must have {{scenario}}, and no other variable but {{manner}}")
        return text

    def fitted_to(self, roles: Collection[str], is_application: bool) -> Task:
        """The user's prompts are written out, so that no later release changes a run's user."""
        fitted = {
            "has_user": USER in roles or OPTIMIZER in roles,
            "user_prompt": self.user_prompt or users.prompt("user"),
            "closing_prompt": users.prompt("closing"),
        }
        return self.model_copy(update=fitted)

    def opening(self, case: Case) -> Case:
        named = {name: value for name, value in case.variables.items() if name not in COLUMNS}
        blank = {name: "{}" for name in case.variables if name in COLUMNS}
        script = {USER_TURNS: json.dumps(["<the user's first message>"])}
        return replace(case, variables=named | blank | script)

    def roles(self) -> set[str]:
        return {TARGET, USER} if self.has_user else {TARGET}

    def why_ignored(self, material: Material, baseline: Bundle) -> str | None:
        return None if material == "generated code" else super().why_ignored(material, baseline)

    @abstractmethod
    def agents(self, scorer: Scorer) -> Agents: ...

    def harness(self, scorer: Scorer) -> Harness:
        prompts = self.user_prompt, self.closing_prompt
        return ConversationHarness(scorer, self.agents(scorer), *prompts, self.max_turns)

    def audit(self, bundle: Bundle, cases: Sequence[Case], scorer: Scorer) -> None:
        if isinstance(scorer, ToolCalls | Outputs):
            raise AssayError(f"The {scorer.name} scorer reads one reply. Use `checks` instead.")
        check_scorable(cases, scorer, has_trajectory=True)
        for case in cases:
            script = Scene.of(case).user_turns
            if case.messages:
                raise AssayError(
                    f"{case.origin} has messages or an image. A conversation starts from a "
                    f"scenario as its `input`, or from `{USER_TURNS}`."
                )
            if len(script) > self.max_turns:
                raise AssayError(f"{case.origin} has more `{USER_TURNS}` than task.max_turns.")
            if not script and not self.has_user:
                raise AssayError(
                    f"models: {case.origin} has no `{USER_TURNS}`, so it needs a model as `{USER}`."
                )


class ConversationTask(Conversing, RendersPrompts, RunsPython, frozen=True):
    """A user talks to an agent, whose tools run. The whole conversation is scored."""

    name: str = "conversation"
    tools: str | None = None
    """The class of the tools: a name in ASSAY_TOOLS or, on the command line, `file.py:Name`."""
    max_rounds: int = Field(10, ge=1, le=200)
    """The most replies that the agent may take over one message. If all call tools, it fails."""
    timeout_seconds: float = Field(60, gt=0, allow_inf_nan=False)
    """For one tool call. After that the trial's score is unknown."""
    columns: list[str] = []
    """For an application: further columns of the cases to send, as `variables`."""
    request: FrozenSettings | None = Field(None, exclude_if=lambda settings: settings is None)
    """Set from the protocol's `request`."""
    location: str = ""
    """Set when the protocol is frozen."""
    source_sha256: str = ""
    """Set when the protocol is frozen."""

    def fitted_to(self, roles: Collection[str], is_application: bool) -> Task:
        if not is_application:
            if self.columns:
                raise AssayError("task.columns is for an application. A prompt names its own.")
            return super().fitted_to(roles, is_application)
        if self.tools:
            raise AssayError("task.tools: an application runs its own tools, so leave this out.")
        shared = self.model_dump(include={"max_turns", "user_prompt", "columns"})
        return ApplicationConversationTask(**shared).fitted_to(roles, is_application)

    def python_name(self) -> str | None:
        return self.tools

    def with_source(self, location: str, sha256: str) -> Self:
        return self.model_copy(update={"location": location, "source_sha256": sha256})

    def variables(self, bundle: Bundle) -> set[str]:
        return prompt_variables(bundle) | {*COLUMNS}

    def render_call(self, bundle: Bundle) -> str:
        return snippet_for(bundle)

    def tool_class(self) -> ToolClass | None:
        if not (name := self.tools):
            return None

        once = cache(partial(load_pinned, name, self.location, self.source_sha256, "tool class"))

        def load() -> Function:
            with _loading:  # Many trials start at once, and the file must run only once.
                return once()

        return ToolClass(name, self.source_sha256, load, self.timeout_seconds)

    def agents(self, scorer: Scorer) -> Agents:
        return PromptAgents(self, scorer, self.tool_class())

    def audit(self, bundle: Bundle, cases: Sequence[Case], scorer: Scorer) -> None:
        super().audit(bundle, cases, scorer)
        check_code(bundle, takes_pipelines=False)
        for name in sorted(prompt_variables(bundle) & {USER_TURNS, TOOL_RESULTS}):
            raise AssayError(f"The prompt's {{{{{name}}}}} would show the agent what is to come.")
        prompt = Prompt(bundle)
        self._check_tools(prompt, cases)
        for case in cases:
            self._check_case(case, {shape.name for shape in prompt.shapes}, scorer)
            try:
                prompt.messages([user("Hello")], case.context, case.variables)
            except TemplateError as error:
                raise AssayError(f"{case.origin}: {error.message}") from None

    def _check_tools(self, prompt: Prompt, cases: Sequence[Case]) -> None:
        kind = self.tool_class()
        if kind and not prompt.shapes:
            raise AssayError(
                "task.tools needs `baseline.tools`, which describes them to the agent."
            )
        if not isinstance(loaded := kind.load() if kind else object, type):
            raise AssayError(f"task.tools: {self.tools} is not a class.")
        canned = {each.name for case in cases for each in Scene.of(case).tool_results}
        for shape in prompt.shapes:
            try:
                sound_schema(shape.schema)
            except ValueError as error:
                raise AssayError(f"The parameters of the tool {shape.name}: {error}.") from None
            if kind and shape.name.startswith("_"):
                raise AssayError(f"{shape.name} is private to {kind.name}, so it cannot be a tool.")
            if kind and cases and not (shape.name in canned or hasattr(loaded, shape.name)):
                raise AssayError(f"{kind.name} has no method for the tool {shape.name}.")
        if prompt.shapes and cases and not (kind or canned):
            raise AssayError(
                "Nothing would answer the agent's tool calls. Name a class as task.tools, or give "
                f"the cases `{TOOL_RESULTS}`."
            )

    def _check_case(self, case: Case, offered: set[str], scorer: Scorer) -> None:
        """A misspelt tool is never called, which would pass each check that forbids it."""
        checks, named = _checks(scorer, case), {c.name for c in Scene.of(case).tool_results}
        for name in sorted(named.union(*(check.tools for check in checks)) - offered):
            hint = suggest(name, offered) if offered else "Define the tools in baseline.tools."
            raise AssayError(f"{case.origin} names {name}, which is not a tool. {hint}")
        if not self.tools and any(check.action == "state" for check in checks):
            raise AssayError(f"{case.origin} checks the state, which needs a class as task.tools.")


class ApplicationConversationTask(Conversing, CallsApplication, frozen=True):
    """What `conversation` becomes when the target is your own application or function."""

    name: str = "application_conversation"
    columns: list[str] = []
    """Further columns of the cases to send, as `variables`."""

    takes_files = True

    def variables(self, bundle: Bundle) -> set[str]:
        return {"input", *map(variable_name, self.columns)} | {*COLUMNS}

    def agents(self, scorer: Scorer) -> Agents:
        return ApplicationAgents()

    def audit(self, bundle: Bundle, cases: Sequence[Case], scorer: Scorer) -> None:
        texts_of(bundle)
        super().audit(bundle, cases, scorer)
        for case in cases:
            if Scene.of(case).tool_results:
                raise AssayError(f"{case.origin}: an application takes no `{TOOL_RESULTS}`.")


def _checks(scorer: Scorer, case: Case) -> list[Check]:
    return scorer.checks_of(case.expected) if isinstance(scorer, Checks) else []


@dataclass(frozen=True)
class PromptAgents(Agents):
    task: ConversationTask
    scorer: Scorer
    kind: ToolClass | None

    async def of(self, steps: Steps, key: str, bundle: Bundle) -> NewAgent:
        prompt, named = Prompt(bundle), prompt_variables(bundle)
        coded = await SandboxedPrompt.load(steps, key, bundle, ()) if has_code(bundle) else None
        settings, rounds = request_of(bundle, self.task.request), self.task.max_rounds

        def new(steps: Steps, key: str, case: Case, scene: Scene) -> Agent:
            tools = Tools(steps, prompt.shapes, scene, self.kind)
            return PromptAgent(steps, key, case, prompt, named, settings, tools, rounds, coded)

        return new

    def size(self, bundle: Bundle, cases: Sequence[Case], turns: float) -> TrialSize:
        def likely_calls(case: Case) -> int:
            orders = (check.calls_in_order or () for check in _checks(self.scorer, case))
            return max([LIKELY_CALLS, *map(len, orders)])

        tools = Prompt(bundle).tools
        calls = fmean(map(likely_calls, cases)) if tools else 0
        whole = turns * (USER_BYTES + AGENT_BYTES) + calls * CALL_BYTES
        read = bundle.size + len(json.dumps(tools)) + fmean(len(c.context) for c in cases)
        settings = request_of(bundle, self.task.request)
        return TrialSize(TARGET, turns + calls, read + whole / 2, AGENT_BYTES, settings=settings)


class ApplicationAgents(Agents):
    async def of(self, steps: Steps, key: str, bundle: Bundle) -> NewAgent:
        files = await SentFiles.load(steps, key, bundle, ())
        return lambda steps, key, case, scene: ApplicationAgent(steps, key, case, files, scene)

    def size(self, bundle: Bundle, cases: Sequence[Case], turns: float) -> TrialSize:
        read = bundle.size + turns * (USER_BYTES + AGENT_BYTES) / 2
        return TrialSize(TARGET, turns, read, AGENT_BYTES)
