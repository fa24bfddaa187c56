"""The end of a search, as the journal records it."""

from pydantic import BaseModel

from methods.core.canonical import Json
from methods.ledger.claims import Claim
from methods.stats.unseen import Unseen
from methods.stats.verdict import Verdict


class Seal(BaseModel):
    """Once this is recorded, a resumed run never searches again."""

    candidate: str | None = None
    verdict: Verdict | None = None
    reason: str = ""
    """Why the run ends here. Empty when the candidate goes on to its confirmation."""
    measures: bool = False
    """Whether the baseline goes on alone."""
    set_aside: list[int] = []
    """The positions of the held-out cases that the candidate quotes."""
    unseen: Unseen = Unseen()
    metrics: dict[str, Json]
    claims: list[Claim]
