"""Really calling an agent's interfaces, on training cases, before anything is scored."""

from collections.abc import Sequence

from methods.core.bundle import Bundle
from methods.core.cases import Case
from methods.core.steps import Steps
from methods.core.wording import shorten
from methods.rendering.generated.calls import InterfaceError
from methods.rendering.generated.sandboxed import SandboxedPrompt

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
