"""Scorers turn an answer into a score in [0, 1], with feedback for the optimiser."""

from collections.abc import Mapping

from methods.scoring.base import Scorer
from methods.scoring.documents import JsonMatch, JsonSchema
from methods.scoring.function import PythonFunction
from methods.scoring.numeric import Numeric
from methods.scoring.rubric import Rubric
from methods.scoring.text import Choice, Contains, Exact, Pattern, SeparatedList, TokenF1

SCORERS: Mapping[str, type[Scorer]] = {
    "exact": Exact,
    "contains": Contains,
    "numeric": Numeric,
    "pattern": Pattern,
    "f1": TokenF1,
    "choice": Choice,
    "list": SeparatedList,
    "json": JsonMatch,
    "json_schema": JsonSchema,
    "python": PythonFunction,
    "rubric": Rubric,
}
