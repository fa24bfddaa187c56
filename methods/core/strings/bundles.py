"""From a protocol's entries to a bundle."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from methods.core.address import file_of, is_address, split_address, suffix_of
from methods.core.bundle import BODY, Bundle, front_matter_address, is_plain_path, side_folder
from methods.core.errors import AssayError
from methods.core.form import PLAIN, Form, ModelName, Role, Syntax
from methods.core.strings.code import Code
from methods.core.strings.codecs import SYNTAXES, messages_at, parse, read_constant, read_string
from methods.core.strings.files import Files
from methods.core.strings.tools import read_tools
from methods.core.strings.variables import CONSTANT
from methods.core.template import variable_name


@dataclass(frozen=True)
class Stated:
    """What the files cannot tell about their prompts. Each key is an entry."""

    template: Syntax | Mapping[str, Syntax] | None = None
    roles: Mapping[str, Role] = field(default_factory=dict)
    values: Mapping[str, str] = field(default_factory=dict)
    as_files: bool = False
    """Take each whole file as it is, since something other than Assay reads it."""
    tools: str | None = None
    """The file of function definitions."""
    model: str | None = None
    """The address of the model's name."""

    def syntax(self, entry: str) -> Syntax | None:
        return self.template.get(entry) if isinstance(self.template, Mapping) else self.template

    def with_keys(self, renamed: Callable[[str], str]) -> "Stated":
        template = self.template
        if isinstance(template, Mapping):
            template = {renamed(key): syntax for key, syntax in template.items()}
        roles = {renamed(key): role for key, role in self.roles.items()}
        return replace(
            self, template=template, roles=roles, tools=self.tools and renamed(self.tools)
        )


UNSTATED = Stated()


def bundle_of(
    entries: Sequence[str],
    read: Callable[[list[str]], Files],
    stated: Stated,
    missing: Callable[[str], str],
) -> Bundle:
    """`read` gives the files at or under some paths. It may give an address its text outright."""
    others = [file_of(each) for each in (stated.tools, stated.model) if each]
    found = read(list(dict.fromkeys([*map(file_of, entries), *others])))
    if absent := [file for file in others if file not in found]:
        raise AssayError(missing(absent[0]))
    files: dict[str, bytes] = {}
    forms: dict[str, Form] = {}
    guessed: list[str] = []
    for entry in entries:
        if entry not in found and file_of(entry) not in found:
            raise AssayError(missing(file_of(entry)))
        syntax = stated.syntax(entry)
        for path in _paths(entry, found, stated.as_files or syntax == "plain"):
            if path in files:
                raise AssayError(f"{path} is named twice.")
            fixed, imports = dict(stated.values), {}
            if path in found:
                usual = None if stated.as_files else SYNTAXES.get(suffix_of(path))
                files[path], form = found[path], Form(syntax=syntax or usual or "plain")
                is_guess = not (syntax or usual or stated.as_files)
            else:
                string = read_string(path, found[file_of(path)], syntax)
                files[path], form = string.text.encode(), string.form
                # A string that holds a case's text already is not filled a second time.
                for name, at, text in _imported(path, found, string.expressions - {*fixed}, read):
                    fixed[name], imports[name] = text, at
                of_a_case = {*map(variable_name, string.expressions)} - {*map(variable_name, fixed)}
                is_guess = string.is_guess and not of_a_case
            if is_guess:
                guessed.append(path)
            more = {"role": form.role or stated.roles.get(entry), "values": fixed}
            forms[path] = form.model_copy(update={**more, "imports": imports})
    tools, described = None, list[str]()
    if stated.tools:
        if stated.tools in map(file_of, [*files, stated.model or ""]):
            raise AssayError(f"{stated.tools} is named twice. As `tools`, all of it is read.")
        tools, described = read_tools(stated.tools, found[file_of(stated.tools)])
    if not (prompts := (*files, *described)):
        raise AssayError(f"{stated.tools} has no description, so `files` must name a prompt.")
    if stated.model in files:
        raise AssayError(f"{stated.model} is named twice.")
    for path in [*described, *filter(None, [stated.model])]:
        string = read_string(path, found[file_of(path)], "plain")
        files[path], forms[path] = string.text.encode(), string.form
    forms = {path: _with_parts(path, form, files) for path, form in forms.items()}
    _refuse_overlaps(forms)
    for path in prompts if not stated.as_files else ():
        if (address := front_matter_address(path)) and file_of(path) in found:
            files[address] = read_string(address, found[file_of(path)], "plain").text.encode()
    model_name = None
    if stated.model:
        model_name = ModelName(address=stated.model, spellings={"": files[stated.model].decode()})
    folder = side_folder(prompts[0])
    files |= {path: data for path, data in read([folder]).items() if path.startswith(f"{folder}/")}
    forms = {path: form for path, form in forms.items() if form != PLAIN}
    return Bundle(
        prompts,
        files,
        forms=forms,
        tools=tools,
        model_name=model_name,
        unknown_filling=tuple(guessed),
    )


def _imported(
    path: str, found: Files, names: Collection[str], read: Callable[[list[str]], Files]
) -> Iterator[tuple[str, str, str]]:
    """The name, address and text of each constant that a string takes from another file."""
    document = parse(file_of(path), found[file_of(path)])
    for name, original, places in document.imports() if isinstance(document, Code) else ():
        places = list(filter(is_plain_path, places))
        if name in names and CONSTANT.fullmatch(name) and places:
            files = read(places)
            for place in [each for each in places if each in files][:1]:
                if (text := read_constant(f"{place}#{original}", files[place])) is not None:
                    yield name, f"{place}#{original}", text


def _with_parts(path: str, form: Form, files: Files) -> Form:
    own = {name: files.get(f"{file_of(path)}#{name}") for name in form.constants}
    parts = tuple(name for name, text in form.constants.items() if own[name] == text.encode())
    constants = {name: text for name, text in form.constants.items() if name not in parts}
    return form.model_copy(update={"parts": parts, "constants": constants})


def _paths(entry: str, found: Files, as_it_is: bool) -> list[str]:
    file, name = split_address(entry)
    if entry in found and name is not None:
        return [entry]
    if name is not None:
        return messages_at(entry, found[file]) or [entry]
    if as_it_is:
        return [entry]
    if suffix_of(file) in (".prompty", ".prompt"):
        return [f"{file}#{BODY}"]
    if suffix_of(file) in (".json", ".yaml", ".yml") and _has_roles(file, found[file]):
        return messages_at(entry, found[file])
    return [entry]


def _has_roles(file: str, data: bytes) -> bool:
    with suppress(AssayError):
        return bool(read_string(f"{file}#/0/role", data))
    return False


def _refuse_overlaps(forms: Mapping[str, Form]) -> None:
    for path, form in forms.items():
        if is_address(path) and file_of(path) in forms:
            raise AssayError(f"{path} is part of {file_of(path)}, which is named too.")
        own = (f"{file_of(path)}#{name}" for name in form.constants)
        for constant in (*own, *form.imports.values()):
            if constant in forms or file_of(constant) in forms:
                raise AssayError(f"{constant} is part of {path} already. Name only one of them.")
        if shared := {*map(variable_name, form.constants)} & {*map(variable_name, form.values)}:
            raise AssayError(f"values: {file_of(path)} itself sets {min(shared)}.")
