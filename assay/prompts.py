"""The render call: an applied bundle, in the user's own application."""

from collections.abc import Mapping
from os import PathLike

from methods.core.bundle import Bundle
from methods.core.cases import Case
from methods.core.chat import Message
from methods.core.concurrency import without_waiting
from methods.core.conversation import Given, transcript
from methods.core.errors import AssayError
from methods.core.form import Role, Syntax
from methods.core.rendering.folders import open_bundle
from methods.core.rendering.generated.calls import last_messages
from methods.core.rendering.generated.interfaces import Interface, has_code, pipeline_of
from methods.core.rendering.generated.local import Ask, Embed, LocalCode, Models
from methods.core.rendering.prompt import Prompt
from methods.core.strings.bundles import Stated


class PromptWithCode(Prompt):
    """Each render runs the bundle's generated code on this machine, outside any sandbox."""

    def __init__(self, bundle: Bundle, models: Models) -> None:
        super().__init__(bundle)
        self._code, self._ask = LocalCode(bundle, models), models.ask
        self._pipeline = pipeline_of(bundle)
        if len(self._pipeline) > 1 and not self._ask:
            raise AssayError("This bundle calls the target several times: give open_prompt `ask`.")

    def messages(
        self, input: Given, context: str = "", variables: Mapping[str, str] | None = None
    ) -> list[Message]:
        """For a pipeline, the messages of its last call. Raises InterfaceError if code fails."""

        async def call(stage: Interface, values: Mapping[str, str]) -> str:
            return self._code.call(stage, values)

        async def ask(stage: Interface, messages: list[Message]) -> str:
            return self._ask(messages) if self._ask else ""

        turns = () if isinstance(input, str) else input
        case = Case("", transcript(input), "", context, variables or {}, messages=turns)
        return without_waiting(last_messages(self, self._pipeline, case, call, ask))


def open_prompt(
    *files: str | PathLike[str],
    root: str | PathLike[str] | None = None,
    tools: str | None = None,
    template: Syntax | Mapping[str, Syntax] | None = None,
    roles: Mapping[str, Role] | None = None,
    values: Mapping[str, str] | None = None,
    reviewed_code: bool = False,
    ask: Ask | None = None,
    embed: Embed | None = None,
) -> Prompt:
    """Load prompt files, named in the protocol's order, with the side folder of the first.

    >>> prompt = open_prompt("prompts/route.md")
    >>> client.chat.completions.create(model=..., messages=prompt.messages(ticket))

    `tools`, `template`, `roles` and `values` are as under the protocol's `baseline`.

    If the side folder holds generated code, `messages` RUNS THAT CODE, with your application's
    rights and no sandbox. It is refused unless `reviewed_code` is true. `ask` (messages to a
    reply's text) and `embed` (texts to vectors) make any model calls that the code needs.
    """
    bundle = open_bundle(files, root, Stated(template, roles or {}, values or {}, tools=tools))
    if not has_code(bundle):
        return Prompt(bundle)
    if not reviewed_code:
        raise AssayError(
            f"This prompt would run the generated code in {bundle.folder}/interfaces, outside "
            "any sandbox. Read it, then pass reviewed_code=True.",
            "forbidden",
        )
    return PromptWithCode(bundle, Models(ask, embed))
