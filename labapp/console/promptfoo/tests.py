"""A suite's tests as rows of cases."""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from labapp.console.promptfoo.assertions import as_check, from_cell
from labapp.console.promptfoo.suite import (
    FILE,
    STRUCTURED,
    Suite,
    as_text,
    filled,
    listed,
    read_document,
    read_text,
)
from labapp.datasets.reading import Reading, read_every_row
from labapp.datasets.table import MAX_ROWS
from labapp.protocols.sources import read_file
from methods.core.canonical import Json
from methods.core.errors import AssayError
from methods.core.records import JSON_LINES, read_records

Test = dict[str, Json]
CARRIED = {"vars", "assert", "description", "metadata", "options"}
OF_AN_ASSERTION = {"type", "value", "weight", "metric", "description"}
CHANGES_THE_OUTPUT = {"transform", "postprocess"}
HARMLESS_OPTIONS = {"disableVarExpansion", "disableDefaultAsserts", "runSerially"}


@dataclass(frozen=True)
class ImportedCase:
    test: int
    variables: dict[str, str]
    checks: list[Json]
    values: Mapping[str, Json]
    """The variables before they became text."""


def read_cases(config: Mapping[str, Json], suite: Suite) -> list[ImportedCase]:
    default = suite.value(config.get("defaultTest")) or {}
    tests = list(_tests(config.get("tests"), suite))
    for scenario in (
        each for s in listed(config.get("scenarios")) for each in listed(suite.value(s))
    ):
        for shared in scenario["config"]:
            tests += [
                _over(shared, test) for test in [*_tests(scenario.get("tests"), suite)] or [{}]
            ]
    cases: list[ImportedCase] = []
    for number, test in enumerate(tests or [{}], 1):
        with suite.or_lose(f"test {number}"):
            cases += _cases(number, _over(default, test), suite, MAX_ROWS - len(cases))
    return cases


def _over(under: Test, test: Test) -> Test:
    options = {**under.get("options", {}), **test.get("options", {})}
    shared = [] if options.get("disableDefaultAsserts") else listed(under.get("assert"))
    variables = [*listed(under.get("vars")), *listed(test.get("vars"))]
    both = {"vars": variables, "assert": [*shared, *listed(test.get("assert"))], "options": options}
    return under | test | both


def _tests(written: Json, suite: Suite) -> Iterator[Test]:
    for entry in listed(written):
        if isinstance(entry, dict) and "path" not in entry:
            yield entry
            continue
        with suite.or_lose("tests"):
            for path in suite.paths(entry["path"] if isinstance(entry, dict) else entry):
                yield from _from_file(path)


def _from_file(path: Path) -> list[Test]:
    if path.suffix in STRUCTURED:
        return listed(read_document(path))
    if path.suffix in JSON_LINES:
        return [dict(record) for _, _, record in read_records(path.name, read_text(path))]
    table = read_every_row(path.name, read_file(path).data, Reading(log=False, header_row=1))
    return [_from_row(row.cells) for row in table.rows]


def _from_row(cells: Mapping[str, str]) -> Test:
    special = {name[2:]: cell for name, cell in cells.items() if name[:2] == "__" and cell.strip()}
    metric = {"metric": special.pop("metric")} if "metric" in special else {}
    expected = [special.pop(name) for name in list(special) if name.startswith("expected")]
    return {
        **{name.partition(":")[0]: cell for name, cell in special.items()},
        "vars": {name: cell for name, cell in cells.items() if name[:2] != "__"},
        "assert": [from_cell(cell.strip()) | metric for cell in expected],
    }


def _cases(number: int, test: Test, suite: Suite, room: int) -> Iterator[ImportedCase]:
    place, options = f"test {number}", test["options"]
    if changing := options.keys() & CHANGES_THE_OUTPUT:
        raise AssayError(f"left out, since its assertions read what `{min(changing)}` makes")
    for key in sorted(test.keys() - CARRIED | options.keys() - HARMLESS_OPTIONS):
        suite.lose(f"`{key}` is not used", place)
    given: dict[str, Json] = {}
    for each in test["vars"]:
        given |= read_document(suite.paths(each)[0]) if isinstance(each, str) else each
    expands = not options.get("disableVarExpansion")
    choices = [_choices(value, suite, expands) for value in given.values()]
    if math.prod(map(len, choices)) > room:
        raise AssayError(f"left out, since it expands past the limit of {MAX_ROWS:,} cases")
    for values in product(*choices):
        variables, checks = _settled(dict(zip(given, values, strict=True))), []
        for assertion in (each for a in test["assert"] for each in listed(suite.value(a))):
            with suite.or_lose(place):
                checks.append(as_check(assertion, variables, suite))
                for key in sorted(assertion.keys() - OF_AN_ASSERTION):
                    suite.lose(f"an assertion's `{key}` is not used", place)
        if any(check.get("weight", 1) for check in checks):
            cells = {name: as_text(value) for name, value in variables.items()}
            yield ImportedCase(number, cells, checks, variables)
        else:
            suite.lose("left out, with no assertion to score it", place)


def _choices(value: Json, suite: Suite, expands: bool) -> list[Json]:
    """A list of texts makes a test of each, and so does a pattern of files."""
    if isinstance(value, str) and value.startswith(FILE):
        return [suite.value(f"{FILE}{path}") for path in suite.paths(value)]
    if expands and isinstance(value, list) and value and isinstance(value[0], str):
        return [suite.value(each) for each in value]
    return [value]


def _settled(variables: dict[str, Json]) -> dict[str, Json]:
    """As promptfoo has them: less one line end, and filled from one another."""
    for name, value in variables.items():
        if isinstance(value, str):
            variables[name] = value = value.removesuffix("\n")
            with suppress(AssayError):
                variables[name] = filled(value, variables)
    return variables
