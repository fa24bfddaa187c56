from dataclasses import asdict
from typing import Any

from django.http import FileResponse, HttpResponse
from django.shortcuts import get_object_or_404
from drf_spectacular.plumbing import resolve_type_hint
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiExample, OpenApiParameter, extend_schema
from rest_framework import serializers as s
from rest_framework.decorators import action
from rest_framework.fields import BooleanField
from rest_framework.request import Request
from rest_framework.response import Response

from labapp.accounts.roles import require
from labapp.api import serializers as shapes
from labapp.api.base import Endpoint, valid
from labapp.api.changes import Reviewable
from labapp.api.erasing import Erasable
from labapp.api.going_on import GoesOn
from labapp.approvals.actions import ACTIONS
from labapp.approvals.models import Change, change_of
from labapp.evidence import queries
from labapp.evidence.opened_cases import open_cases, open_steps
from labapp.evidence.queries import CASE_FILTERS, listed_pairs, matching_cases, visible_steps
from labapp.evidence.run_object import run_object, with_summaries
from labapp.evidence.secrets import shown_protocol, shown_step
from labapp.evidence.verify import verify
from labapp.journal.inspection import StepObject
from labapp.labels.labelling import Standing, give_labels, open_pairs
from labapp.labels.models import BlindPair, Choice
from labapp.lifecycle.controls import CONTROLS, propose, resume, start
from labapp.lifecycle.drafting import as_yaml, clone
from labapp.protocols.first_request import plan_object
from labapp.protocols.plan import Plan
from labapp.protocols.sources import Sources
from labapp.runs.models import Run, find_run
from labapp.web.downloads import download, export_download, report_download
from labapp.web.filters import RunFilter
from methods.core.diff import diff_bundles
from methods.core.registry import WRITTEN_METHOD

POST: dict[str, Any] = {"detail": True, "methods": ["post"]}
GET: dict[str, Any] = {"detail": True, "filterset_class": None}

EXAMPLE = OpenApiExample(
    "A comparison",
    description="Put in the names of one of your models and one of your data sets.",
    request_only=True,
    value={
        "protocol": {
            "question": "Does asking for the label alone help?",
            "method": WRITTEN_METHOD,
            "models": {"target": "MODEL"},
            "baseline": {"text": {"prompt.md": "Label the message."}},
            "candidate": {"text": {"prompt.md": "Label the message. Give the label alone."}},
            "data": {"dataset": "DATASET"},
            "budget": {"calls": 2000},
        }
    },
)


class WaitingPair(s.ModelSerializer[BlindPair]):
    pair = s.CharField(source="name")

    class Meta:
        model = BlindPair
        fields = ["pair", "input", "left", "right"]


class Choices(s.Serializer[Any]):
    choices = s.DictField(
        child=s.ChoiceField(Choice.values, allow_null=True),
        help_text="By pair. Null withdraws yours.",
    )


class LabelsSoFar(s.Serializer[Any]):
    pairs = s.IntegerField()
    left = s.IntegerField(help_text="Those with no label yet. At 0, resume the run.")
    agreement = s.FloatField(source="so_far.agreement", allow_null=True)


class Labelled(Endpoint):
    @extend_schema(responses=WaitingPair(many=True))
    @action(detail=True, filterset_class=None)
    def pairs(self, request: Request, pk: str) -> Response:
        """The blind pairs that wait for people."""
        return self.paged(open_pairs(find_run(pk)), WaitingPair)

    @extend_schema(request=Choices, responses=LabelsSoFar)
    @action(detail=True, methods=["post"])
    def labels(self, request: Request, pk: str) -> Response:
        """Record your choices, all or none."""
        give_labels(run := find_run(pk), request.user, valid(Choices, request)["choices"])
        return Response(LabelsSoFar(Standing.of(run)).data)


def protocol_text(request: Request) -> str:
    protocol = valid(shapes.ProtocolText, request)["protocol"]
    return protocol if isinstance(protocol, str) else as_yaml(protocol)


class Runs(Reviewable, Labelled, GoesOn, Erasable):
    """Runs, with their controls, their evidence and their review."""

    queryset = with_summaries()
    serializer_class = shapes.RunObject
    filterset_class = RunFilter
    needs = {
        **dict.fromkeys(["create", "plan", "pairs", "labels", *CONTROLS], "run"),
        **dict.fromkeys(["extend", "rescore", "wait", "stop_waiting"], "run"),
        **dict.fromkeys(ACTIONS, "review"),
        "verify": "view",
    }

    def get_object(self) -> Run:
        return find_run(self.kwargs["pk"])

    def change(self) -> Change:
        return change_of(self.get_object())

    @extend_schema(
        request=shapes.ProtocolText,
        examples=[EXAMPLE],
        responses={201: shapes.RunObject, 200: shapes.RunObject, 400: shapes.Error},
        parameters=[OpenApiParameter("Idempotency-Key", str, OpenApiParameter.HEADER)],
    )
    def create(self, request: Request) -> Response:
        """Freeze a protocol and queue it. With a key that was used before, give that run."""
        author, key = require(request.user, "run"), request.headers.get("Idempotency-Key", "")
        run, created = start(protocol_text(request), Sources(None), author, key)
        return Response(run_object(run), 201 if created else 200)

    @extend_schema(
        request=shapes.ProtocolText, examples=[EXAMPLE], responses={200: Plan, 400: shapes.Error}
    )
    @action(detail=False, methods=["post"])
    def plan(self, request: Request) -> Response:
        """Audit a protocol and give its plan, with the body of one `request`. Spends nothing."""
        proposal = propose(protocol_text(request), Sources(None), require(request.user, "run"))
        return Response(plan_object(proposal.plan, proposal.experiment))

    def _control(self, request: Request, pk: str) -> Response:
        CONTROLS[self.action](find_run(pk), require(request.user, "run"))
        return self.retrieve(request, pk)

    @extend_schema(request=None)
    @action(**POST)
    def pause(self, request: Request, pk: str) -> Response:
        return self._control(request, pk)

    @extend_schema(
        request=None,
        parameters=[OpenApiParameter("anyway", bool, description="Even while others label.")],
    )
    @action(**POST)
    def resume(self, request: Request, pk: str) -> Response:
        anyway = request.query_params.get("anyway", "").lower() in BooleanField.TRUE_VALUES
        resume(find_run(pk), require(request.user, "run"), anyway)
        return self.retrieve(request, pk)

    @extend_schema(request=None)
    @action(**POST)
    def cancel(self, request: Request, pk: str) -> Response:
        return self._control(request, pk)

    @extend_schema(request=None, responses={200: shapes.Verification, 409: shapes.Error})
    @action(**POST)
    def verify(self, request: Request, pk: str) -> Response:
        return Response(asdict(verify(find_run(pk))))

    @extend_schema(responses=OpenApiTypes.OBJECT)
    @action(**GET)
    def protocol(self, request: Request, pk: str) -> Response:
        """As frozen, as written, and as a text that starts a run like it."""
        run = find_run(pk)
        texts = {"source": run.source, "clone": clone(run)}
        return Response({"frozen": shown_protocol(run), "plan": run.plan, **texts})

    @extend_schema(
        responses=shapes.CasePairObject(many=True),
        parameters=[
            OpenApiParameter("show", enum=list(CASE_FILTERS)),
            OpenApiParameter("q"),
            OpenApiParameter("text", bool, description="False: ids, slices and scores alone."),
        ],
    )
    @action(**GET)
    def cases(self, request: Request, pk: str) -> Response:
        """The held-out cases that the confirmation has used. Getting their text opens them."""
        run, query = find_run(pk), request.query_params
        page = self.paginate_queryset(
            matching_cases(run, query.get("show", ""), query.get("q", ""))
        )
        pairs = listed_pairs(run, page or ())
        if query.get("text", "").lower() in BooleanField.FALSE_VALUES:
            return self.get_paginated_response(shapes.ScoredPairObject(pairs, many=True).data)
        open_cases(run, [pair.baseline.position for pair in pairs], request.user)
        return self.get_paginated_response(shapes.CasePairObject(pairs, many=True).data)

    @extend_schema(responses=shapes.StepRow(many=True), parameters=[OpenApiParameter("under")])
    @action(**GET)
    def steps(self, request: Request, pk: str) -> Response:
        """With their results, so a held-out case's steps open it."""
        run, under = find_run(pk), request.query_params.get("under", "")
        steps = visible_steps(run).filter(key__startswith=under).order_by("id")
        response = self.paged(steps, shapes.StepRow)
        open_steps(run, [step["key"] for step in response.data["results"]], request.user)
        return response

    @extend_schema(
        responses={200: resolve_type_hint(StepObject)},
        parameters=[OpenApiParameter("key", required=True)],
    )
    @action(**GET)
    def step(self, request: Request, pk: str) -> Response:
        """One step's exact request, its reply, and each attempt."""
        run, key = find_run(pk), request.query_params.get("key", "")
        step = get_object_or_404(visible_steps(run), key=key)
        open_steps(run, [key], request.user)
        return Response(shown_step(run, step))

    @extend_schema(responses=shapes.CandidateRow(many=True))
    @action(**GET)
    def candidates(self, request: Request, pk: str) -> Response:
        """With their search scores, which are not evidence."""
        return self.paged(find_run(pk).candidates.all(), shapes.CandidateRow)

    @extend_schema(responses=shapes.BundleObject)
    @action(**GET, url_path="bundles/(?P<sha>[0-9a-f]{64})")
    def bundle(self, request: Request, pk: str, sha: str) -> Response:
        """A candidate's files, and its difference from the baseline."""
        bundle, baseline = queries.bundle_and_parent(find_run(pk), sha)
        files = {path: data.decode(errors="replace") for path, data in bundle.files.items()}
        diff = "\n".join(map(str, diff_bundles(baseline, bundle)))
        return Response({"sha256": sha, "files": files, "diff": diff})

    @extend_schema(responses={(200, "application/octet-stream"): OpenApiTypes.BINARY})
    @action(**GET, url_path="blobs/(?P<sha>[0-9a-f]{64})")
    def blob(self, request: Request, pk: str, sha: str) -> HttpResponse:
        return download(queries.blob(find_run(pk), sha), sha, "application/octet-stream")

    @extend_schema(responses={(200, "*/*"): OpenApiTypes.BINARY})
    @action(**GET, url_path=r"files/(?P<name>report\.md|report\.json|cases\.csv)")
    def file(self, request: Request, pk: str, name: str) -> HttpResponse:
        """report.md, report.json or cases.csv."""
        return report_download(find_run(pk), name, request.user)

    @extend_schema(responses={(200, "application/zip"): OpenApiTypes.BINARY, 409: shapes.Error})
    @action(**GET)
    def export(self, request: Request, pk: str) -> FileResponse:
        """The evidence as a zip, for `assay verify FILE`."""
        return export_download(find_run(pk), request.user)
