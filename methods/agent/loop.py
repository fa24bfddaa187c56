"""The agent loop and its tools. All that it does is a step, so a resumed run replays it."""

import posixpath
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Generic, Literal, TypeVar

from pydantic import BaseModel, Field, ValidationError

from methods.agent.transcript import read_object, returned, said, shown
from methods.core.canonical import Json
from methods.core.chat import Message, Part, Reply, Request, Shape, ToolCall, system, text_of, user
from methods.core.errors import AssayError
from methods.core.images import image_name
from methods.core.roles import is_target
from methods.core.sandbox import WORKSPACE, Command, CommandResult, SandboxLimits
from methods.core.steps import Steps, record_value
from methods.core.wording import count, first_few, shorten, suggest
from methods.core.workspace import Workspace, is_under, is_workspace_path

IDLE_REPLIES = 3
NOT_DONE = "Not done: your work had already ended."
AGAIN = "\nYou have had this error before. The same call will fail again, so do something else."
FEW_TURNS = LIKELY_CALLS_A_TURN = 3
Reason = Literal["finished", "turns", "tool_calls", "time", "stalled", "too_long"]


class Arguments(BaseModel, frozen=True, extra="forbid", use_attribute_docstrings=True):
    """A tool's arguments. The model reads each field's docstring."""

    note: str | None = Field(None, description="Optional: why you are doing this, for the record.")


@dataclass(frozen=True)
class Finish:
    """Returned by a tool to end the loop."""

    answer: str = ""


Given = TypeVar("Given", bound=Arguments)


@dataclass(frozen=True)
class Tool(Generic[Given]):
    name: str
    description: str
    arguments: type[Given]
    run: Callable[[Any, str, Given], Awaitable[str | Finish]]
    """Takes the agent, a key to put its steps under, and the arguments. It is called again when a
    run resumes, so its outside effects are steps. An AssayError goes back to the model."""

    @cached_property
    def shape(self) -> Shape:
        schema = self.arguments.model_json_schema()
        kept = {key: value for key, value in schema.items() if key not in ("title", "description")}
        return Shape(self.name, kept, self.description)

    def parse(self, text: str) -> Given:
        try:
            return self.arguments.model_validate_json(text.strip() or "{}")
        except ValidationError as error:
            problems = [
                f"{shorten('.'.join(map(str, each['loc'])), 80) or 'arguments'}: {each['msg']}"
                for each in error.errors()
            ]
            takes = ", ".join(name for name in self.arguments.model_fields if name != "note")
            listed = first_few(problems, separator="; ")
            raise AssayError(f"{listed}. Call {self.name}({takes}) with a JSON object.") from None


class AgentBudget(BaseModel, frozen=True, extra="forbid", use_attribute_docstrings=True):
    turns: int = Field(30, ge=1)
    """Replies of the model."""
    tool_calls: int = Field(100, ge=1)
    seconds: float = Field(1800, gt=0)
    """The recorded time of its model calls and executions."""


@dataclass(frozen=True)
class Ending:
    reason: Reason
    """`stalled` is three replies in a row with no tool call; `too_long` is a conversation that
    the model cannot take even when shortened."""
    answer: str = ""
    """What it finished with or, failing that, the last thing it said."""


@dataclass
class AgentLoop:
    steps: Steps
    key: str
    role: str
    system: str | Callable[[], str]
    """A function is called before each turn."""
    workspace: Workspace = field(default_factory=Workspace)
    tools: Sequence[Tool[Any]] = ()
    """Of two with one name, the later is used."""
    budget: AgentBudget = field(default_factory=AgentBudget)
    inputs: Workspace = field(default_factory=Workspace)
    writable: Sequence[str] = ("",)
    mounts: Sequence[str] = ()
    limits: SandboxLimits = field(default_factory=SandboxLimits)
    model_calls: int = 0
    """These five are those of each Command that it runs."""
    status: Callable[[Any], str] | None = None
    """What it is told at the start, and after each turn: at the end, where it breaks no cache."""
    stops_at: Callable[[Reply], bool] | None = None
    """Whether a reply ends the work, with none of its calls run."""

    messages: list[Message] = field(default_factory=list, init=False)
    turns: int = field(default=0, init=False)
    tool_calls: int = field(default=0, init=False)
    seconds: float = field(default=0, init=False)
    _images: dict[str, bytes] = field(default_factory=dict, init=False)
    _unseen: list[Part] = field(default_factory=list, init=False)
    _first_status: str = field(default="", init=False)
    _errors: set[tuple[str, str]] = field(default_factory=set, init=False)
    _squeezed: bool = field(default=False, init=False)

    async def run(self, task: str) -> Ending:
        """Work until it ends. A second call goes on with the same conversation and budget."""
        await record_value(
            self.steps, f"{self.key}/task/{len(self.messages)}", None, task, kind="task"
        )
        if self.status and not self.turns:
            self._first_status = f"\n\n{self.status(self)}"
        self.messages.append(user(task))
        idle, last = 0, ""
        while not (spent := self._spent()):
            reply = await self._ask()
            if reply.flaw == "too_long":
                if self._squeezed:
                    return Ending("too_long", last)
                self._squeezed = True
                continue
            # The arguments of a call that was cut off may be half a file.
            calls = () if reply.flaw else reply.tool_calls
            last = last if reply.flaw else reply.text or last
            self.messages.append(said(reply, calls))
            if self.stops_at and self.stops_at(reply):
                return Ending("finished", last)
            if ending := await self._use_all(calls):
                return ending
            idle = 0 if calls else idle + 1
            if idle == IDLE_REPLIES:
                return Ending("stalled", last)
            if idle:
                fault = f"was {reply.flaw.replace('_', ' ')}" if reply.flaw else "called no tool"
                self.messages.append(user(f"Your reply {fault}. Go on by calling a tool."))
            self._end_turn(calls)
        return Ending(spent, last)

    def _end_turn(self, calls: Sequence[ToolCall]) -> None:
        # It could be copied back with a file's text, so it follows one only when time is short.
        read = bool(calls) and calls[-1].name == "read_file"
        if self.status and not (read and self.budget.turns - self.turns > FEW_TURNS):
            # Not a turn of its own: some providers take no user's turn after a tool's.
            last = self.messages[-1]
            last["content"] = f"{text_of(last['content'])}\n\n{self.status(self)}"
        if self._unseen:
            self.messages.append({"role": "user", "content": self._unseen})
            self._unseen = []

    def show(self, image: bytes) -> None:
        """Put an image before the model. A tool's result can hold only text."""
        self._images[name := image_name(image)] = image
        self._unseen.append({"type": "image_url", "image_url": {"url": name}})

    def tool(self, name: str) -> Tool[Any]:
        if name not in (tools := self._by_name()):
            name = shorten(name, 80)
            raise AssayError(f"There is no tool {name!r}. {suggest(name, tools)}")
        return tools[name]

    async def execute(self, key: str, argv: Sequence[str], **changes: Any) -> CommandResult:
        """Run a command in the workspace, as the step `{key}/run`, and keep what it wrote.

        `changes` replace fields of the Command.
        """
        command = Command(
            argv,
            self.workspace,
            self.inputs,
            self.writable,
            self.mounts,
            limits=self.limits,
            model_calls=self.model_calls,
        )
        command = replace(command, **changes)
        seconds = min(command.limits.seconds, max(1, self.budget.seconds - self.seconds))
        command = replace(command, limits=command.limits.model_copy(update={"seconds": seconds}))
        result = await self.steps.execute(f"{key}/run", command)
        self.workspace = result.applied_to(command.workspace)
        self.seconds += result.milliseconds / 1000
        return result

    async def write(self, written: str, data: bytes) -> str:
        """Put a file in the workspace, and give its path as the workspace names it."""
        path = self.check_writable(written)
        if len(data) > self.limits.file_bytes:
            raise AssayError(f"A file may hold at most {self.limits.file_bytes:,} bytes.")
        self.workspace = self.workspace.with_hashes({path: await self.steps.store(data)})
        return path

    def check_writable(self, written: str) -> str:
        if not is_under(path := workspace_path(written), self.writable):
            allowed = ", ".join(self.writable) or "nothing"
            raise AssayError(f"{path} is read-only. You may write: {allowed}.")
        return path

    def _spent(self) -> Reason | None:
        if self.seconds >= self.budget.seconds:
            return "time"
        if self.tool_calls >= self.budget.tool_calls:
            return "tool_calls"
        return "turns" if self.turns >= self.budget.turns else None

    def _by_name(self) -> dict[str, Tool[Any]]:
        return {tool.name: tool for tool in self.tools}

    async def _ask(self) -> Reply:
        self.turns += 1
        brief = (
            self.system if isinstance(self.system, str) else self.system()
        ) + self._first_status
        messages = [*([system(brief)] if brief else []), *shown(self.messages, self._squeezed)]
        tools = [tool.shape for tool in self._by_name().values()]
        # An agent under test is called as an application would call it.
        needs_a_call = not is_target(self.role)
        request = Request(messages, tools=tools, images=self._images, needs_a_call=needs_a_call)
        reply = await self.steps.ask(f"{self.key}/turn/{self.turns}", self.role, request)
        self.seconds += reply.milliseconds / 1000
        return reply

    async def _use_all(self, calls: Sequence[ToolCall]) -> Ending | None:
        ending = None
        for number, call in enumerate(calls):
            if ending or self._spent() in ("time", "tool_calls"):
                # Every call needs an answer, or the conversation could not go on later.
                self.messages.append(returned(call, NOT_DONE))
                continue
            key = f"{self.key}/turn/{self.turns}/tool/{number}"
            self.tool_calls += 1
            arguments = read_object(call.arguments)
            asked = {
                "name": call.name,
                "arguments": call.arguments if arguments is None else arguments,
            }
            await record_value(self.steps, key, asked, None, kind="tool", tool_calls=1)
            used = await record_value(
                self.steps, f"{key}/result", None, await self._use(key, call), kind="tool_result"
            )
            self.messages.append(returned(call, used["output"]))
            ending = Ending("finished", used["answer"]) if "answer" in used else None
        return ending

    async def _use(self, key: str, call: ToolCall) -> Json:
        try:
            tool = self.tool(call.name)
            result = await tool.run(self, key, tool.parse(call.arguments))
        except AssayError as error:
            if error.code == "conflict":  # The run's records are at fault, not the model.
                raise
            is_again = (call.name, error.message) in self._errors and not is_target(self.role)
            self._errors.add((call.name, error.message))
            return {"output": f"Error: {error.message}{AGAIN if is_again else ''}", "error": True}
        if isinstance(result, Finish):
            return {"output": "Finished.", "answer": result.answer}
        return {"output": result}


def what_is_left(agent: AgentLoop, budget: AgentBudget | None = None) -> str:
    """A `status`, so that an agent can wind up its work before it is cut off."""
    budget = budget or agent.budget
    turns, calls = budget.turns - agent.turns, budget.tool_calls - agent.tool_calls
    also = f" and {count(calls, 'tool call')}" if calls < LIKELY_CALLS_A_TURN * turns else ""
    allowance = f"{count(turns, 'turn')}{also}"
    return f"[You have {allowance} left.]" if agent.turns else f"You have {allowance} in all."


def workspace_path(written: str) -> str:
    """The path as a workspace names it; "" is the workspace itself."""
    path = posixpath.normpath(written or ".")
    if path in (".", WORKSPACE):
        return ""
    if not is_workspace_path(path := path.removeprefix(f"{WORKSPACE}/")):
        raise AssayError(
            f"{shorten(written, 200)!r} is not a path inside the workspace. Give a relative one."
        )
    return path
