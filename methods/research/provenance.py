"""Where each file of the workspace came from. The harness records this; the agent cannot."""

from collections.abc import Mapping

from pydantic import BaseModel

from methods.core.canonical import Json
from methods.ledger.claims import SOURCES, Source


class Origin(BaseModel, frozen=True):
    source: Source
    step: str = ""
    claim: str | None = None
    capability: str | None = None
    capability_sha256: str | None = None
    program: str | None = None
    """Its path. An inline program has none, and is kept under its hash like any other."""
    program_sha256: str | None = None
    arguments: list[str] | None = None
    exit_code: int | None = None
    limits_hit: list[str] = []

    @property
    def record(self) -> dict[str, Json]:
        return self.model_dump(mode="json", exclude_defaults=True)

    def __str__(self) -> str:
        return SOURCES[self.source] + (f" at {self.step}" if self.step else "")


def copies(
    written: Mapping[str, str],
    seen: Mapping[str, str],
    origins: Mapping[str, Origin],
    maker: Origin,
) -> dict[str, str]:
    """The outputs whose bytes an execution could see before it began, with where it saw them.

    Touching, renaming or copying a file looks like writing it. The same program giving the same
    bytes again is only a rerun.
    """
    program = (maker.capability, maker.program_sha256)
    others = {
        sha256: f"the earlier {path} ({origins[path]})"
        for path, sha256 in sorted(seen.items())
        if (origins[path].capability, origins[path].program_sha256) != program
    }
    return {path: others[sha256] for path, sha256 in written.items() if sha256 in others}
