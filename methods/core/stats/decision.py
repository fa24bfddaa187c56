"""A protocol's `decision`: what a candidate must show, and how surely."""

from collections.abc import Sequence
from typing import Literal, Self

from pydantic import BaseModel, Field, model_validator

from methods.core.stats.bound import Sample
from methods.core.stats.interval import interval as padded_t_interval
from methods.core.stats.interval import level


class Decision(BaseModel, frozen=True, extra="forbid", use_attribute_docstrings=True):
    minimum_effect: float = Field(0, ge=0, lt=1)
    """The gain that the lower bound must exceed. 0.05 is five points."""
    confidence: float = Field(0.95, ge=0.5, le=0.9999)
    repeats: int = Field(1, ge=1, le=100)
    """Trials of each held-out case. They are averaged, and never add to the sample size."""
    sealed: bool = True
    """False for regression checks and exploration. Such a result counts as unproven."""
    objective: Literal["quality", "cost", "latency"] = "quality"
    """With `cost` or `latency`, the candidate must save on the target's calls."""
    loss_limit: float | None = Field(None, ge=0, le=1)
    """How much quality may be lost for a saving."""
    weigh: Literal["cases", "groups"] = "cases"
    """With `groups`, each group counts once, however many cases it has."""
    stop_early: bool = False
    """Confirm in four stages, and stop at one that settles the verdict."""
    version: Literal[1, 2, 3] = 3
    """Set when the protocol is frozen. A run is always ruled on as it was then."""

    @model_validator(mode="after")
    def _cost_needs_a_loss_limit(self) -> Self:
        if self.saves and self.loss_limit is None:
            raise ValueError(f"`objective: {self.objective}` needs a `loss_limit`, such as 0.05")
        return self

    @property
    def saves(self) -> bool:
        return self.objective != "quality"

    @property
    def by_cases(self) -> bool:
        return self.weigh == "cases" and self.version > 1

    @property
    def threshold(self) -> float:
        """What the lower bound of the gain in quality must reach."""
        return -(self.loss_limit or 0) if self.saves else self.minimum_effect

    @property
    def bound_name(self) -> str:
        return "A padded t interval" if self.version < 3 else "Gaffke's bound"

    @property
    def error(self) -> float:
        return 1 - self.confidence

    def alpha(self, look: int) -> float:
        return level(self.confidence, look if self.sealed else 1)

    def interval(
        self, differences: Sequence[float], alpha: float, sizes: Sequence[float]
    ) -> tuple[float, float]:
        """For the mean difference, with the error `alpha` on each side."""
        if self.version < 3:
            return padded_t_interval(differences, alpha, sizes)
        return Sample.of(differences, sizes).interval(alpha)
