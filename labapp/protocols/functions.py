"""Which Python functions a protocol may name as its scorer."""

from django.conf import settings

from labapp.protocols.sources import Sources
from methods.core.errors import AssayError
from methods.core.wording import suggest
from methods.scoring.base import Scorer
from methods.scoring.function import PythonFunction, load_function


def pin_function(scorer: Scorer, sources: Sources) -> Scorer:
    """The scorer, with where its function is and the hash of its source, if it has one."""
    if not isinstance(scorer, PythonFunction):
        return scorer
    file, colon, name = scorer.function.rpartition(":")
    if scorer.function in settings.SCORERS:
        location = settings.SCORERS[scorer.function]
    elif sources.trusted and colon:
        location = f"{sources.path(file)}:{name}" if file.endswith(".py") else scorer.function
    else:
        raise AssayError(
            f"scorer.function: {scorer.function!r} is not registered in ASSAY_SCORERS, and only "
            f"the command line may name `file.py:name`. "
            f"{suggest(scorer.function, settings.SCORERS)}"
        )
    _, source_sha256 = load_function(location)
    return scorer.model_copy(update={"location": location, "source_sha256": source_sha256})
