"""The bundles that `compare` sets side by side, their contrasts, and the choice of one."""

from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean
from typing import Self

from pydantic import BaseModel, SerializerFunctionWrapHandler, model_serializer, model_validator

from methods.core.bundle import Bundle, places_of
from methods.core.canonical import Json
from methods.core.errors import AssayError
from methods.core.framework.lab import Validation
from methods.core.rendering.inserting import without_words
from methods.core.rendering.templates.template import Template
from methods.core.stats.decision import Decision
from methods.core.stats.interval import interval
from methods.core.strings.files import held, with_written
from methods.core.wording import first_few


class Condition(BaseModel, frozen=True, extra="forbid"):
    """The baseline with some files replaced, from a folder or inline, or on another model."""

    dir: str | None = None
    text: dict[str, str] | None = None
    model: str = ""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        sources = 2 - [self.dir, self.text].count(None)
        if sources > 1 or not (sources or self.model):
            raise ValueError("give exactly one of dir, text, or a model with at most one")
        return self

    @model_serializer(mode="wrap")
    def _as_first_frozen(self, write: SerializerFunctionWrapHandler) -> dict[str, Json]:
        return {name: value for name, value in write(self).items() if name != "model" or value}

    def over(self, baseline: Bundle, files: Mapping[str, bytes]) -> Bundle:
        baseline = baseline.on(self.model)
        if self.dir is None:
            return with_written(baseline, self.text or {})
        root = f"{self.dir.rstrip('/')}/"
        found = {path.removeprefix(root): d for path, d in files.items() if path.startswith(root)}
        places = places_of(baseline, lambda place: place in found)
        changes = held(baseline, {path: found[place] for path, place in places.items()})
        changes |= {p: data for p, data in found.items() if p.startswith(f"{baseline.folder}/")}
        if not changes:
            raise AssayError(
                f"options.conditions: {self.dir} has none of {first_few(baseline.prompts)}."
            )
        return baseline.with_files(changes)


def emptied(bundle: Bundle, paths: Iterable[str]) -> Bundle:
    """Without the words of these files. Their variables stay, or the input would be lost too."""
    for path in paths:
        bundle = bundle.with_files({path: without_words(Template(bundle, path)).encode()})
    return bundle


def no_instructions(baseline: Bundle) -> Bundle:
    bare = baseline.with_files(dict.fromkeys(baseline.beside))
    return emptied(bare, bare.prompts)


def cells(factors: Mapping[str, str], off: Bundle, on: Bundle) -> dict[str, Bundle]:
    """The 2×2: neither file switched on, each alone, and both."""
    alone = {name: off.with_files({path: on.files[path]}) for name, path in factors.items()}
    both = off.with_files({path: on.files[path] for path in factors.values()})
    return {"neither": off, **alone, "both": both}


def contrast(
    terms: Iterable[tuple[float, Mapping[str, float]]],
    alpha: float,
    sizes: Sequence[float] | None = None,
) -> Json:
    """A weighted sum of conditions' scores, paired by group, with its interval."""
    weights, columns = zip(*terms, strict=True)
    # The interval is for values within ±1, and an interaction can reach ±2.
    reach = sum(map(abs, weights)) / 2
    values = [
        sum(weight * scores[group] for weight, scores in zip(weights, columns, strict=True)) / reach
        for group in columns[0]
    ]
    lower, upper = interval(values, alpha, sizes)
    difference = fmean(values, sizes)
    return {"difference": difference * reach, "lower": lower * reach, "upper": upper * reach}


def most_promising(
    baseline: Validation, others: Mapping[str, Validation], decision: Decision
) -> str:
    """For a saving, the cheapest that is good enough. Otherwise the one that scores best."""

    def cost(name: str) -> float:
        return _cost(others[name], decision)

    if not decision.saves:
        return max(others, key=lambda name: (others[name].mean, -cost(name)))
    saving = [name for name in others if cost(name) < _cost(baseline, decision)] or list(others)
    # Half of the loss limit is left for the confirmation's uncertainty.
    least = baseline.mean + decision.threshold / 2
    if good := [name for name in saving if round(others[name].mean - least, 9) >= 0]:
        return min(good, key=lambda name: (cost(name), -others[name].mean))
    return max(saving, key=lambda name: (others[name].mean, -cost(name)))


def _cost(validation: Validation, decision: Decision) -> float:
    cost = validation.cost
    if decision.objective == "latency":
        return cost.milliseconds
    return cost.picodollars if cost.picodollars or validation.bundle.model else cost.tokens
