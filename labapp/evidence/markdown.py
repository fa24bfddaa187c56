"""The pieces that a run's report and its summary share."""

import re
from collections.abc import Iterator, Mapping, Sequence

from labapp.evidence.summary import Summary
from methods.core.stats.verdict import points
from methods.core.wording import one_line, undisguised

# Only where a character could mean something: `$5` alone is no formula, nor `a_b` an emphasis.
MARKUP = re.compile(
    r"[\\`*\[\]|~]|(?<![^\W_])_|_(?![^\W_])|(?<!\S)#|[#@](?=\w)|:(?=//|[\w+-]+:)|\$(?=.*\$)"
)


def escaped(text: str) -> str:
    """Text that stays text in Markdown. Entities, since not every renderer honours `\\<`."""
    safe = MARKUP.sub(r"\\\g<0>", undisguised(one_line(text)))
    return safe.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def fenced(text: str, language: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    text = text.replace("\r\n", "\n")
    return f"{fence}{language}\n{undisguised(text)}\n{fence}"


def headline(summary: Summary) -> Iterator[str]:
    yield f"**{summary.outcome.capitalize()}.** {escaped(summary.reason)}"
    yield from (f"**{each.label}.** {escaped(each.message)}" for each in summary.findings)
    if result := summary.result:
        interval = f"{points(result.lower)} to {points(result.upper)}"
        look = f"{result.look}{'' if result.sealed else ', unsealed'}"
        changed = summary.changed
        yield _table(
            {
                "Baseline": [_percent(result.baseline)],
                "Candidate": [_percent(result.candidate)],
                "Difference": [points(result.difference)],
                "Interval": [interval],
                "Groups": [result.groups],
                f"Fixed {changed.unit}": [changed.fixed],
                f"Broken {changed.unit}": [changed.broken],
                "Look": [look],
            }
        )
        yield from (f"Set aside {each}." for each in result.untested)
        if result.unknown:
            yield f"{result.unknown} scores are unknown, and widen the interval."
    for control in summary.measurements.controls:
        yield f"With no model, the {escaped(control.name)} scores {control.score:.1%}."


def _percent(score: float | None) -> str:
    return "none" if score is None else f"{score:.1%}"


def _table(columns: Mapping[str, Sequence[object]]) -> str:
    rows = [list(columns), ["---:"] * len(columns), *zip(*columns.values(), strict=True)]
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in rows)


def slice_table(summary: Summary) -> Iterator[str]:
    """Not for a build's summary: a slice's name may be a held-out answer."""
    if (found := summary.measurements.measurement) and found.slices:
        yield "## Slices"
        yield "\n".join(f"- {escaped(str(each))}" for each in found.slices)
    if slices := summary.result.slices if summary.result else ():
        yield "## Slices"
        yield _table(
            {
                "Slice": [
                    escaped(each.name) + (" (worse)" if each.worse else "") for each in slices
                ],
                "Cases": [each.cases for each in slices],
                "Baseline": [_percent(each.baseline) for each in slices],
                "Candidate": [_percent(each.candidate) for each in slices],
                "Difference": [points(each.gain) for each in slices],
            }
        )
