from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from labapp.accounts.roles import require
from labapp.accounts.users import find_user
from labapp.catalog.models import listed_models
from labapp.limits.caps import ceiling_of, of_model, set_cap
from labapp.limits.models import Cap, this_month
from labapp.limits.spending import all_priced, lines, summed
from labapp.web.downloads import spend_download
from labapp.web.helpers import allowed, refusals_as_messages
from methods.core.errors import AssayError


@allowed("view")
def spend(request: HttpRequest) -> HttpResponse:
    if request.method == "POST":
        admin, given = require(request.user, "administer"), request.POST
        with refusals_as_messages(request):
            if "remove" in given:
                name, usd = given["remove"], None
            else:
                name, usd = given.get("person", ""), given.get("usd", "").strip()
            if usd == "":
                raise AssayError("Give the cap in dollars a month.")
            set_cap(find_user(str(name)) if name else None, usd, admin)
        return redirect("spend")
    of_month = lines(month := request.GET.get("month") or this_month())
    caps = list(map(ceiling_of, Cap.objects.select_related("person")))
    context = {
        "month": month,
        "all_priced": all_priced(),
        "months": summed(lines(), "month"),
        "total": sum(line.picodollars for line in of_month),
        "parts": [(by, summed(of_month, by)) for by in ("person", "model")],
        "caps": [*caps, *(each for model in listed_models() for each in of_model(model))],
        "removable": Cap.objects.select_related("person"),
        "people": User.objects.filter(is_active=True).order_by("username"),
    }
    return render(request, "spend/page.html", context)


@allowed("view")
def sheet(request: HttpRequest) -> HttpResponse:
    return spend_download(request.GET.get("month", ""))
