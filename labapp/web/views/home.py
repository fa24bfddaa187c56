"""The home page, and the log of what everyone has done."""

from django.db.models import Count, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from labapp.approvals.models import Change, State
from labapp.base.audit.models import Entry
from labapp.base.lookup import has_words
from labapp.catalog.models import Repository, listed_models
from labapp.datasets.models import Version
from labapp.evidence.queries import listed_runs
from labapp.limits.models import Charge, this_month, total
from labapp.limits.spending import all_priced
from labapp.runs.models import Run, Status
from labapp.web.helpers import allowed, page_of
from labapp.workers.queue import unattended

SHOWN = 8


@allowed("view")
def home(request: HttpRequest) -> HttpResponse:
    under_way = Q(status__in=[Status.QUEUED, Status.RUNNING, Status.PAUSED])
    totals = Run.objects.without_tries().aggregate(
        runs=Count("id"),
        under_way=Count("id", filter=under_way),
        demos=Count("id", filter=~Q(demo="")),
    )
    waiting = Change.objects.filter(state__in=[State.WAITING, State.APPROVED])
    listed = waiting.select_related("run", "repository")
    context = {
        "totals": totals,
        "unattended": unattended(),
        "all_priced": all_priced(),
        "spent": total(Charge.objects.all()),
        "spent_lately": total(Charge.objects.filter(month=this_month())),
        "waiting_count": waiting.count(),
        "waiting": listed.defer("run__metrics", "run__source")[:SHOWN],
        "under_way": listed_runs().filter(under_way)[:SHOWN],
        "ended": listed_runs().exclude(under_way).order_by("-ended")[:SHOWN],
    }
    if not totals["runs"]:
        context |= {
            "has_model": listed_models().exists(),
            "has_repository": Repository.objects.exists(),
            "has_dataset": Version.objects.exists(),
        }
    elif totals["demos"] == totals["runs"]:
        context["demo"] = listed_runs().first()
    return render(request, "home.html", context)


@allowed("view")
def log(request: HttpRequest) -> HttpResponse:
    matching = has_words(request.GET.get("q", ""), "actor", "action", "subject", "detail")
    page = page_of(request, Entry.objects.filter(matching))
    subjects = [entry.subject for entry in page]
    context = {
        "page": page,
        "runs": set(Run.objects.filter(id__in=subjects).values_list("id", flat=True)),
        "corrections": set(
            Change.objects.filter(run=None, id__in=subjects).values_list("id", flat=True)
        ),
    }
    return render(request, "audit/log.html", context)
