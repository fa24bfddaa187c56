from django.urls import include, path

from labapp.evidence.reports import DOWNLOADS
from labapp.lifecycle.controls import CONTROLS
from labapp.web.views import evidence, report
from labapp.web.views import new_run as new
from labapp.web.views import runs as overview
from labapp.web.views.changes import review
from labapp.web.views.claims import ledger

one_run = [
    path("", overview.run, name="run"),
    path("candidates/<slug:sha>/", overview.candidate, name="candidate"),
    path("verify/", overview.verify_run, name="verify"),
    path("cases/", evidence.cases, name="cases"),
    path("trial/", evidence.trial, name="trial"),
    path("steps/", evidence.steps, name="steps"),
    path("step/", evidence.step, name="step"),
    path("blobs/<slug:sha>/", evidence.blob, name="blob"),
    path("ledger/", ledger, name="ledger"),
    path("review/", review, name="review"),
    path("report/", report.report, name="report"),
    path("export/", report.export, name="export"),
    *(path(name, report.report_file, {"name": name}, name=name) for name in DOWNLOADS),
    *(path(f"{name}/", overview.control, {"action": name}, name=name) for name in CONTROLS),
]

urlpatterns = [
    path("", overview.runs, name="runs"),
    path("new/", new.new_run, name="new_run"),
    path("new/yaml/", new.new_run_from_yaml, name="new_run_yaml"),
    path("<slug:run_id>/", include(one_run)),
]
