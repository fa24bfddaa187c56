"""The pieces that a run's report and its summary share."""

import re
from collections.abc import Iterator

from labapp.runs.models import Run
from methods.core.wording import one_line
from methods.stats.verdict import points

MARKUP = re.compile(r"([\\`*_\[\]|#~$!@:])")


def escaped(text: str) -> str:
    """Text that stays text in Markdown. Entities, since not every renderer honours `\\<`."""
    safe = MARKUP.sub(r"\\\1", one_line(text))
    return safe.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def fenced(text: str, language: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"


def headline(run: Run) -> Iterator[str]:
    yield f"**{(run.verdict or run.status).capitalize()}.** {escaped(run.reason)}"
    if result := run.result:
        interval = f"{points(result.lower)} to {points(result.upper)}"
        look = f"{result.look}{'' if result.sealed else ', unsealed'}"
        yield (
            "| Baseline | Candidate | Difference | Interval | Groups | Fixed | Broken | Look |\n"
            "| ---: | ---: | ---: | ---: | ---: | ---: | ---: | ---: |\n"
            f"| {result.baseline:.1%} | {result.candidate:.1%} "
            f"| {points(result.difference)} "
            f"| {interval} | {result.groups} | {result.fixed} | {result.broken} | {look} |"
        )
        if result.unknown:
            yield f"{result.unknown} scores are unknown, and widen the interval."
    for control in run.measurements.controls:
        yield f"With no model, the {escaped(control.name)} scores {control.score:.1%}."
