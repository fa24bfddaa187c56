"""The options of `gepa`."""

from typing import Literal

from pydantic import Field

from methods.core.framework.method import Method


class GepaOptions(Method, frozen=True):
    name = "gepa"
    title = "Rewrite by reflection"
    version = 4
    shares_a_run = True

    iterations: int = Field(20, ge=1, le=1000)
    """The most rewrites that are asked for. Each is of one prompt file, and files take turns."""
    batch_size: int = Field(3, ge=1, le=100)
    """Training cases that a rewrite learns from, and on which it must beat its parent."""
    parallel: int | None = Field(None, ge=1, le=16)
    """Rewrites that are asked for at once. Only the one that gains most is validated. By default,
    up to 4, as far as they cost little beside a validation."""
    parents: Literal["pareto", "current_best"] = "pareto"
    """Build on any candidate that leads on some validation group, or only on the best mean."""
    max_refusals: int = Field(5, ge=1, le=1000)
    """Unusable rewrites in a row that end the search."""

    def at_once(self, validation: int) -> int:
        # A rewrite costs two batches, so together they cost about a fifth of a validation.
        return self.parallel or max(1, min(4, validation // (10 * self.batch_size)))
