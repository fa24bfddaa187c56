from functools import cached_property

from django.db import models

from labapp.base.artifacts import store
from labapp.fields import JsonText, Text
from labapp.runs.models import OfRun
from methods.core.ledger import claims
from methods.core.ledger.ledger import Ledger


class Claim(OfRun):
    """A claim as the ledger last had it. The other columns repeat parts of `body`, for search."""

    name = models.CharField(max_length=64)
    kind = models.CharField(max_length=20)
    status = models.CharField(max_length=20)
    statement = Text()
    body = JsonText()

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["run", "name"], name="one_claim_a_name")]

    def __str__(self) -> str:
        return self.name

    @classmethod
    def of(cls, run_id: str, claim: claims.Claim) -> "Claim":
        return cls(
            run_id=run_id,
            name=claim.id,
            kind=claim.kind,
            status=claim.status,
            statement=claim.statement,
            body=claim.model_dump(mode="json"),
        )

    @cached_property
    def record(self) -> claims.Claim:
        return claims.Claim.model_validate(self.body)


def leave_unresolved(run_id: str, reason: str) -> None:
    """Close what is still open in a run that will never go on."""
    for row in Claim.objects.filter(run_id=run_id, status="open"):
        Ledger(store.get, claims=[row.record]).close(row.name, "unresolved", reason)
        row.status, row.body = row.record.status, row.record.model_dump(mode="json")
        row.save()
