"""Between a bundle and the files that hold it, also as a person has edited them."""

import re
from collections.abc import Mapping
from contextlib import suppress

from methods.core.address import file_of, is_address, suffix_of
from methods.core.bundle import Bundle, with_typed
from methods.core.errors import AssayError
from methods.core.escaping import with_strays_doubled
from methods.core.form import WITH_LOGIC
from methods.core.strings.codecs import read_constant, read_string, write_string
from methods.core.strings.fields import as_slot_text
from methods.core.strings.tools import read_tools
from methods.core.template import VARIABLE

Files = Mapping[str, bytes]
CHANGES = {
    "syntax": "the string is filled in another way",
    "role": "the message has another role",
    "turns": "the list has another number of messages",
    "steps": "the code trims or dedents the string differently",
    "margin": "the string is indented differently",
    "computed": "an expression in the string is not the same",
    "constants": "a constant that the string takes in is not the same",
}


def files_of(bundle: Bundle) -> list[str]:
    """The files that hold it."""
    return sorted({*map(file_of, bundle.files), *holders_of(bundle)})


def holders_of(bundle: Bundle) -> set[str]:
    """Those of which it is only a part."""
    holders = {file_of(path) for path in bundle.files if is_address(path)}
    holders |= {file_of(at) for form in bundle.forms.values() for at in form.imports.values()}
    return holders | {bundle.tools.file} if bundle.tools else holders


def held(bundle: Bundle, files: Files) -> dict[str, bytes]:
    """Those files, with the bundle's strings in place of any that holds them."""
    addresses = [path for path in bundle.files if is_address(path)]
    holders, tools = holders_of(bundle), bundle.tools
    if tools and tools.file in files and read_tools(tools.file, files[tools.file])[0] != tools:
        raise AssayError(f"{tools.file} differs from the baseline's in more than its descriptions.")
    for path, form in bundle.forms.items():
        for name, at in form.imports.items():
            if file_of(at) in files and read_constant(at, files[file_of(at)]) != form.values[name]:
                raise AssayError(f"Around {path}, {CHANGES['constants']}.")
    whole = {path: data for path, data in files.items() if path not in holders}
    present = (path for path in addresses if file_of(path) in files)
    return whole | {path: _as_held(bundle, path, files[file_of(path)]) for path in present}


def _as_held(bundle: Bundle, path: str, data: bytes) -> bytes:
    """The text at one of the bundle's addresses. Raises if the file uses that text otherwise."""
    form = bundle.form(path)
    string = read_string(path, data, form.syntax)
    # A protocol may state these two.
    stated = {"values": form.values, "role": string.form.role if form.turns else form.role}
    # A run takes from the cases any constant that it did not know for one when it was frozen.
    known = {n: v for n, v in string.form.constants.items() if n in form.constants or n.isupper()}
    constants = {name: value for name, value in known.items() if name not in form.parts}
    computed = {n: string.form.computed.get(n, source) for n, source in form.computed.items()}
    own = {
        "constants": constants,
        "computed": computed,
        "parts": form.parts,
        "imports": form.imports,
    }
    now = string.form.model_copy(update=stated | own)
    if differing := [name for name, value in now if value != getattr(form, name)]:
        raise AssayError(f"Around {path}, {CHANGES[differing[0]]}.")
    return string.text.encode()


def written(before: Bundle, after: Bundle, files: Files, like: Files) -> dict[str, bytes | None]:
    """The new bytes of each file that changes, or None for one that goes.

    `files` are those that hold `before`. Where `like` holds the new text, its spelling is used.
    """
    changed: dict[str, bytes | None] = {}
    for path in before.changed_paths(after):
        if is_address(path):
            file, text = file_of(path), after.files[path].decode()
            data = changed.get(file) or files[file]
            changed[file] = write_string(path, data, text, after.form(path), like.get(file, b""))
        else:
            changed[path] = after.files.get(path)
    for path in filter(is_address, after.files):
        new = changed.get(file_of(path))
        if new and _as_held(after, path, new) != after.files[path]:
            raise AssayError(f"{path} would not read back as the text that was tested.")
    return changed


def with_written(baseline: Bundle, texts: Mapping[str, str]) -> Bundle:
    holders = holders_of(baseline)
    inside = held(baseline, {path: texts[path].encode() for path in holders & texts.keys()})
    own = {p: _as_bundles_mark(baseline, p, text) for p, text in texts.items() if p not in holders}
    return with_typed(baseline, {path: data.decode() for path, data in inside.items()} | own)


def _as_bundles_mark(baseline: Bundle, path: str, text: str) -> str:
    """A person may mark variables as their own file does: `{ticket}` or `${ticket}`."""
    syntax = baseline.form(path).syntax
    if not is_address(path) or syntax in WITH_LOGIC:
        return text
    names = VARIABLE.findall(baseline.text(path))
    if not names or set(names) & set(VARIABLE.findall(text)):
        return text
    if syntax in ("percent", "substitute"):
        return as_slot_text(with_strays_doubled(text, syntax), syntax)
    if syntax == "format" or (syntax == "plain" and suffix_of(path) == ".py"):
        with suppress(AssayError):
            return as_slot_text(text, "format")
    dollar = r"\$?" if syntax in ("plain", "dollar") else ""
    return re.sub(rf"{dollar}\{{({'|'.join(map(re.escape, names))})\}}", r"{{\1}}", text)
