"""Which cases a bundle quotes. A model that is shown a case has not been tested on it."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise

from methods.core.cases import Case, normalise

UNSPACED = r"\u3040-\u30ff\u4e00-\u9fff"
TOKEN = re.compile(rf"[{UNSPACED}]|[^\W{UNSPACED}]+|[+*/^<>=%]")
ESCAPE = re.compile(r"(?:\\u[0-9a-fA-F]{4})+|\\[nrt]")
TELLING_TOKENS, TELLING_CHARACTERS = 4, 12
"""A shorter input may be in any text by chance, and is a quote only right before its answer."""
NEAR_CHARACTERS = 20


def _tokens(text: str) -> list[str]:
    return TOKEN.findall(text.casefold())


def _flat(tokens: Iterable[str]) -> str:
    return f" {' '.join(tokens)} "


class Quotes:
    """Texts to search for many cases, whatever their layout, letter case and punctuation."""

    def __init__(self, files: Iterable[bytes]) -> None:
        texts = [data.decode(errors="replace") for data in files]
        # Examples are often kept as JSON, which spells line ends and accents in its own way.
        unescaped = [ESCAPE.sub(lambda found: json.loads(f'"{found[0]}"'), text) for text in texts]
        tokens = _tokens("\n".join(dict.fromkeys([*texts, *unescaped])))
        self._text, self._words = _flat(tokens), set(tokens)
        self._pairs = set(pairwise(tokens))

    def holds(self, tokens: Sequence[str]) -> bool:
        # The sets rule out nearly every case, without a pass over the text.
        known = (
            bool(tokens) and tokens[0] in self._words and self._pairs.issuperset(pairwise(tokens))
        )
        return known and _flat(tokens) in self._text

    def has(self, text: str, answers: Sequence[str]) -> bool:
        """Whether the whole text is quoted."""
        if not self.holds(tokens := _tokens(text)):
            return False
        if len(tokens) >= TELLING_TOKENS and len(text.strip()) >= TELLING_CHARACTERS:
            return True
        wanted = [_flat(found) for answer in answers if (found := _tokens(answer))]
        return any(
            answer in self._text[place.end() - 1 : place.end() + NEAR_CHARACTERS + len(answer)]
            for place in re.finditer(re.escape(_flat(tokens)), self._text)
            for answer in wanted
        )


def quoted_positions(
    files: Iterable[bytes], cases: Sequence[Case], answers: Callable[[str], Sequence[str]]
) -> list[int]:
    """A case whose input others share, such as "Summarise this", needs its context quoted too."""
    quotes, positions = Quotes(files), []
    holders = Counter(text for texts in {_texts(case) for case in cases} for text in texts)
    for position, case in enumerate(cases):
        texts = _texts(case)
        rarest = min(holders[text] for text in texts)
        own = [text for text in texts if holders[text] == rarest]
        telling = texts[0] if own[0] == texts[0] else max(own, key=len)
        asked = telling == texts[0] or quotes.holds(_tokens(texts[0]))
        if asked and quotes.has(telling, answers(case.expected)):
            positions.append(position)
    return positions


def _texts(case: Case) -> tuple[str, ...]:
    others = filter(None, map(normalise, (case.context, *case.variables.values())))
    return tuple(dict.fromkeys([normalise(case.input), *others]))
