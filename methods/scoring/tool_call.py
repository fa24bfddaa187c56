"""The `tool_call` scorer."""

from collections.abc import Sequence

from methods.core.calls import FORM, Call, read_calls, written_calls
from methods.core.canonical import Json
from methods.core.chat import Reply, Shape
from methods.core.wording import first_few
from methods.scoring.base import Score, Scorer
from methods.scoring.defaults import defaults_of, with_defaults_as_in
from methods.scoring.documents import differences
from methods.scoring.words import fold

MOST_CALLS = 100


class ToolCalls(Scorer, frozen=True):
    """The reply calls the expected tools with the expected arguments, and no others."""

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
