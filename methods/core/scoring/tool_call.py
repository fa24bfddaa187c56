"""The `tool_call` scorer, and the defaults of the arguments that a call may leave out.

An argument is named by its path, as in `stock.depot` or `order.lines[].unit`.
"""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

from methods.core.canonical import Json
from methods.core.cases import Case
from methods.core.chat import Reply, Shape
from methods.core.scoring.base import Score, Scorer
from methods.core.scoring.documents import differences
from methods.core.scoring.words import fold
from methods.core.tool_answers import FORM, Call, read_calls, written_calls
from methods.core.wording import first_few

MOST_CALLS = 100
MOST_SCHEMAS = 2000
"""Of one tool, nearest the top first. A schema may refer to itself, and so have no end."""
DEEPEST = 8


class ToolCalls(Scorer, frozen=True):
    """The reply calls the expected tools with the expected arguments, and no others."""

    title = "Same tool calls"
    pattern: None = None
    """Not for this scorer."""
    ordered: bool = False
    """Several calls must come in the expected order."""
    partial: bool = False
    """Let a call have arguments that the expected one lacks."""
    lenient: bool = False
    """Overlook letter case in arguments, and a number that is written as text."""
    defaults: dict[str, Json] | None = None
    """Of optional arguments, as in `{stock.depot: main}`. Else read from `baseline.tools`."""

    def with_tools(self, tools: Sequence[Shape]) -> Scorer:
        if self.defaults is not None:
            return self
        return self.model_copy(update={"defaults": defaults_of(tools)})

    def for_case(self, case: Case) -> Scorer:
        if not case.tools:
            return self
        own = [Shape(tool["name"], tool["parameters"]) for tool in case.tools]
        defaults = defaults_of(own) | (self.defaults or {})
        return self.model_copy(update={"defaults": defaults})

    def read(self, reply: Reply) -> str:
        # Never its text: an application does not run a call that is only described.
        return written_calls(reply.tool_calls)

    def problem_with(self, expected: str) -> str | None:
        if (calls := read_calls(expected)) is None:
            return f"the expected answer is no tool call ({FORM})"
        if any(not isinstance(call.arguments, dict | None) for call in calls):
            return "the expected arguments are not a JSON object"
        return f"it expects more than {MOST_CALLS} calls" if len(calls) > MOST_CALLS else None

    def tools_named(self, expected: str) -> set[str]:
        return {call.name for call in read_calls(expected) or ()}

    def shown_answer(self, expected: str) -> str:
        """With no call expected, or any arguments, no one reply is the right one."""
        calls = read_calls(expected)
        return expected if calls and all(call.arguments is not None for call in calls) else ""

    def leniently(self) -> Scorer:
        return self.model_copy(update={"lenient": True})

    def compare(self, answer: str, expected: str) -> Score:
        given, wanted = read_calls(answer) or [], read_calls(expected) or []
        names = [[call.name for call in calls] for calls in (given, wanted)]
        same_tools = names[0] == names[1] if self.ordered else sorted(names[0]) == sorted(names[1])
        if not same_tools:
            got, right = (first_few(each) or "no tool" for each in names)
            shown = f" The right calls: {expected}" if wanted else ""
            return Score(0.0, answer, f"Wrong: it called {got}, and {right} was expected.{shown}")
        pairs = zip(given, wanted, strict=True) if self.ordered else self._paired(given, wanted)
        wrong = [fault for pair in pairs for fault in self._faults(*pair)]
        feedback = f"Wrong: {first_few(wrong, 5, '; ')}." if wrong else "Correct."
        return Score(float(not wrong), answer, feedback)

    def _faults(self, given: Call, wanted: Call) -> list[str]:
        if not isinstance(given.arguments, dict):
            return [f"the arguments of {given.name} are not a JSON object"]
        if wanted.arguments is None:
            return []
        compared = [given.arguments, wanted.arguments, self.defaults or {}]
        got, right, defaults = map(_loosely, compared) if self.lenient else compared
        got = with_defaults_as_in(got, right, given.name, defaults)
        return list(differences(got, right, given.name, self.partial))

    def _paired(self, given: Sequence[Call], wanted: Sequence[Call]) -> list[tuple[Call, Call]]:
        """As many right pairs as there can be: one call may fit several that are expected."""
        from scipy.optimize import linear_sum_assignment

        if len(given) < 2:
            return list(zip(given, wanted, strict=True))
        costs = [
            [bool(self._faults(g, w)) if g.name == w.name else len(given) + 1 for w in wanted]
            for g in given
        ]
        return [(given[g], wanted[w]) for g, w in zip(*linear_sum_assignment(costs), strict=True)]


def _loosely(value: Json, depth: int = 50) -> Json:
    if isinstance(value, dict) and depth:
        return {key: _loosely(each, depth - 1) for key, each in value.items()}
    if isinstance(value, list) and depth:
        return [_loosely(each, depth - 1) for each in value]
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return fold(str(value).strip()) if isinstance(value, str | int | float) else value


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
