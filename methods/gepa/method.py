"""`gepa`: the `gepa` package (Agrawal et al., arXiv 2507.19457), calling through the Lab."""

from collections.abc import Mapping, Sequence
from typing import Literal

from pydantic import Field

from methods.core.bundle import Bundle
from methods.core.cases import Case, mean_bytes
from methods.framework.harness import TrialSize
from methods.framework.lab import Lab
from methods.framework.method import Method, Metrics, Work
from methods.gepa.package import installed_version, pin_version

LIKELY_GROWTH_BYTES = 2000
"""The package's prompt asks for every fact in the feedback, so its rewrites are long."""


class Gepa(Method, frozen=True):
    """Rewrite your prompts by reflecting on feedback, with the optional `gepa` package."""

    name = "gepa"
    version, earlier_versions = 2, (1,)
    shares_a_run = True

    iterations: int = Field(20, ge=1, le=1000)
    """The most rewrites that are asked for. Each is of one prompt file, and files take turns."""
    batch_size: int = Field(3, ge=1, le=100)
    """Training cases that a rewrite learns from, and on which it must beat its parent."""
    parents: Literal["pareto", "current_best"] = "pareto"
    """Build on any candidate that leads on some validation group, or only on the best mean."""
    max_refusals: int = Field(5, ge=1, le=1000)
    """Unusable rewrites in a row that end the search."""

    async def search(self, lab: Lab, baseline: Bundle) -> Bundle:
        await pin_version(lab)
        # These import the package, which the registry must be able to do without.
        from methods.gepa.engine import optimize
        from methods.gepa.search import Search

        search = Search(self, lab, await lab.validate("baseline", baseline, note="Baseline"))
        await optimize(search)
        return lab.best

    def roles(self) -> set[str]:
        return {"optimizer"}

    def audit(self, baseline: Bundle, files: Mapping[str, bytes]) -> None:
        installed_version()

    @classmethod
    def details(cls, metrics: Metrics) -> list[str]:
        return [
            f"Iteration {each['number']}: {each['result'].replace('_', ' ')}"
            + ("." if each["validation"] is None else f", {each['validation']:.1%} on validation.")
            + f" {each['reason']}".rstrip()
            for each in metrics.get("gepa", {}).get("iterations", ())
        ]

    def work(self, train: Sequence[Case], validation: int) -> Work:
        # Half of the rewrites are assumed to beat their parent, and so to be validated.
        batch, validated = min(self.batch_size, len(train)), (self.iterations + 1) // 2
        case = mean_bytes(train)
        asked = 2000 + LIKELY_GROWTH_BYTES + batch * (case + 300)
        return Work(
            trials=2 * batch * self.iterations + validation * (1 + validated),
            calls=[TrialSize("optimizer", self.iterations, asked, LIKELY_GROWTH_BYTES)],
            added_bytes=LIKELY_GROWTH_BYTES,
            first_added_bytes=LIKELY_GROWTH_BYTES / 2,
            practised=batch * self.iterations,
        )
