"""Finding the number that a reply gives as its answer."""

import unicodedata
from decimal import Decimal
from fractions import Fraction

import regex

from methods.core.scoring import formulas
from methods.core.scoring.decoration import after_lead_in, bare, boxed
from methods.core.scoring.words import SIGN

# Each of these is another way to write something that NUMBER reads.
SPELLINGS = [
    (regex.compile(pattern), plain)
    for pattern, plain in (
        (r"(?<=\d)(?:\{,\}|,\\!|\\,|[\u00a0\u2009\u202f'’])(?=\d{3}(?!\d))", ","),
        (r"\\(?:text|textbf|mathrm|mathbf|mbox)\{([^{}]*)\}", r"\1"),
        (r"\\(?=[$%])|\\left|\\right|\^\{?\\circ\}?", ""),
        (r"\\[,;! ]", " "),
        (r"(?<=\d) ?(?=\\[dt]?frac ?(?:\{\d+\}|\d){2}|[¼-¾⅐-⅞])", " "),
        (r"\\[dt]?frac ?(?|\{(-?[\d.,]+)\}|(\d))(?|\{([\d.,]+)\}|(\d))", r"\1/\2"),
        (r"(?i)(?<!\d )\b(?:minus|negative) (?=\p{Sc}?\d)", "-"),
        (r"⁻?[⁰¹²³⁴-⁹]+", lambda raised: "^" + unicodedata.normalize("NFKC", raised[0])),
        (r"[¼-¾⅐-⅞．]", lambda sign: unicodedata.normalize("NFKC", sign[0])),
        (r"(?<=\p{L})\^(?:\{[-−]?\d\}|[-−]?\d)", ""),  # The power of a unit, as in m^2.
    )
]
DIGITS = r"(?:\d{1,3}(?:,\d{3}(?!\d))+|\d+)(?:\.\d+)?|(?<![\p{L}.])\.\d+"
NUMBER = regex.compile(
    rf"""(?x)(?:(?P<minus>{SIGN})|\+)?(?:\p{{Sc}}\ ?)?
    (?:(?:(?P<whole>\d{{1,3}})\ )?(?<!/)(?P<over>{DIGITS})(?:\ /\ |[/⁄])(?P<under>{DIGITS})(?![/\d])
      |(?:(?P<digits>{DIGITS})\ ?(?:[x×*·]|\\times|\\cdot)\ ?10|(?P<ten>10))
        \^[{{(]?(?P<power>[-−+]?\d{{1,3}}+)(?![\d.]\d|[\d^/])[}})]?
      |(?P<digits>{DIGITS})(?:[eE](?P<power>[-−+]?\d{{1,3}}))?)"""
)
IN_A_NAME = regex.compile(r"(?<=[A-Za-z]|_\{?)(?<!\b(?:USD|EUR|GBP|Rs)|\\[a-z]+)\d")
OPERAND_AFTER = regex.compile(r"(?<=\^[{(]?|√\(?|sqrt[{(]?|\}\{|(?:π|pi|\})/)")
OPERAND_BEFORE = regex.compile(r" ?(?:π|\\pi)|\^|\}\{")
FORMULA_START = regex.compile(r"(?r)[\s$=]|\\[(\[]")
FORMULA_END = regex.compile(r"\s(?!\\pi|π)|\$|\\[)\]]|[.,](?!\d)|\Z")
SETTLED = regex.compile(r"[*%$]*(?: ?\p{L}+){0,2}[*]*(?:\.\s|\n| \(|,? (?:because|since)\b)")
SECOND_THOUGHTS = regex.compile(r"(?i)\b(?:wait|actually|correction|sorry|however|but)\b|=")


def whole_number(text: str) -> Fraction | None:
    """The value of a text that is one number and no more."""
    match = NUMBER.fullmatch(_plain(bare(text)).removesuffix("%").strip())
    return _value(match) if match else None


def final_number(answer: str) -> tuple[str, Fraction] | None:
    """The number in the last box, or else the one stated as the answer, or else the last."""
    box = boxed(answer)
    text = _plain(box or answer)
    found = list(NUMBER.finditer(text))
    if not box and (stated := _stated(text)):
        text, found = stated.string, [stated]
    found = [each for each in found if not IN_A_NAME.match(text, each.start())] or found
    last = found[-1] if found else None
    if box and (formula := box.rpartition("=")[2]) and _is_formula(_plain(formula)):
        return _evaluated(formula)
    if not last:
        return None
    if OPERAND_AFTER.match(text, last.start()) or OPERAND_BEFORE.match(text, last.end()):
        start = FORMULA_START.search(text, 0, last.start())
        end = FORMULA_END.search(text, last.end())
        return _evaluated(text[start.end() if start else 0 : end.start() if end else None])
    return None if (value := _value(last)) is None else (last[0], value)


def _plain(text: str) -> str:
    for spelling, plain in SPELLINGS:
        text = spelling.sub(plain, text)
    return text


def _stated(text: str) -> regex.Match[str] | None:
    rest = (after_lead_in(text) or "").lstrip("*")
    number = NUMBER.match(rest)
    if not number or not SETTLED.match(rest, number.end()):
        return None
    return None if SECOND_THOUGHTS.search(regex.sub(r"\([^()]*\)", "", rest)) else number


def _is_formula(text: str) -> bool:
    """Whether there is more to it than a number and its unit."""
    return bool(regex.search(r"[\d\\^√π!+*]", NUMBER.sub("", text, count=1)))


def _evaluated(formula: str) -> tuple[str, Fraction] | None:
    value = formulas.value_of(formula)
    return None if value is None else (formula.strip(), value)


def _value(match: regex.Match[str]) -> Fraction | None:
    def part(name: str, otherwise: int) -> Fraction:
        return Fraction(Decimal((match[name] or str(otherwise)).replace(",", "").replace("−", "-")))

    if not part("under", 1):
        return None
    size = part("digits", 1) * part("over", 1) / part("under", 1)
    size = part("whole", 0) + size * Fraction(10) ** int(part("power", 0))
    return -size if match["minus"] else size
