from dataclasses import asdict
from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers as s
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from labapp.accounts.roles import require
from labapp.api import serializers as shapes
from labapp.api.base import Endpoint, valid
from labapp.evidence.next_steps import inbox_status, next_steps
from labapp.evidence.run_object import run_object
from labapp.inboxes.models import find_inbox
from labapp.lifecycle.controls import Proposal, queue
from labapp.lifecycle.going_on.extending import cases_named, propose_extension
from labapp.lifecycle.going_on.rescoring import propose_rescoring
from labapp.lifecycle.going_on.waiting import stop_waiting, wait_on
from labapp.protocols.sources import Sources
from labapp.runs.models import find_run
from methods.core.canonical import canonical

ROWS = "cases.jsonl"
STARTED = {201: shapes.RunObject, 400: shapes.Error, 409: shapes.Error}


class Limited(s.Serializer[Any]):
    calls = s.IntegerField(default=None, help_text="By default, each limit is the run's own.")
    usd = s.CharField(default=None)


class Planned(Limited):
    plan = s.BooleanField(default=False, help_text="Give the plan, and start nothing.")


class MoreCases(Planned):
    cases = s.JSONField(default=None, help_text="A list of rows, a data set, or an uploaded file.")

    def validate_cases(self, cases: object) -> object:
        if not isinstance(cases, str | list | None):
            raise s.ValidationError("Give a list of rows, or a name.")
        return cases


class NewScorer(Planned):
    scorer = s.JSONField(default=None, help_text="As a protocol has it.")
    calibration = s.CharField(default="", help_text="An uploaded file, or labels:RUN.")
    judge = s.CharField(default="", help_text="A model, if not the run's own judge.")


class OnInbox(Limited):
    inbox = s.CharField()


class NextStepObject(s.Serializer[Any]):
    action = s.CharField()
    text = s.CharField()
    command = s.CharField()
    run = s.CharField()


class NextSteps(s.Serializer[Any]):
    steps = NextStepObject(many=True)
    waiting = s.CharField(help_text="What it waits for, or why it has stopped.")


def _budget(given: dict[str, Any]) -> dict[str, Any]:
    return {name: given[name] for name in ("calls", "usd")}


def _next_steps(name: str) -> Response:
    run = find_run(name)
    return Response({"steps": list(map(asdict, next_steps(run))), "waiting": inbox_status(run)})


class GoesOn(Endpoint):
    def _start(self, proposal: Proposal, given: dict[str, Any]) -> Response:
        if given["plan"]:
            return Response(proposal.plan.model_dump(mode="json"))
        return Response(run_object(queue(proposal, require(self.request.user, "run"))), 201)

    @extend_schema(responses=NextSteps)
    @action(detail=True, filterset_class=None, url_path="next-steps")
    def next_steps(self, request: Request, pk: str) -> Response:
        """What can be done about an open verdict, cheapest first."""
        return _next_steps(pk)

    @extend_schema(request=MoreCases, responses=STARTED)
    @action(detail=True, methods=["post"])
    def extend(self, request: Request, pk: str) -> Response:
        """Queue a run that tests the same candidate on the old cases and on these."""
        given, user, sources = (
            valid(MoreCases, request),
            require(request.user, "run"),
            Sources(None),
        )
        if isinstance(name := given["cases"], list):
            sources = Sources(None, {ROWS: "\n".join(map(canonical, name)).encode()})
            name = ROWS
        data = cases_named(name, sources) if name else None
        return self._start(
            propose_extension(find_run(pk), data, sources, _budget(given), user), given
        )

    @extend_schema(request=NewScorer, responses=STARTED)
    @action(detail=True, methods=["post"])
    def rescore(self, request: Request, pk: str) -> Response:
        """Queue a run that scores this one's replies again, or certifies its judge."""
        given, user = valid(NewScorer, request), require(request.user, "run")
        changes = (given["scorer"], given["calibration"], given["judge"], _budget(given))
        return self._start(propose_rescoring(find_run(pk), Sources(None), *changes, user), given)

    @extend_schema(request=OnInbox, responses={200: NextSteps, 409: shapes.Error})
    @action(detail=True, methods=["post"])
    def wait(self, request: Request, pk: str) -> Response:
        """Extend it whenever enough has arrived in an inbox, within one budget for all of that."""
        given, user = valid(OnInbox, request), require(request.user, "run")
        wait_on(find_run(pk), find_inbox(given["inbox"]), _budget(given), user)
        return _next_steps(pk)

    @extend_schema(request=None, responses={200: NextSteps, 409: shapes.Error})
    @action(detail=True, methods=["post"], url_path="stop-waiting")
    def stop_waiting(self, request: Request, pk: str) -> Response:
        stop_waiting(find_run(pk), require(request.user, "run"))
        return _next_steps(pk)
