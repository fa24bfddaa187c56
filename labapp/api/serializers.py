"""The bodies of requests and responses."""

from typing import Any

from drf_spectacular.extensions import OpenApiSerializerExtension
from drf_spectacular.plumbing import resolve_type_hint
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers as s

from labapp.accounts.roles import ROLES
from labapp.approvals.models import Change, Commit, Push, Review
from labapp.base.audit.models import Entry
from labapp.base.lookup import as_refusal
from labapp.catalog.models import Repository
from labapp.claims.models import Claim
from labapp.datasets.models import Version
from labapp.evidence import run_object
from labapp.journal.models import Step
from labapp.runs.models import Candidate, Run, Trial
from methods.core.spend import dollars


class Error(s.Serializer[Any]):
    code = s.ChoiceField(["bad_input", "not_signed_in", "forbidden", "not_found", "conflict"])
    message = s.CharField()


class RunObject(s.BaseSerializer[Run]):
    def to_representation(self, instance: Run) -> Any:
        return run_object.run_object(instance)


class RunSchema(OpenApiSerializerExtension):
    target_class = RunObject

    def map_serializer(self, *_: Any) -> Any:
        return resolve_type_hint(run_object.RunObject)


class ProtocolText(s.Serializer[Any]):
    protocol = s.JSONField(help_text="The protocol, as YAML text or as an object.")


class Reason(s.Serializer[Any]):
    reason = s.CharField()


class Approval(Reason):
    accept_unproven = s.BooleanField(default=False, help_text="For a run that is no proven keep.")
    accept_personal_data = s.BooleanField(
        default=False, help_text="For a change whose `diff` lists personal data or secrets."
    )
    accept_revert = s.BooleanField(
        default=False,
        help_text="For a draft that is meant to take back the latest commit.",
    )


class NewBranch(s.Serializer[Any]):
    branch = s.CharField(
        default="",
        allow_blank=True,
        help_text="A new one. Empty: assay/ID, or in a work tree the one checked out.",
    )


class FurtherBranch(s.Serializer[Any]):
    branch = s.CharField(
        default="",
        allow_blank=True,
        help_text="The new one to push. In a work tree, one more to undo it on.",
    )


class Verification(s.Serializer[Any]):
    evidence_sha256 = s.CharField()
    steps = s.IntegerField()
    recomputed_scores = s.IntegerField()
    recorded_scores = s.IntegerField()


class TrialObject(s.ModelSerializer[Trial]):
    details = s.JSONField()
    usd = s.SerializerMethodField()

    class Meta:
        model = Trial
        fields = [
            *("key", "case_id", "repeat", "input", "expected", "answer", "extracted", "feedback"),
            *("score", "flaw", "details", "tokens", "usd", "milliseconds"),
        ]

    def get_usd(self, trial: Trial) -> str:
        return dollars(trial.picodollars)


class ScoredTrialObject(s.ModelSerializer[Trial]):
    class Meta:
        model = Trial
        fields = ["key", "case_id", "repeat", "score", "flaw"]


class ListedPair(s.Serializer[Any]):
    change = s.CharField(source="baseline.change")
    slice = s.CharField()


class ScoredPairObject(ListedPair):
    baseline = ScoredTrialObject()
    candidate = ScoredTrialObject(allow_null=True)


class CasePairObject(ListedPair):
    baseline = TrialObject()
    candidate = TrialObject(allow_null=True, help_text="Null in a measurement.")


class StepRow(s.ModelSerializer[Step]):
    result = s.JSONField()

    class Meta:
        model = Step
        fields = ["key", "kind", "result"]


class CandidateRow(s.ModelSerializer[Candidate]):
    class Meta:
        model = Candidate
        fields = ["sha256", "parent", "note", "score"]


class BundleObject(s.Serializer[Any]):
    sha256 = s.CharField()
    files = s.DictField(child=s.CharField())
    diff = s.CharField()


class ClaimObject(s.ModelSerializer[Claim]):
    claim = s.JSONField(source="body", help_text="With its contracts, evidence and history.")

    class Meta:
        model = Claim
        fields = ["run", "name", "kind", "status", "statement", "claim"]


class EntryObject(s.ModelSerializer[Entry]):
    class Meta:
        model = Entry
        fields = ["at", "actor", "action", "subject", "detail"]


class ReviewObject(s.ModelSerializer[Review]):
    reviewer = s.CharField()

    class Meta:
        model = Review
        fields = [
            *("reviewer", "approved", "reason", "candidate_sha256", "evidence_sha256", "at"),
            "personal_data",
        ]


class CommitObject(s.ModelSerializer[Commit]):
    class Meta:
        model = Commit
        fields = ["sha", "branch", "aside", "reverts", "warning", "at"]


class PushObject(s.Serializer[Any]):
    branch, base, commit = s.CharField(), s.CharField(), s.CharField()
    reverts = s.BooleanField(help_text="It is the rollback's.")
    state = s.CharField(help_text="open, merged or closed.")
    pull_request = s.CharField(allow_null=True, help_text="Its address.")
    merged_as = s.CharField(allow_null=True, help_text="The commit that brought it to `base`.")
    note = s.CharField(help_text="How the merged text differs from the tested one.")
    problem = s.CharField(help_text="Why the server could not be asked.")

    def to_representation(self, instance: Push) -> Any:
        return instance.as_json()


class ChangeObject(s.ModelSerializer[Change]):
    author = s.CharField(allow_null=True)
    repository = s.CharField(source="repository_name", help_text="Its name today.")
    branch = s.CharField(help_text="The one that it was last applied on, or empty.")
    sources = s.DictField(allow_null=True)
    unverified = s.SerializerMethodField()
    reviews = ReviewObject(many=True)
    commits = CommitObject(many=True)
    push = PushObject(allow_null=True, help_text="The last branch that went to a git server.")

    class Meta:
        model = Change
        fields = [
            *("id", "run", "title", "author", "repository", "state", "unverified", "sources"),
            "unproven",
            *("branch", "before", "after", "created", "reviews", "commits", "push"),
        ]

    def get_unverified(self, change: Change) -> bool:
        return change.run_id is None


class NewCorrection(s.Serializer[Any]):
    repository = s.CharField()
    title = s.CharField()
    files = s.DictField(child=s.CharField(trim_whitespace=False, allow_blank=True))
    sources = s.ListField(child=s.CharField())
    base = s.CharField(
        help_text="The hash of the commit at which you read the files. If they have changed "
        "since, the correction is refused.",
    )


@extend_schema_field({"type": "string", "format": "binary"})
class Binary(s.FileField):
    pass


class NewUpload(s.Serializer[Any]):
    file = Binary()
    name = s.CharField(default="", allow_blank=True)


class Preview(s.Serializer[Any]):
    columns = s.ListField(child=s.CharField())
    cases = s.IntegerField()
    rows = s.ListField(child=s.ListField(child=s.CharField()))


class SplitRequest(s.Serializer[Any]):
    split = s.DictField(help_text="train, validation, heldout and seed, as in a protocol.")
    columns = s.DictField(required=False)
    encoding = s.CharField(required=False)
    sheet = s.CharField(required=False)


class VersionObject(s.ModelSerializer[Version]):
    reference = s.CharField(source="__str__", help_text="For `data.dataset` in a protocol.")
    reading, ratios, sizes = s.JSONField(), s.JSONField(), s.JSONField()
    findings, sample = s.JSONField(), s.JSONField()

    class Meta:
        model = Version
        fields = [
            *("id", "name", "reference", "sha256", "filename", "created", "reading", "ratios"),
            *("sizes", "findings", "sample"),
        ]


class RepositoryObject(s.ModelSerializer[Repository]):
    class Meta:
        model = Repository
        fields = ["name", *Repository.CONNECTION, "path", "second_person"]

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        names = {"path", *Repository.CONNECTION}
        if self.instance and names.isdisjoint(attrs):
            return attrs
        stored = {name: getattr(self.instance, name, "") for name in names}
        repository = Repository(**stored | attrs)
        with as_refusal():
            repository.clean()
        return attrs | {"path": repository.path}


class Account(s.Serializer[Any]):
    username = s.CharField()
    role = s.ChoiceField(list(ROLES))
    password = s.CharField(write_only=True, trim_whitespace=False)
    is_active = s.BooleanField(default=True)
