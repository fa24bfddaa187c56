"""A workbook's numbers that are codes, whose value is not what a person sees in the cell.

An amount is left to be read as its value, since its separators depend on who opens the file.
"""

import re
from decimal import Decimal

DIGITS_KEPT = 15
"""A spreadsheet turns any further digits that are typed into zeros."""
DIGITS_OF_A_ROUND_NUMBER = 6
"""As many as a spreadsheet shows of a long number, as in 6.02214E+23."""
PART = re.compile(r'"[^"]*"|\\.|[_*].|\[[^\]]*\]|.', re.DOTALL)
CONDITION = re.compile(r"\[(<=?|>=?|=)(\d{1,15})\]")
PLACES = ("0", "#", "?")
NOT_OF_A_CODE = re.compile(r"[a-z%,/@]", re.IGNORECASE)
"""Unquoted, these make a date, a fraction or an amount."""
Section = list[str]


def _sections(number_format: str) -> list[Section]:
    sections: list[Section] = [[]]
    for part in PART.findall(number_format):
        if part == ";":
            sections.append([])
        else:
            sections[-1].append(part)
    return sections


def _literal(part: str) -> str:
    """Colours, conditions and padding show as nothing."""
    return "" if part[0] in "[_*" else part[1:-1] if part[0] == '"' else part[-1]


def _is_code(section: Section) -> bool:
    """It pads with zeros or parts the digits, as 00000 and ###-#### do."""
    if any(map(NOT_OF_A_CODE.fullmatch, section)):
        return False
    whole = section[: section.index(".")] if "." in section else section
    shape = "".join(part if part in PLACES else _literal(part) and "-" for part in whole)
    return bool(re.search(r"0[0#?]|[0#?]-+[0#?]", shape))


def is_for_codes(number_format: str) -> bool:
    return any(map(_is_code, _sections(number_format)))


def _applies(section: Section, number: Decimal) -> bool:
    if not (found := next(filter(None, map(CONDITION.fullmatch, section)), None)):
        return True
    return "<=>"[int(number.compare(int(found[2]))) + 1] in found[1]


def as_code(number: Decimal, number_format: str) -> str | None:
    """None unless the format is for codes, and shows all of this number."""
    section = next((s for s in _sections(number_format) if _applies(s, number)), [])
    if number < 0 or not _is_code(section):
        return None
    point = section.index(".") if "." in section else len(section)
    digits, _, decimals = f"{number:f}".partition(".")
    decimals = decimals.rstrip("0")
    if len(decimals) > sum(part in PLACES for part in section[point:]):
        return None
    before, left = _filled(section[:point][::-1], digits.lstrip("0")[::-1])
    # Digits that the format has no place for go before its first.
    first = next(n for n, part in enumerate(section) if part in PLACES)
    before.reverse()
    before.insert(first, left[::-1])
    return "".join(before + _filled(section[point:], decimals)[0]).strip()


def _filled(parts: Section, digits: str) -> tuple[list[str], str]:
    """What each part shows, and the digits that are left over."""
    shown = []
    for part in parts:
        if part in PLACES:
            shown.append(digits[:1] or ("0" if part == "0" else ""))
            digits = digits[1:]
        else:
            shown.append(_literal(part))
    return shown, digits


def is_long(number: Decimal) -> bool:
    return number.adjusted() >= DIGITS_KEPT


def has_every_digit(written: str) -> bool:
    """Whether it is a long number that neither a spreadsheet nor a float has rounded."""
    digits = written.removeprefix("-")
    if not (digits.isdigit() and len(digits) > DIGITS_KEPT) or digits.endswith("0"):
        return False
    return int(digits) < 2**53 or int(digits) != float(digits)


def as_quantity(number: Decimal, number_format: str) -> str | None:
    """A long number whose last digits were never meant to count. None for any other."""
    rounded = Decimal(f"{number:.{DIGITS_KEPT}g}").normalize()
    is_scientific = bool(re.search(r"[0#.]E[+-]", number_format, re.IGNORECASE))
    if not is_scientific and len(rounded.as_tuple().digits) > DIGITS_OF_A_ROUND_NUMBER:
        return None
    if is_scientific or number_format.lower() in ("general", "@"):
        return f"{rounded:E}"
    return as_code(rounded, number_format) or f"{rounded:f}"
