from datetime import timedelta

from django.db.models import Count, Q, Sum
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone

from labapp.approvals.models import Change, State
from labapp.catalog.models import Repository, listed_models
from labapp.datasets.models import Version
from labapp.evidence.queries import listed_runs
from labapp.journal.models import Call
from labapp.runs.models import TRY, Run, Status
from labapp.web.helpers import allowed
from labapp.workers.queue import unattended

SHOWN = 8


@allowed("view")
def home(request: HttpRequest) -> HttpResponse:
    running = Q(status=Status.RUNNING)
    under_way = Q(status__in=[Status.QUEUED, Status.RUNNING, Status.PAUSED])
    recent = Q(created__gte=timezone.now() - timedelta(days=30))
    totals = Run.objects.aggregate(
        runs=Count("id", filter=~Q(method=TRY)),
        under_way=Count("id", filter=under_way & ~Q(method=TRY)),
        spent=Sum("picodollars", filter=~running, default=0),
        spent_lately=Sum("picodollars", filter=recent & ~running, default=0),
    )
    calls = Call.objects.filter(run__in=Run.objects.filter(running))
    live = calls.aggregate(spent=Sum("picodollars", default=0))["spent"]
    waiting = Change.objects.filter(state__in=[State.WAITING, State.APPROVED])
    context = {
        "totals": totals,
        "unattended": unattended(),
        "spent": totals["spent"] + live,
        "spent_lately": totals["spent_lately"] + live,
        "waiting_count": waiting.count(),
        "waiting": waiting.select_related("run").defer("run__metrics", "run__source")[:SHOWN],
        "under_way": listed_runs().filter(under_way)[:SHOWN],
        "ended": listed_runs().exclude(under_way)[:SHOWN],
    }
    if not totals["runs"]:
        context |= {
            "has_model": listed_models().exists(),
            "has_repository": Repository.objects.exists(),
            "has_dataset": Version.objects.exists(),
        }
    return render(request, "home.html", context)
