"""Asking for a rewrite of one prompt file, and reading the reply."""

import re
from collections.abc import Mapping, Sequence

from gepa.strategies.instruction_proposal import InstructionProposalSignature

from methods.core.bundle import Bundle, with_typed
from methods.core.cases import Case
from methods.core.chat import Reply, Request, system, user
from methods.core.template import variables
from methods.core.wording import one_line, shorten
from methods.framework.harness import Outcome
from methods.framework.lab import Lab
from methods.gepa.fences import unfenced
from methods.gepa.method import Gepa
from methods.rendering.checks import prompt_text
from methods.rendering.prompt import whole_input

SHOWN_CHARACTERS = 4000
OPENING_FENCE = re.compile(r"(`{3,})(?:[^\s`]*\r?\n)?")

Example = Mapping[str, str]
"""One training trial, under the headings that the optimizer reads."""


class Refusal(Exception):
    """Why a rewrite is not evaluated: a kind to count by, and a clause for people."""

    def __init__(self, kind: str, reason: str) -> None:
        super().__init__(reason)
        self.kind, self.reason = kind, reason


def example(case: Case, outcome: Outcome, right: str = "") -> Example:
    columns = {name: value for name, value in sorted(case.variables.items()) if value != case.input}
    shown = {
        "Input": whole_input(case.input, case.context),
        **{f"{{{{{name}}}}}": value for name, value in columns.items()},
        "Answer": outcome.answer,
        "Feedback": outcome.feedback,
        **({"Right answer": right} if right else {}),
    }
    return {heading: shorten(text, SHOWN_CHARACTERS) for heading, text in shown.items()}


def request(
    lab: Lab,
    parent: Bundle,
    path: str,
    examples: Sequence[Example],
    last_refusal: str,
    method: type[Gepa] = Gepa,
) -> Request:
    """The package's own reflection prompt, after a brief on what the candidate checks require."""
    text, elsewhere = parent.text(path), prompt_text(parent.with_text(path, ""))
    brief = [method.prompt("brief", path=path, question=lab.question)]
    if protected := [f"- {rule}" for rule in lab.protected if one_line(rule) not in elsewhere]:
        brief.append(method.prompt("protected", rules="\n".join(protected)))
    if names := [f"{{{{{name}}}}}" for name in sorted(variables(text))]:
        brief.append(method.prompt("variables", names=", ".join(names)))
    brief += [
        method.prompt("other_file", path=other, text=shorten(parent.text(other), SHOWN_CHARACTERS))
        for other in parent.prompts
        if other != path
    ]
    if last_refusal:
        brief.append(method.prompt("refused", reason=last_refusal))
    task = InstructionProposalSignature.prompt_renderer(
        {"current_instruction_doc": text, "dataset_with_feedback": examples}
    )
    if method.version > 1:
        # Last, where a small model heeds it. Otherwise it writes until the output cap.
        task = f"{task} {method.prompt('closing')}"
    # A scorer's feedback may hold half a surrogate pair, which no request can carry.
    return Request([system("\n\n".join(brief)), user(str(task).encode(errors="replace").decode())])


def rewritten(parent: Bundle, path: str, reply: Reply, version: int = 2) -> Bundle:
    """The parent with the reply's text in that file. Raises Refusal when there is none to use."""
    if reply.flaw:
        raise Refusal(reply.flaw, f"the reply was {reply.flaw.replace('_', ' ')}")
    before = parent.text(path)
    text = _first_to_last_fence(reply.text) if version == 1 else unfenced(reply.text, path, before)
    if text is None:
        # The package's own reader takes such a block for a whole one.
        raise Refusal("cut_off", "the reply's block was never closed")
    if not (text := text.strip()):
        raise Refusal("empty", "the reply's block was empty")
    if text.replace("\r\n", "\n") == before.strip().replace("\r\n", "\n"):
        raise Refusal("repeat", "it changes nothing")
    return with_typed(parent, {path: text + "\n" * before.endswith("\n")})


def _first_to_last_fence(text: str) -> str | None:
    """How runs frozen under version 1 read a reply. They must replay their own steps."""
    if not (opening := OPENING_FENCE.search(text)):
        return text
    inside, closing, _ = text[opening.end() :].rpartition(opening[1])
    return inside if closing else None
