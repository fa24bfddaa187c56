from django.contrib.auth.decorators import login_not_required
from django.db.models import Sum
from django.db.models.functions import Now
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.views.decorators.cache import never_cache

from labapp.catalog.models import listed_models
from labapp.limits.models import Charge, ConcurrencyShare, RateLimit, this_month
from labapp.runs.models import HELD, Run
from labapp.web.helpers import allowed
from labapp.workers.celery import broker_problem
from labapp.workers.heartbeats import health as read_health
from labapp.workers.models import Worker, live_workers
from labapp.workers.queue import overlooked, waiting

SHOWN = 50
BRIEF = ("id", "question", "method", "status", "worker", "queued_at", "reason")


@login_not_required
@never_cache
def health(request: HttpRequest) -> HttpResponse:
    """A load balancer asks plainly, since pages work with no worker. A monitor adds `?strict`."""
    found = read_health()
    sound = found["status"] == "ok" if "strict" in request.GET else found["status"] != "down"
    return JsonResponse(found, status=200 if sound else 503)


@allowed("view")
def workers(request: HttpRequest) -> HttpResponse:
    alive, held = set(live_workers()), list(Run.objects.filter(HELD).only(*BRIEF))
    context = {
        "workers": [
            (worker, worker in alive, [run for run in held if run.worker == worker.name])
            for worker in Worker.objects.all()
        ],
        "any_alive": bool(alive),
        "in_terminals": [run for run in held if not run.worker],
        "broker_down": bool(broker_problem()),
        "overlooked": overlooked(),
        "queue": waiting().only(*BRIEF)[:SHOWN],
        "queued": waiting().count(),
        "models": _loads(),
    }
    return render(request, "workers/page.html", context)


def _loads() -> list[dict[str, object]]:
    shares = ConcurrencyShare.objects.filter(run__in=Run.objects.filter(HELD)).values_list("model")
    wanted = dict(shares.annotate(Sum("wanted")))
    charges = Charge.objects.filter(month=this_month()).values_list("model")
    spent = dict(charges.annotate(Sum("picodollars")))
    closed = dict(
        RateLimit.objects.filter(closed_until__gt=Now()).values_list("model", "closed_until")
    )
    return [
        {
            "model": model,
            "wanted": wanted.get(model.identity, 0),
            "spent": int(spent.get(model.identity, 0)),
            "closed_until": closed.get(model.identity),
        }
        for model in listed_models()
    ]
