from django.urls import include, path

from labapp.extensions.research import views

one_run = [
    path("notebook/", views.notebook, name="notebook"),
    path("plots/<slug:sha>/", views.plot, name="plot"),
    path("ledger/<slug:claim_id>/<int:number>/", views.evidence, name="evidence"),
]

urlpatterns = [path("runs/<slug:run_id>/", include(one_run))]
