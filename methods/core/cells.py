"""Lists and objects in a cell, as Python and NumPy print them and so as pandas saves them."""

import ast
import json
import re
from collections.abc import Iterator

CONSTANTS = {"True": "true", "False": "false", "None": "null", "nan": "null"}
STRING = r"""'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+\""""
SCALAR = rf"{STRING}|-?\d++(?:\.\d*+)?(?:e[-+]?\d++)?|{'|'.join(CONSTANTS)}"
TOKEN = re.compile(
    rf"\s*+(?:(?P<scalar>{SCALAR})|np\.\w++\((?P<wrapped>{SCALAR})\)"
    r"|(?:array\()?(?P<opens>[\[{])|(?P<closes>[\]}])(?:(?:,\s*+dtype=[^()]++)?\))?|(?P<mark>[,:]))"
)


def as_json(cell: str) -> str:
    """`['a', None]` becomes `["a", null]`. Any other text, JSON included, stays as it is."""
    if not cell.lstrip().startswith(("[", "{")) or _is_json(cell):
        return cell
    try:
        rewritten = "".join(_json_tokens(cell.strip()))
    except (ValueError, SyntaxError):
        return cell
    return rewritten if _is_json(rewritten) else cell


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True


def _json_tokens(text: str) -> Iterator[str]:
    """Not `ast.literal_eval` of the whole, which reads NumPy's `['a' 'b']` as `['ab']`."""
    at, after_value = 0, False
    while at < len(text):
        if not (token := TOKEN.match(text, at)):
            raise ValueError("not a Python literal")
        scalar = token["scalar"] or token["wrapped"]
        if after_value and (scalar or token["opens"]):
            yield ", "
        if scalar:
            yield _json_scalar(scalar)
        else:
            yield token["opens"] or token["closes"] or f"{token['mark']} "
        at, after_value = token.end(), bool(scalar or token["closes"])


def _json_scalar(written: str) -> str:
    if written[0] in "'\"":
        return json.dumps(ast.literal_eval(written), ensure_ascii=False)
    return CONSTANTS.get(written, written.removesuffix("."))
