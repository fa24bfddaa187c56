"""The pieces that a run's report and its summary share."""

import re
from collections.abc import Iterator

from labapp.runs.models import Run
from methods.rendering.checks import one_line
from methods.stats.verdict import points

MARKUP = re.compile(r"([\\`*_\[\]|#~$!@:])")


def plain(text: str) -> str:
    """Text that stays text in Markdown. Entities, since not every renderer honours `\\<`."""
    escaped = MARKUP.sub(r"\\\1", one_line(text))
    return escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def fenced(text: str, language: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"


def headline(run: Run) -> Iterator[str]:
    yield f"**{(run.verdict or run.status).capitalize()}.** {plain(run.reason)}"
    if result := run.confirmation:
        interval = f"{points(result['lower'])} to {points(result['upper'])}"
        look = f"{result['look']}{'' if result['sealed'] else ', unsealed'}"
        yield (
            "| Baseline | Candidate | Difference | Interval | Groups | Fixed | Broken | Look |\n"
            "| ---: | ---: | ---: | ---: | ---: | ---: | ---: | ---: |\n"
            f"| {result['baseline']:.1%} | {result['candidate']:.1%} "
            f"| {points(result['difference'])} "
            f"| {interval} | {result['groups']} | {result['fixed']} | {result['broken']} | {look} |"
        )
        if result["unknown"]:
            yield f"{result['unknown']} scores are unknown, and widen the interval."
    for control in run.metrics.get("controls", ()):
        yield f"With no model, the {plain(control['name'])} scores {control['score']:.1%}."
