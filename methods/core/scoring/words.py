"""Words, in scripts with and without spaces."""

import unicodedata

import regex

UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
SPACED_LETTER = rf"[^\W{UNSPACED}]"
MINUS = "-−–‐‑‒﹣－"
SIGN = rf"(?:(?<!{SPACED_LETTER}|[)%°{MINUS}])[{MINUS}]|(?<!\S)—)"
"""A dash is a sign only where it cannot be a hyphen, so that "2020-2021" ends in 2021."""

WORD = regex.compile(
    rf"(?=\w)[{UNSPACED}]\p{{M}}*"
    rf"|(?:{SIGN})?(?:(?<![\w.])\.)?\d+(?:,\d{{3}}(?!\d)|[./:]\d+)*{SPACED_LETTER}*"
    rf"|{SPACED_LETTER}+"
)
UNSPACED_LETTER = regex.compile(rf"(?=\p{{L}})[{UNSPACED}]")
PLAIN_NUMBER = str.maketrans(dict.fromkeys(MINUS + "—", "-") | {",": ""})


def composed(text: str) -> str:
    """With each accent encoded in one way."""
    return unicodedata.normalize("NFC", text)


def fold(text: str) -> str:
    """Letter case and the way an accent is encoded make no other answer."""
    return composed(text.casefold())


def words(text: str) -> list[str]:
    """A number is one word, with its sign. Scripts without spaces count by the character."""
    return [word.translate(PLAIN_NUMBER) for word in WORD.findall(text)]


def word_count(text: str) -> int:
    """What stands between spaces is a word, and so is each character of a script without them."""

    def count(token: str) -> int:
        spaced, characters = UNSPACED_LETTER.subn(" ", token)
        return max(1, int(characters) + sum(any(map(str.isalnum, each)) for each in spaced.split()))

    return sum(map(count, text.split()))
