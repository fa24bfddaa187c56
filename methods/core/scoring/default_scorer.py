"""Choosing a scorer from the expected answers, for a protocol that names none."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum

import regex

from methods.core.cases import Case, normalise
from methods.core.errors import AssayError
from methods.core.scoring.answers import entries_of, python_as_json
from methods.core.scoring.assertions import read_checks
from methods.core.scoring.documents import parse_answer
from methods.core.scoring.numbers import whole_number
from methods.core.scoring.words import UNSPACED_LETTER
from methods.core.tool_answers import read_calls

SHORT_WORDS, LABEL_WORDS = 4, 10
"""The most words in a short answer, and in a label that several cases share."""
CHARACTERS_A_WORD = 2
"""In scripts without spaces."""
LONG_SHARE = 0.1
"""A few long names among short answers do not make them free text."""
SENTENCE_END = regex.compile(r"[!?。！？]|\p{Ll}{3}\.(?:\s|\Z)")
# With a leading zero it is a code, and 007 is not 7.
QUANTITY = regex.compile(r"[-−]?[$€£]?(?!0\d)[\d,]*\.?\d+(?:[eE][-+]?\d+)?%?")


class Kind(Enum):
    """What an expected answer is, in the words that messages use."""

    SHORT = "short answers or labels"
    NUMBER = "numbers"
    CALL = "tool calls"
    JSON = "JSON objects"
    CHECKS = "checks"
    TEXT = "free text"
    LIST = "lists"
    UNOFFERED_CALL = "tool calls, though the baseline has no `tools`"


SCORER_OF = {
    Kind.SHORT: "exact",
    Kind.NUMBER: "numeric",
    Kind.CALL: "tool_call",
    Kind.JSON: "json",
    Kind.CHECKS: "checks",
}
WITHOUT_ANSWERS = "`checks` for rules, `rubric` for a judge, or `human` for people"
CHOICES = {
    Kind.TEXT: "`f1` for shared words, `contains` for a passage, `exact` for the very same text, "
    f"`math` for a worked solution, {WITHOUT_ANSWERS}",
    Kind.LIST: "`exact` if any one item is right, `json` if the reply is that JSON list, or `list` "
    "if it is all the items with commas between them",
    Kind.UNOFFERED_CALL: "`tool_call` if the reply makes the calls, which for a model needs "
    "`baseline.tools`, or `json` if it writes them as text",
}


@dataclass(frozen=True)
class ChosenScorer:
    name: str
    reason: str


def choose_scorer(cases: Sequence[Case], has_tools: bool) -> ChosenScorer:
    """The scorer that these cases plainly need. Raises AssayError where there is a real choice.

    Its messages name rows and never quote them, since an answer may be held out.
    """
    answered = [case for case in cases if case.expected.strip()]
    if not answered:
        raise AssayError(
            "The cases have no expected answers. Add them, or name a `scorer` that needs none: "
            f"{WITHOUT_ANSWERS}."
        )
    uses = Counter(normalise(case.expected) for case in answered)
    found: dict[Kind, list[Case]] = {}
    for case in answered:
        is_shared = uses[normalise(case.expected)] > 1
        kind = _kind(python_as_json(case.expected.strip()), is_shared, has_tools)
        found.setdefault(kind, []).append(case)
    if Kind.SHORT in found:
        found.pop(Kind.NUMBER, None)
        if len(found.get(Kind.TEXT, ())) <= LONG_SHARE * len(answered):
            found.pop(Kind.TEXT, None)
    kinds = list(found)
    if len(kinds) == 1 and kinds[0] in SCORER_OF:
        return ChosenScorer(SCORER_OF[kinds[0]], f"the expected answers are {kinds[0].value}")
    seen = " and ".join(f"{kind.value} (as in {found[kind][0].origin})" for kind in kinds)
    choices = [CHOICES.get(kind) or f"`{SCORER_OF[kind]}` for {kind.value}" for kind in kinds]
    raise AssayError(
        f"scorer: name one, because the expected answers are {seen}. "
        f"Choose {'; or '.join(choices)}."
    )


def _kind(expected: str, is_shared: bool, has_tools: bool) -> Kind:
    if kind := _structured_kind(expected, has_tools):
        return kind
    if QUANTITY.fullmatch(expected) and whole_number(expected) is not None:
        return Kind.NUMBER
    # SQuAD's form says by itself that any of its texts is right.
    is_short = all(_is_short(text, is_shared) for text in entries_of(expected))
    return Kind.SHORT if is_short else Kind.TEXT


def _structured_kind(expected: str, has_tools: bool) -> Kind | None:
    if not expected.startswith(("[", "{", "- ")):
        return None
    calls = read_calls(expected)
    if calls is not None and has_tools:
        return Kind.CALL
    if calls and all(call.arguments is not None for call in calls):
        return Kind.UNOFFERED_CALL
    if _is_checks(expected):
        return Kind.CHECKS
    try:
        value = parse_answer(expected)
    except ValueError:
        # Such as [a, b], typed without quotes.
        return Kind.LIST if expected.startswith("[") and "," in expected else None
    if '"answer_start"' in expected and entries_of(expected) != [expected]:
        return None
    if isinstance(value, list) and value and not any(isinstance(v, dict) for v in value):
        return Kind.LIST
    return Kind.JSON


def _is_checks(expected: str) -> bool:
    try:
        return bool(read_checks(expected))
    except AssayError:
        return False


def _is_short(text: str, is_shared: bool) -> bool:
    spaced, unspaced = UNSPACED_LETTER.subn(" ", text)
    size = len(regex.findall(r"\S*\w\S*", spaced)) + unspaced / CHARACTERS_A_WORD
    if "\n" in text or (size > 1 and SENTENCE_END.search(text)):
        return False
    return bool(size <= (LABEL_WORDS if is_shared else SHORT_WORDS))
