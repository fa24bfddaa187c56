"""Labelled examples that a bundle carries, and the choice of those shown for one input."""

from collections.abc import Callable, Sequence

from pydantic import BaseModel

from methods.core.bundle import Bundle
from methods.core.canonical import Json
from methods.core.cases import Case
from methods.core.records import read_as
from methods.core.rendering.manifest import ExampleSetting, with_manifest

EXAMPLES = "examples.jsonl"


class Example(BaseModel, frozen=True, extra="forbid"):
    input: str
    context: str = ""
    variables: dict[str, str] = {}
    messages: list[Json] = []
    """Its turns, if it is a conversation."""
    answer: str


def with_examples(bundle: Bundle, examples: Sequence[Example], setting: ExampleSetting) -> Bundle:
    lines = "".join(example.model_dump_json(exclude_defaults=True) + "\n" for example in examples)
    return with_manifest(bundle.with_text(f"{bundle.folder}/{EXAMPLES}", lines), examples=setting)


def read_examples(bundle: Bundle) -> list[Example]:
    path = f"{bundle.folder}/{EXAMPLES}"
    return read_as(Example, path, bundle.text(path))


class ExamplePicker:
    def __init__(self, examples: Sequence[Example], setting: ExampleSetting) -> None:
        # Imported here, so that rendering a plain prompt does not load NumPy.
        from methods.core.rendering.bm25 import Bm25

        self._examples = examples
        self._k = setting.k
        texts = [f"{example.context} {example.input}" for example in examples]
        self._index = Bm25(texts) if setting.select == "nearest" else None

    def pick(self, input: str, context: str = "") -> Sequence[Example]:
        if self._index is None:
            return self._examples[: self._k]
        # The nearest goes last, next to the question, where it sways a model most.
        nearest = self._index.nearest(f"{context} {input}", self._k)
        return [self._examples[position] for position in reversed(nearest)]


def as_example(case: Case, shown: Callable[[str], str] = str) -> Example:
    return Example(
        input=case.input,
        context=case.context,
        variables=dict(case.variables),
        messages=list(case.messages),
        answer=shown(case.expected),
    )
