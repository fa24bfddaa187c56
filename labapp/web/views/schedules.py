from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from labapp.accounts.roles import require
from labapp.evidence.series import MOST_POINTS, series_of
from labapp.lifecycle.scheduling import add_schedule, remove_schedule
from labapp.runs.models import find_run
from labapp.schedules.models import Schedule, find_schedule
from labapp.web.helpers import allowed, refusals_as_messages
from labapp.web.unsaved_forms import back_to


@allowed("view")
def schedules(request: HttpRequest) -> HttpResponse:
    if request.method == "POST":
        return _change(request)
    plotted = [(each, series_of(each.runs[:MOST_POINTS])) for each in Schedule.objects.all()]
    return render(request, "schedules/list.html", {"schedules": plotted})


def _change(request: HttpRequest) -> HttpResponse:
    user, given = require(request.user, "run"), request.POST.dict()
    if "remove" in given:
        with refusals_as_messages(request):
            remove_schedule(find_schedule(str(given["remove"])), user)
        return redirect("schedules")
    name, every, usd, run_id = (
        str(given.get(k, "")) for k in ("name", "every", "monthly_usd", "run")
    )
    run = find_run(run_id)
    with refusals_as_messages(request):
        return redirect(add_schedule(name, run, every, usd, user))
    return back_to(request, run)
