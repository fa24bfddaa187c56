"""Running a profile on one question. Runs and users' applications both do it here."""

import json
from collections.abc import Awaitable, Callable, Sequence
from os import PathLike

from methods.core.bundle import Bundle
from methods.core.chat import Message, assistant, system, user
from methods.core.concurrency import without_waiting
from methods.core.errors import AssayError
from methods.core.rendering.folders import open_bundle
from methods.core.rendering.prompt import prompt_variables
from methods.core.strings.bundles import Stated
from methods.rewrite.conversations import History, read_history
from methods.rewrite.fallback import Rewritten, as_given, settle, settle_edit
from methods.rewrite.profile import editor_path, read_demonstrations, read_profile

Ask = Callable[[str, list[Message]], Awaitable[str]]
"""Gives a model's reply for one part of the work: `rewrite`, `initial` or `edit`."""
Said = Sequence[Message] | Sequence[str]


def dialogue(history: History) -> str:
    return "\n".join(f"{role.title()}: {text}" for role, text in history)


def turn_message(question: str, history: History, draft: str | None = None) -> Message:
    text = f"Conversation:\n{dialogue(history)}\n\nQuestion: {question}"
    return user(text if draft is None else f"{text}\nDraft: {draft}")


class Rewriter:
    def __init__(self, bundle: Bundle) -> None:
        if (
            len(bundle.prompts) > 2
            or prompt_variables(bundle)
            or any(form.constants or form.values for form in bundle.forms.values())
        ):
            raise AssayError(
                "A profile has one prompt file for the rewriter and at most one more for the "
                "editor. They take no {{variables}}: the conversation is sent as the user message."
            )
        self.settings = read_profile(bundle)
        self._openings = {
            "rewrite": [system(bundle.text(bundle.prompts[0]).strip())],
            "edit": [system(bundle.text(editor_path(bundle)).strip())],
        }
        # Another model is asked as a student is trained: with the instruction alone.
        self._openings["initial"] = list(self._openings["rewrite"])
        if self.settings.prompts_an_editor and editor_path(bundle) not in bundle.files:
            raise AssayError(f"This profile needs the editor's prompt in {editor_path(bundle)}.")
        for shown in read_demonstrations(bundle) if self.settings.shows_demonstrations else ():
            history, answer = read_history("", shown.history), assistant(shown.rewrite)
            self._openings["rewrite"] += [turn_message(shown.question, history), answer]
            if shown.draft is not None:
                asked = turn_message(shown.question, history, shown.draft)
                self._openings["edit"] += [asked, answer]

    @property
    def parts(self) -> tuple[str, ...]:
        """The calls that a later turn takes, in order."""
        match self.settings.profile:
            case "original":
                return ()
            case "self_edit":
                return ("rewrite", "edit")
            case "edit":
                return ("initial", "edit") if self.settings.initial == "model" else ("edit",)
        return ("rewrite",)

    def messages(
        self, part: str, question: str, history: History, draft: str = ""
    ) -> list[Message]:
        asked = turn_message(question, history, draft if part == "edit" else None)
        return [*self._openings[part], asked]

    async def follow_up(self, question: str, history: History, ask: Ask, given: str) -> Rewritten:
        """The query for any turn but the first."""
        rule, rewritten = self.settings.fallback, Rewritten(question)
        if self.parts == ("edit",):
            rewritten = as_given(given, question)
        for part in self.parts:
            reply = await ask(part, self.messages(part, question, history, rewritten.query))
            if part == "edit":
                rewritten = settle_edit(reply, rewritten, rule)
            else:
                rewritten = settle(reply, question, rule)
        return rewritten

    async def arewrite(
        self,
        question: str,
        history: Said,
        complete: Callable[[list[Message]], Awaitable[str | None]],
        initial: str | Callable[[list[Message]], Awaitable[str | None]] | None = None,
    ) -> Rewritten:
        """As `rewrite`, for an asynchronous client."""
        said = read_history("history", history)
        if not any(role == "user" for role, _ in said):
            return Rewritten(question, "first_turn_unchanged")
        if "initial" in self.parts and not callable(initial):
            raise AssayError("This profile needs `initial`: a function that asks the other model.")
        if self.parts == ("edit",) and not isinstance(initial, str):
            raise AssayError("This profile needs `initial`: the rewrite to edit, as text.")

        async def ask(part: str, messages: list[Message]) -> str:
            model = initial if part == "initial" and callable(initial) else complete
            return await model(messages) or ""

        return await self.follow_up(question, said, ask, initial if type(initial) is str else "")

    def rewrite(
        self,
        question: str,
        history: Said,
        complete: Callable[[list[Message]], str | None],
        initial: str | Callable[[list[Message]], str | None] | None = None,
    ) -> Rewritten:
        """The query for a question. `complete` sends chat messages, and gives the reply's text."""
        other = _awaitable(initial) if callable(initial) else initial
        return without_waiting(self.arewrite(question, history, _awaitable(complete), other))


def _awaitable(
    complete: Callable[[list[Message]], str | None],
) -> Callable[[list[Message]], Awaitable[str | None]]:
    async def ask(messages: list[Message]) -> str | None:
        return complete(messages)

    return ask


def open_rewriter(*files: str | PathLike[str], root: str | PathLike[str] | None = None) -> Rewriter:
    """Load a profile by its prompt files, named in the protocol's order."""
    rewriter = Rewriter(open_bundle(files, root, Stated(as_files=True)))
    if rewriter.settings.recorded:
        raise AssayError("This profile comes from a replay, and has no prompts to run.")
    return rewriter


def snippet(prompts: Sequence[str]) -> str:
    """The lines that an application needs."""
    files = ", ".join(json.dumps(path, ensure_ascii=False) for path in prompts)
    return (
        "from methods.rewrite.rewriter import open_rewriter  # installed with assay-lab\n\n"
        "def complete(messages):\n"
        "    reply = client.chat.completions.create(model=MODEL, messages=messages)\n"
        "    return reply.choices[0].message.content\n\n"
        f"rewriter = open_rewriter({files})\n"
        "query = rewriter.rewrite(question, earlier_messages, complete).query"
    )
