"""`gepa`: the `gepa` package (Agrawal et al., arXiv 2507.19457), calling through the Lab."""

import math
import re
from collections.abc import Mapping, Sequence
from importlib import metadata

from methods.core.bundle import Bundle
from methods.core.cases import Case, mean_bytes
from methods.core.errors import AssayError
from methods.core.framework.harness import TrialSize
from methods.core.framework.lab import Lab
from methods.core.framework.method import Work
from methods.core.steps import Steps, record_value
from methods.gepa.options import GepaOptions
from methods.gepa.report import GepaReport

LIKELY_GROWTH_BYTES = 2000
"""The package's prompt asks for every fact in the feedback, so its rewrites are long."""
OLDEST, TOO_NEW = (0, 1, 4), (0, 2)
"""The range of the `gepa` extra. Another package may have brought in a version outside it."""
FIX = "In Assay's folder, run `uv tool install '.[gepa]'`."


class Gepa(GepaOptions, frozen=True):
    """Rewrite your prompts by reflecting on feedback, with the optional `gepa` package."""

    report_type = GepaReport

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

    def work(self, train: Sequence[Case], validation: int) -> Work:
        # Half of the rewrites are assumed to beat their parent, and a round validates one at most.
        batch, at_once = min(self.batch_size, len(train)), self.at_once(validation)
        validated = math.ceil(self.iterations / at_once * (1 - 0.5**at_once))
        case = mean_bytes(train)
        asked = 2000 + LIKELY_GROWTH_BYTES + batch * (case + 300)
        return Work(
            trials=2 * batch * self.iterations + validation * (1 + validated),
            calls=[TrialSize("optimizer", self.iterations, asked, LIKELY_GROWTH_BYTES)],
            added_bytes=LIKELY_GROWTH_BYTES,
            first_added_bytes=LIKELY_GROWTH_BYTES / 2,
            practised=batch * self.iterations,
        )


def installed_version() -> str:
    try:
        version = metadata.version("gepa")
    except metadata.PackageNotFoundError:
        raise AssayError(f"This method needs the gepa package, which is missing. {FIX}") from None
    if not OLDEST <= tuple(map(int, re.findall(r"\d+", version)[:3])) < TOO_NEW:
        raise AssayError(f"This method does not work with gepa {version}. {FIX}")
    return version


async def pin_version(steps: Steps) -> None:
    """The package chooses the steps, so only the version that began a search can replay it."""
    installed = installed_version()
    first = await record_value(steps, "version", "gepa", installed)
    if first != installed:
        raise AssayError(
            f"This search began with gepa {first}, but {installed} is installed and could take "
            f"other steps. Install gepa=={first} and resume, or start a new run.",
            "conflict",
        )
