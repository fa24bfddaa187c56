"""From YAML or JSON to typed settings, with errors that name the key."""

import re
from collections.abc import Hashable, Mapping
from typing import Annotated, Any, TypeVar, get_args

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from methods.core.canonical import Json
from methods.core.errors import AssayError
from methods.core.wording import first_few, suggest

MAX_DEPTH = 50
MAX_ALIASED = 100_000
"""What aliases may expand to, counted in values and characters."""

PLAIN = {
    "greater_than": "give a number above {gt}",
    "greater_than_equal": "give {ge} or more",
    "less_than": "give a number below {lt}",
    "less_than_equal": "give {le} or less",
    "too_short": "give at least {min_length}",
    "too_long": "give at most {max_length}",
    "string_too_short": "give at least {min_length} characters",
    "string_too_long": "give at most {max_length} characters",
    "string_pattern_mismatch": "this is not written in the right form",
    "literal_error": "choose {expected}",
    "string_type": "give text",
    "int": "give a whole number",
    "bool": "give true or false",
    **dict.fromkeys(("float", "decimal", "finite"), "give a number"),
    **dict.fromkeys(("list", "tuple"), "give a list"),
    **dict.fromkeys(("dict", "model"), "give names with their values"),
}
"""In place of pydantic's words, by the type of its error or that type's first word."""

Settings = TypeVar("Settings", bound=BaseModel)
NAMES_A_FILE = "names a file"
InputFile = Annotated[str, NAMES_A_FILE]
"""An option that `input_files` lists. The form offers to upload it."""


class Section(BaseModel, frozen=True, extra="forbid", coerce_numbers_to_str=True):
    def exactly_one(self, *names: str) -> None:
        if sum(getattr(self, name) is not None for name in names) != 1:
            raise ValueError(f"give exactly one of {', '.join(names)}")


class Loader(yaml.SafeLoader):
    """Refuses a repeated key, and leaves `no`, `007` and dates as the text that they look like."""

    yaml_implicit_resolvers: dict[Any, Any] = {}

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    problem = f"the key {key.value!r} appears twice"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


for _tag, _pattern in {
    "null": r"~|null|",
    "bool": r"true|false|True|False",
    "int": r"[-+]?(0|[1-9][0-9_]{0,30})",
    "float": r"[-+]?([0-9]*\.[0-9]+([eE][-+]?[0-9]+)?|[0-9]+[eE][-+]?[0-9]+)",
    "merge": r"<<",
}.items():
    Loader.add_implicit_resolver(
        f"tag:yaml.org,2002:{_tag}", re.compile(rf"(?:{_pattern})\Z"), None
    )


def _check_shape(text: str, what: str) -> None:
    """Refuse deep nesting and alias bombs from the event stream, before anything is built."""
    sizes: dict[str | None, int] = {}
    open_nodes: list[tuple[str | None, int]] = []
    total = aliased = 0
    for event in yaml.parse(text, Loader):
        if isinstance(event, yaml.CollectionStartEvent):
            open_nodes.append((event.anchor, total))
            sizes[event.anchor] = MAX_ALIASED + 1  # An alias of it from inside would never end.
            total += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = open_nodes.pop()
            sizes[anchor] = total - start
        elif isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = len(event.value) + 1
            total += sizes[event.anchor]
        elif isinstance(event, yaml.AliasEvent):
            aliased += sizes.get(event.anchor, 0)
            total += sizes.get(event.anchor, 0)
        if len(open_nodes) > MAX_DEPTH:
            raise AssayError(f"{what} is nested more than {MAX_DEPTH} levels deep.")
        if aliased > MAX_ALIASED:
            raise AssayError(f"{what}'s aliases expand past {MAX_ALIASED:,} characters.")


def read_yaml(text: str, what: str) -> Json:
    try:
        _check_shape(text, what)
        return yaml.load(text, Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise AssayError(f"{what} is not valid YAML{line}: {error.problem}.") from None
    except (yaml.YAMLError, ValueError) as error:
        raise AssayError(f"{what} is not valid YAML: {error}.") from None


def validate(model: type[Settings], value: Json, *place: str) -> Settings:
    try:
        return model.model_validate(value)
    except ValidationError as error:
        # A misspelt key also shows up as a missing one, so the misspelling goes first.
        errors = sorted(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
        raise AssayError(first_few([_explain(model, e, place) for e in errors], 5, "\n")) from None


def choose(choices: Mapping[str, type[Settings]], name: object, place: str) -> type[Settings]:
    if not isinstance(name, str) or name not in choices:
        raise AssayError(f"{place}: there is none named {name!r}. {suggest(str(name), choices)}")
    return choices[name]


def _explain(model: type[BaseModel], error: ErrorDetails, place: tuple[str, ...]) -> str:
    where = ".".join(map(str, (*place, *error["loc"])))
    if error["type"] == "extra_forbidden":
        *parents, key = error["loc"]
        for parent in parents:
            if parent in model.model_fields:
                model = _model_in(model.model_fields[str(parent)].annotation) or model
        return f"{where}: unknown key. {suggest(str(key), model.model_fields)}"
    if error["type"] == "missing":
        return f"{where}: this key is required."
    return f"{where}: {_in_plain_words(error)}.".removeprefix(": ")


def _in_plain_words(error: ErrorDetails) -> str:
    kind = error["type"]
    limits = {
        name: int(limit) if isinstance(limit, float) and limit.is_integer() else limit
        for name, limit in error.get("ctx", {}).items()
    }
    if kind in ("too_short", "string_too_short") and limits["min_length"] == 1:
        return "this cannot be empty"
    plain = PLAIN.get(kind) or PLAIN.get(kind.partition("_")[0])
    return plain.format(**limits) if plain else error["msg"].removeprefix("Value error, ")


def _model_in(annotation: object) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_model_in, get_args(annotation))), None)
