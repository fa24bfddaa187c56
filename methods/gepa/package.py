"""Which version of the `gepa` package is installed, found without importing it."""

import re
from importlib import metadata

from methods.core.errors import AssayError
from methods.core.steps import Steps, record_value

OLDEST, TOO_NEW = (0, 1, 4), (0, 2)
"""The range of the `gepa` extra. Another package may have brought in a version outside it."""
FIX = "In Assay's folder, run `uv tool install '.[gepa]'`."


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
