"""The page on which expected answers are added and corrected."""

from urllib.parse import urlencode

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse

from labapp.accounts.roles import require
from labapp.datasets.answers import is_sealed, open_cases, save_answers, unseal
from labapp.datasets.models import Version
from labapp.web.helpers import page_of, refusals_as_messages
from methods.core.cases import SPLITS

FIELD = "answer-"


def answers(request: HttpRequest, version_id: int) -> HttpResponse:
    user, version = require(request.user, "run"), get_object_or_404(Version, pk=version_id)
    split = next((each for each in SPLITS if each == request.GET.get("split")), SPLITS[0])
    typed = {
        name.removeprefix(FIELD): text.replace("\r\n", "\n").strip()
        for name, text in request.POST.dict().items()
        if name.startswith(FIELD)
    }
    if "unseal" in request.POST:
        unseal(user, version)
        return redirect(request.get_full_path())
    if request.method == "POST":
        with refusals_as_messages(request):
            saved = save_answers(user, version, typed)
            messages.success(
                request, "Nothing was changed." if saved == version else f"Saved as {saved}."
            )
            return redirect(
                f"{reverse('answers', args=[saved.pk])}?{urlencode(request.GET.dict())}"
            )
    sealed, bare_only = is_sealed(user, version, split), bool(request.GET.get("unanswered"))
    cases = [] if sealed else open_cases(user, version, split)
    bare = [each for each in cases if not each.case.expected.strip()]
    page = page_of(request, bare if bare_only else cases)
    context = {
        "version": version,
        "split": split,
        "splits": [(each, version.sizes[each]["cases"]) for each in SPLITS],
        "sealed": sealed,
        "hidden": 0 if sealed else version.sizes[split]["cases"] - len(cases),
        "unanswered": len(bare),
        "bare_only": bare_only,
        "page": page,
        "rows": [(each, typed.get(each.case.id, each.case.expected)) for each in page],
    }
    return render(request, "datasets/answers.html", context)
