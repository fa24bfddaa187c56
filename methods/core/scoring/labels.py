"""Which of a list of labels a reply chooses, as a reader would take it."""

import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import takewhile

import regex

from methods.core.scoring.decoration import LEAD_IN, bare
from methods.core.scoring.words import SPACED_LETTER, UNSPACED, fold

NEARBY = 60
"""How many characters on each side of a label are read with it."""
MARKS = r"""[\s*_`"'“”‘’()\[\]{}$]*+"""
OPENING = rf"(?:{MARKS}(?:\\text(?:bf)?|option|choice|letter)\b)?{MARKS}"


def _before(pattern: str) -> regex.Pattern[str]:
    return regex.compile(rf"(?i)(?:{pattern}){OPENING}\Z")


def _after(pattern: str) -> regex.Pattern[str]:
    return regex.compile(rf"""(?i)\A[ *_`"'”’)\]}}$]*+(?:{pattern})""")


HEDGE = r"(?: (?:a|an|the|be|at all|really|very|quite|entirely|exactly|considered|about|as))*"
DENIED = _before(
    rf"(?:\b(?:not|never|neither|nor|cannot|hardly|rather than|instead of)|n['’]t){HEDGE}"
    r"|\bnon-|不是|并非|不|非"
)
REFUTED = _after(r"(?:is|are) (?:wrong|incorrect|not (?:right|correct|the))|\? *no\b")
DECLARED = _before(
    rf"{LEAD_IN}|\\boxed|\b(?:label|category|class|classification|verdict)[*_]*(?::| is)"
    r"|\b(?:correct|right|best) (?:option|choice|one) is:?|\bI(?:['’]d| would)? (?:choose|pick)"
)
ENDORSED = _after(r"is (?:the )?(?:right|correct|best|answer)\b")
SET_OFF = regex.compile(r"(?i)\A[*_]*(?:[)\].,:;!。，：\n]| [-–—(]| because| since)")
JOINED = regex.compile(
    rf"(?i)\A(?:{MARKS}(?:[,/&、或和]|or|and|maybe|possibly|perhaps))+{OPENING}\Z"
)
NEW_CLAUSE = _after(r"(?:is|was|would|does|has)\b")
LINE_START = regex.compile(r"""(?i)(?:\A|\n)[ *_`"'(\[#>-]*+(?:option )?\(?\Z""")
LINE_END = _after(r"[.。!]?[*_]*\r?(?:\n|\Z)")

# A letter is also a word, an initial, a unit, and the end of a contraction.
PART_BEFORE = regex.compile(r"(?:\w['’.-]|°)\Z")
PART_AFTER = regex.compile(r"\A(?:['’.-]\p{L}|[+#])")
SENTENCE_START = regex.compile(r"""(?:\A|[.!?:\n])[\s*_"“]*\Z""")
GOES_ON = regex.compile(r"\A (?!(?:is|and|or|because|since|as|seems|fits)\b)[\p{Ll}\d]")
CLOSED = regex.compile(r"\A[*_]*(?:[)\]}.,]|\s*\Z|\n)")


def chosen(answer: str, labels: Sequence[str]) -> list[str]:
    """The labels that it settles on, folded: one, or none or several if it makes no choice."""
    folded = frozenset(map(fold, labels))
    if whole := [text for text in (fold(answer), fold(bare(answer))) if text in folded]:
        return whole[:1]
    found = [each for each in _mentions(answer, folded) if not each.is_denied]
    declared = [n for n, each in enumerate(found) if DECLARED.search(each.before)]
    if declared:
        return _with_alternatives(found[declared[-1] :])
    if len(alone := _labels([m for m in found if m.starts_line and LINE_END.match(m.after)])) == 1:
        return alone
    # A reply that goes through the options line by line has not chosen its first one.
    if [each for each in found if each.starts_line] == found[:1] and found and found[0].leads:
        return _with_alternatives(found)
    endorsed = [each for each in found if ENDORSED.match(each.after) and not each.is_alternative]
    return _labels(endorsed or found)


@dataclass(frozen=True)
class Mention:
    label: str
    written: str
    before: str
    after: str
    is_alternative: bool
    """Whether only "or", a comma or the like parts it from the mention before."""

    @property
    def is_denied(self) -> bool:
        return bool(DENIED.search(self.before) or REFUTED.match(self.after))

    @property
    def starts_line(self) -> bool:
        return bool(LINE_START.search(self.before))

    @property
    def leads(self) -> bool:
        return bool(LINE_START.fullmatch(self.before) and SET_OFF.match(self.after))

    @property
    def is_ordinary_letter(self) -> bool:
        if not regex.fullmatch("[a-z]", self.label):
            return False
        if PART_BEFORE.search(self.before) or PART_AFTER.match(self.after):
            return True
        if self.written.islower():
            marked = DECLARED.search(self.before) or self.before[-1:] == "(" or self.starts_line
            return not (marked and CLOSED.match(self.after))
        is_word = self.label == "i" or (self.label == "a" and SENTENCE_START.search(self.before))
        return bool(is_word and GOES_ON.match(self.after))


@lru_cache(maxsize=16)
def _finder(labels: frozenset[str]) -> regex.Pattern[str]:
    # A named list matches its longest entry, so "not urgent" is not also "urgent".
    start = rf"(?:(?<!{SPACED_LETTER})|(?=[{UNSPACED}])|(?<=\b_{{1,3}}))"
    end = rf"(?:(?!{SPACED_LETTER})|(?<=[{UNSPACED}])|(?=_{{1,3}}\b))"
    return regex.compile(rf"(?fi){start}\L<all>{end}", all=labels)


def _mentions(answer: str, labels: frozenset[str]) -> Iterator[Mention]:
    text, last_end = unicodedata.normalize("NFC", answer), None
    for match in _finder(labels).finditer(text):
        start, end = match.span()
        joined = last_end is not None and bool(JOINED.match(text[last_end:start][:NEARBY]))
        before, after = text[max(0, start - NEARBY) : start], text[end : end + NEARBY]
        mention = Mention(fold(match[0]), match[0], before, after, joined)
        if not mention.is_ordinary_letter:
            last_end = end
            yield mention


def _with_alternatives(mentions: Sequence[Mention]) -> list[str]:
    """The first, and those offered with it. In "B, and A is close", A is not offered."""
    offered = takewhile(lambda m: m.is_alternative and not NEW_CLAUSE.match(m.after), mentions[1:])
    return _labels([mentions[0], *offered])


def _labels(mentions: Sequence[Mention]) -> list[str]:
    return list(dict.fromkeys(each.label for each in mentions))
