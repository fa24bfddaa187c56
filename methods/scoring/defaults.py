"""The arguments that a tool call may leave out, and what each then stands for.

An argument is named by its path, as in `stock.depot` or `order.lines[].unit`.
"""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

from methods.core.canonical import Json
from methods.core.chat import Shape
from methods.scoring.documents import differences

MOST_SCHEMAS = 2000
"""Of one tool, nearest the top first. A schema may refer to itself, and so have no end."""
DEEPEST = 8


def defaults_of(tools: Sequence[Shape]) -> dict[str, Json]:
    """Each optional argument's default, which is null where the schema states none."""
    found: dict[str, Json] = {}
    for tool in tools:
        for path, schema in islice(_schemas(tool), MOST_SCHEMAS):
            required = _listed(schema.get("required"))
            for name, member in _properties(schema).items():
                member = _resolved(member, tool.schema)
                if "default" in member or name not in required or _takes_null(member):
                    found.setdefault(f"{path}.{name}", member.get("default"))
    return found


def _schemas(tool: Shape) -> Iterator[tuple[str, Json]]:
    waiting = deque([(tool.name, tool.schema, 0)])
    while waiting:
        path, written, depth = waiting.popleft()
        yield path, (schema := _resolved(written, tool.schema))
        inner = [(f"{path}.{name}", member) for name, member in _properties(schema).items()]
        inner += [(f"{path}[]", schema["items"])] if "items" in schema else []
        inner += [(path, branch) for branch in _branches(schema)]
        if depth < DEEPEST:
            waiting.extend((place, member, depth + 1) for place, member in inner)


def _resolved(schema: Json, root: Json) -> dict[str, Json]:
    """With what its `$ref` points to, if that is within the tool's own schema."""
    if not isinstance(schema, dict):
        return {}
    if not (reference := str(schema.get("$ref"))).startswith("#"):
        return schema
    for key in reference.split("/")[1:]:
        root = root.get(key) if isinstance(root, dict) else None
    return root | schema if isinstance(root, dict) else schema


def _listed(value: Json) -> list[Json]:
    return value if isinstance(value, list) else [value] if value else []


def _properties(schema: Json) -> dict[str, Json]:
    return found if isinstance(found := schema.get("properties"), dict) else {}


def _branches(schema: Json) -> list[Json]:
    listed = (each for key in ("anyOf", "oneOf", "allOf") for each in _listed(schema.get(key)))
    return [each for each in listed if isinstance(each, dict)]


def _takes_null(schema: Json) -> bool:
    """Strict mode requires every argument, and marks the optional ones so."""
    forms = (schema, *_branches(schema))
    return any("null" in _listed(each.get("type")) or each.get("nullable") for each in forms)


def with_defaults_as_in(given: Json, wanted: Json, path: str, defaults: Mapping[str, Json]) -> Json:
    """`given`, writing as `wanted` does each argument that both leave at its default."""
    if isinstance(given, list) and isinstance(wanted, list) and len(given) == len(wanted):
        pairs = zip(given, wanted, strict=True)
        return [with_defaults_as_in(one, other, f"{path}[]", defaults) for one, other in pairs]
    if not (isinstance(given, dict) and isinstance(wanted, dict)):
        return given
    written = {}
    for name in {**given, **wanted}:
        place, values = f"{path}.{name}", (given.get(name), wanted.get(name))
        if place in defaults and all(_is_default(each, defaults[place]) for each in values):
            if name in wanted:
                written[name] = wanted[name]
        elif name in given:
            written[name] = with_defaults_as_in(*values, place, defaults)
    return written


def _is_default(value: Json, default: Json) -> bool:
    return value is None or not any(differences(value, default, "", partial=False))
