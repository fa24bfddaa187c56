"""The render call: an applied bundle, in the user's own application."""

import warnings
from collections.abc import Mapping
from os import PathLike
from pathlib import Path

from methods.core.bundle import Bundle
from methods.core.chat import Message
from methods.core.errors import AssayError
from methods.rendering.generated.interfaces import GET_CONTEXT, has_code, pipeline_of
from methods.rendering.generated.local import Ask, Embed, LocalCode, Models
from methods.rendering.prompt import Prompt, read_bundle, whole_input


class PromptWithCode(Prompt):
    """Each render runs the bundle's generated code on this machine, outside any sandbox."""

    def __init__(self, bundle: Bundle, models: Models) -> None:
        super().__init__(bundle)
        self._code, self._ask = LocalCode(bundle, models), models.ask
        self._pipeline = pipeline_of(bundle)
        if len(self._pipeline) > 1 and not self._ask:
            raise AssayError("This bundle calls the target several times: give open_prompt `ask`.")

    def messages(
        self, input: str, context: str = "", variables: Mapping[str, str] | None = None
    ) -> list[Message]:
        """For a pipeline, the messages of its last call. Raises InterfaceError if code fails."""
        values = {"input": whole_input(input, context)}
        learned = self._code.call(GET_CONTEXT, values)
        messages = self.render(input, context, variables or {}, learned)
        for stage in self._pipeline:
            text = self._code.call(stage, values)
            messages = self.render_stage(text, input, variables or {}, learned)
            if self._ask and stage is not self._pipeline[-1]:
                values[stage.name] = self._ask(messages)
        return messages


def open_prompt(
    *files: str | PathLike[str],
    root: str | PathLike[str] | None = None,
    reviewed_code: bool = False,
    ask: Ask | None = None,
    embed: Embed | None = None,
) -> Prompt:
    """Load prompt files, named in the protocol's order, with the side folder of the first.

    >>> prompt = open_prompt("prompts/route.md")
    >>> client.chat.completions.create(model=..., messages=prompt.messages(ticket))

    If the side folder holds generated code, `messages` RUNS THAT CODE, with your application's
    rights and no sandbox. This warns of it unless `reviewed_code` is true. `ask` (messages to a
    reply's text) and `embed` (texts to vectors) make any model calls that the code needs.
    """
    paths = [Path(root or ".", file).resolve() for file in files]
    top = Path(paths[0].anchor)
    bundle = read_bundle(top, [path.relative_to(top).as_posix() for path in paths])
    if not has_code(bundle):
        return Prompt(bundle)
    if not reviewed_code:
        warnings.warn(
            f"This prompt runs the generated code in {top / bundle.folder / 'interfaces'}, outside "
            "any sandbox. Read it, then pass reviewed_code=True.",
            stacklevel=2,
        )
    return PromptWithCode(bundle, Models(ask, embed))
