from django.contrib import admin
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.views import LogoutView
from django.urls import include, path
from django.views.generic import RedirectView

from labapp.approvals.actions import ACTIONS
from labapp.web.views import accounts, datasets
from labapp.web.views import changes as approvals
from labapp.web.views.claims import claims
from labapp.web.views.home import home
from labapp.web.views.log import log
from labapp.web.views.workers import health, workers

urlpatterns = [
    path("", home, name="home"),
    path("health/", health, name="health"),
    path("login/", accounts.Login.as_view(), name="login"),
    path("logout/", LogoutView.as_view(), name="logout"),
    path("enter/<int:user_id>/<slug:token>/", accounts.enter, name="enter"),
    path("account/", accounts.account, name="account"),
    path("api/v1/", include("labapp.api.urls")),
    path("runs/", include("labapp.web.urls")),
    path("datasets/", datasets.datasets, name="datasets"),
    path("datasets/uploads/<int:upload_id>/", datasets.upload, name="upload"),
    path("datasets/<int:version_id>/", datasets.dataset, name="dataset"),
    path("changes/", approvals.changes, name="changes"),
    *(
        path(f"changes/<slug:change_id>/{name}/", approvals.act, {"action": name}, name=name)
        for name in ACTIONS
    ),
    path("corrections/new/", approvals.new_correction, name="new_correction"),
    path("corrections/<slug:change_id>/", approvals.correction, name="correction"),
    path("claims/", claims, name="claims"),
    path("workers/", workers, name="workers"),
    path("log/", log, name="log"),
    # The admin's own sign-in page would be a way round the throttle.
    path(
        "admin/login/",
        login_not_required(RedirectView.as_view(pattern_name="login", query_string=True)),
    ),
    path("admin/", admin.site.urls),
    path("", include("labapp.extensions.research.urls")),
    path("", include("labapp.extensions.rewrite.urls")),
    path("", include("labapp.sandbox.urls")),
]
