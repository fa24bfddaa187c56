"""An application's named outputs and steps, as a trial keeps them and an optimiser reads them."""

from collections.abc import Mapping
from dataclasses import replace

from methods.core.canonical import Json
from methods.core.chat import Reply
from methods.core.framework.harness import Outcome
from methods.core.wording import shorten

KEPT_CHARACTERS = 2000
"""Of each text. The recorded reply holds it whole."""
TOLD_CHARACTERS = 2500
"""Of all the steps together, so that they crowd out no feedback."""


def details_of(reply: Reply) -> dict[str, Json]:
    def kept(texts: Mapping[str, str]) -> dict[str, str]:
        return {name: shorten(text, KEPT_CHARACTERS) for name, text in texts.items()}

    parts = {"outputs": kept(reply.outputs), "trace": list(map(kept, reply.steps))}
    return {name: part for name, part in parts.items() if part}


def with_trace(outcome: Outcome) -> Outcome:
    """In its feedback, which every optimiser reads."""
    outputs, steps = outcome.details.get("outputs", {}), outcome.details.get("trace", ())
    room = max(100, TOLD_CHARACTERS // (1 + sum(map(len, steps))))
    lines = [f"Its output {name}: {shorten(text, 600)}" for name, text in outputs.items()]
    lines += [
        f"Its step {n}: " + "; ".join(f"{key}: {shorten(text, room)}" for key, text in step.items())
        for n, step in enumerate(steps, 1)
    ]
    return replace(outcome, feedback="\n".join([outcome.feedback, *lines]))
