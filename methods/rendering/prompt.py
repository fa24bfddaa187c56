"""Turning a bundle and an input into messages. Runs and users' applications both do it here."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path

from methods.core.bundle import Bundle, is_plain_path, side_folder
from methods.core.chat import Message, assistant, text_of, user
from methods.core.conversation import Given, transcript
from methods.core.errors import AssayError
from methods.core.template import fill, variable_name, variables
from methods.rendering.examples import ExamplePicker, read_examples
from methods.rendering.manifest import read_manifest
from methods.rendering.turns import last_question, one_system_turn, split_rules, with_question

LEARNED = "learned_context"
"""The one variable that generated code fills, rather than a case."""


def case_variables(text: str) -> set[str]:
    return variables(text) - {LEARNED}


def prompt_variables(bundle: Bundle) -> set[str]:
    """The variables that a bundle's prompt files take from a case."""
    return {name for path in bundle.prompts for name in case_variables(bundle.text(path))}


def whole_input(input: str, context: str) -> str:
    return f"{context}\n\n{input}" if context else input


class Prompt:
    """A bundle, ready to render. Build it once: it indexes the bundle's examples."""

    def __init__(self, bundle: Bundle) -> None:
        texts = [bundle.text(path) for path in bundle.prompts]
        self._system = "\n\n".join(text for text in texts if text and not case_variables(text))
        self._template = "\n\n".join(text for text in texts if case_variables(text))
        self._variables = variables(self._template)
        self.places_learned = any(LEARNED in variables(text) for text in texts)
        setting = read_manifest(bundle).examples
        self._picker = ExamplePicker(read_examples(bundle), setting) if setting else None

    def messages(
        self, input: Given, context: str = "", variables: Mapping[str, str] | None = None
    ) -> list[Message]:
        """The Chat Completions messages for one input, or for the turns of a conversation."""
        return self.render(input, context, variables or {}, "")

    def render(
        self, input: Given, context: str, variables: Mapping[str, str], learned: str
    ) -> list[Message]:
        """The same, given what generated code returned for this input."""
        parts = [fill(self._system, {LEARNED: learned}), "" if self.places_learned else learned]
        shown: list[Message] = []
        for example in self._picker.pick(transcript(input), context) if self._picker else ():
            asked = self._turns(
                example.messages or example.input, example.context, example.variables, ""
            )
            shown += [*split_rules(asked)[1], assistant(example.answer)]
        rules, turns = split_rules(self._turns(input, context, variables, learned))
        return [*one_system_turn([*parts, *rules]), *shown, *turns]

    def render_stage(
        self, text: str, input: str, variables: Mapping[str, str], learned: str
    ) -> list[Message]:
        """One call of a pipeline: an interface's text takes the place of the input."""
        return self.render(text, "", _replacing(input, text, variables), learned)

    def _turns(
        self, input: Given, context: str, given: Mapping[str, str], learned: str
    ) -> list[Message]:
        if isinstance(input, str):
            return [self._question(input, context, given, learned)]
        asked = last_question(input)
        names = {"input", *(variable_name(name) for name in given if given[name] == asked)}
        if not self._template or names & self._variables:
            filled = self._question(asked, context, given, learned)
            return with_question(input, text_of(filled["content"]))
        # A prompt that has no place for the user's words comes before the conversation.
        placed, unplaced = (context, "") if "context" in self._variables else ("", context)
        rule = self._question("", placed, given, learned)
        return [{**rule, "role": "system"}, *with_question(input, whole_input(asked, unplaced))]

    def _question(
        self, input: str, context: str, given: Mapping[str, str], learned: str
    ) -> Message:
        values = {variable_name(name): value for name, value in given.items()}
        if context and "context" not in self._variables:
            # The prompt has no place for the context, so it goes in front of the input.
            whole = whole_input(input, context)
            input, values = whole, _replacing(input, whole, values)
        if not self._template:
            return user(input)
        values = {"context": context, "input": input, **values, LEARNED: learned}
        return user(fill(self._template, values))


def _replacing(input: str, text: str, values: Mapping[str, str]) -> dict[str, str]:
    """A prompt may name the input by its column."""
    return {name: text if value == input else value for name, value in values.items()}


def read_bundle(root: Path, prompts: Sequence[str]) -> Bundle:
    """The bundle that these prompt files under `root` make, with their side folder."""
    folder = root / side_folder(prompts[0])
    extra = [path for path in sorted(folder.rglob("*")) if not path.is_dir()]
    extra = [path for path in extra if "__pycache__" not in path.relative_to(folder).parts]
    files = {}
    for name in [*prompts, *(path.relative_to(root).as_posix() for path in extra)]:
        if not is_plain_path(name) or not (root / name).is_file():
            raise AssayError(f"There is no file {name} in {root}.")
        files[name] = (root / name).read_bytes()
    return Bundle(tuple(prompts), files)


def open_bundle(files: Sequence[str | PathLike[str]], root: str | PathLike[str] | None) -> Bundle:
    """From paths as an application gives them."""
    paths = [Path(root or ".", file).resolve() for file in files]
    top = Path(paths[0].anchor)
    return read_bundle(top, [path.relative_to(top).as_posix() for path in paths])
