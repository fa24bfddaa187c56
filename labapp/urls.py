from django.apps import apps
from django.contrib import admin
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.views import LogoutView
from django.urls import include, path
from django.views.generic import RedirectView

from labapp.approvals.actions import ACTIONS
from labapp.base.extensions import modules_named
from labapp.evidence.reports import DOWNLOADS
from labapp.lifecycle.controls import CONTROLS
from labapp.web.views import (
    accounts,
    changes,
    claims,
    datasets,
    erasing,
    evidence,
    failures,
    generated,
    going_on,
    home,
    inboxes,
    intake,
    labels,
    log_checks,
    new_run,
    prompts,
    runs,
    schedules,
    spend,
    verdicts,
    workbench,
    workers,
)

handler400 = "labapp.web.failures.bad_request"
handler500 = "labapp.web.failures.server_error"

one_run = [
    path("", runs.run, name="run"),
    path("candidates/<slug:sha>/", runs.candidate, name="candidate"),
    path("verify/", runs.verify_run, name="verify"),
    path("extend/", going_on.extend, name="extend"),
    path("rescore/", going_on.rescore, name="rescore"),
    path("wait/", going_on.wait, name="wait"),
    path("stop-waiting/", going_on.stop, name="stop_waiting"),
    path("cases/", evidence.cases, name="cases"),
    path("cases/open/", evidence.open_listed, name="open_cases"),
    path("failures/", failures.sort_failures, name="failures"),
    path("labels/", labels.labels, name="labels"),
    path("labels.csv", labels.sheet, name="labels.csv"),
    path("labels/upload/", labels.upload_sheet, name="upload_labels"),
    path("trial/", evidence.trial, name="trial"),
    path("trials/", evidence.trials, name="trials"),
    path("steps/", evidence.steps, name="steps"),
    path("step/", evidence.step, name="step"),
    path("blobs/<slug:sha>/text/", evidence.file, name="file"),
    path("blobs/<slug:sha>/", evidence.blob, name="blob"),
    path("images/<slug:sha>/", evidence.image, name="image"),
    path("ledger/", claims.ledger, name="ledger"),
    path("ledger/<slug:claim_id>/<int:number>/", claims.evidence, name="evidence"),
    path("plots/<slug:sha>/", claims.plot, name="plot"),
    path("transcript/", evidence.transcript, name="transcript"),
    path("review/", changes.review, name="review"),
    path("report/", runs.report, name="report"),
    path("erase/", erasing.run, name="erase"),
    path("export/", runs.export, name="export"),
    *(path(name, runs.report_file, {"name": name}, name=name) for name in DOWNLOADS),
    *(path(f"{name}/", runs.control, {"action": name}, name=name) for name in CONTROLS),
]

urlpatterns = [
    path("", home.home, name="home"),
    path("health/", workers.health, name="health"),
    path("login/", accounts.Login.as_view(), name="login"),
    *([path("login/oidc/", include("labapp.web.oidc"))] if apps.is_installed("allauth") else []),
    path("logout/", LogoutView.as_view(), name="logout"),
    path("enter/<int:user_id>/<slug:token>/", accounts.enter, name="enter"),
    path("account/", accounts.account, name="account"),
    path("api/commands/", include("labapp.console.remote.views")),
    path("api/v1/", include("labapp.api.urls")),
    path("api/inbox/<str:name>", intake.intake, name="intake"),
    path("api/inbox/<str:name>/", intake.intake),
    *(
        path(f"api/inbox/<str:name>/v1/{signal}", intake.intake, {"signal": signal})
        for signal in ("traces", "logs", "metrics")
    ),
    path("runs/", runs.runs, name="runs"),
    path("runs/verdict/", verdicts.verdict, name="verdict"),
    path("runs/new/", new_run.new_run, name="new_run"),
    path("runs/new/yaml/", new_run.new_run_from_yaml, name="new_run_yaml"),
    path("runs/<slug:run_id>/", include(one_run)),
    path("datasets/", datasets.datasets, name="datasets"),
    path("datasets/check-log/", log_checks.check, name="check_log"),
    path("datasets/new-inbox/", inboxes.new_inbox, name="new_inbox"),
    path("datasets/inboxes/<str:name>/", inboxes.inbox, name="inbox"),
    path("datasets/inboxes/<str:name>/remove/", inboxes.remove, name="remove_inbox"),
    path("datasets/sessions/<slug:session_id>/", inboxes.erase_session, name="erase_session"),
    path("datasets/uploads/<int:upload_id>/", datasets.upload, name="upload"),
    path("datasets/<int:version_id>/", datasets.dataset, name="dataset"),
    path("datasets/<int:version_id>/answers/", datasets.answers, name="answers"),
    path("datasets/<int:version_id>/split/", datasets.resplit, name="resplit"),
    path("datasets/generate/", generated.generate, name="generate"),
    path("datasets/<int:version_id>/check/", generated.check, name="check_cases"),
    path("datasets/<int:version_id>/download/", generated.cases_file, name="generated_file"),
    path("workbench/", workbench.workbench, name="workbench"),
    path("workbench/draft/", workbench.send_draft, name="send_draft"),
    path("workbench/<slug:try_id>/", workbench.one_try, name="try"),
    path("prompts/", prompts.prompts, name="prompts"),
    path("prompts/<int:repository_id>/", prompts.prompt, name="history"),
    path("schedules/", schedules.schedules, name="schedules"),
    path("datasets/<int:version_id>/delete/", erasing.dataset, name="delete_dataset"),
    path("datasets/uploads/<int:upload_id>/delete/", erasing.dataset),
    path("find/", erasing.find, name="find"),
    path("changes/", changes.changes, name="changes"),
    *(
        path(f"changes/<slug:change_id>/{name}/", changes.act, {"action": name}, name=name)
        for name in ACTIONS
    ),
    path("changes/<slug:change_id>/patch/", changes.patch, name="patch"),
    path("corrections/new/", changes.new_correction, name="new_correction"),
    path("corrections/<slug:change_id>/", changes.correction, name="correction"),
    path("claims/", claims.claims, name="claims"),
    path("workers/", workers.workers, name="workers"),
    path("spend/", spend.spend, name="spend"),
    path("spend.csv", spend.sheet, name="spend.csv"),
    path("log/", home.log, name="log"),
    # The admin's own sign-in page would be a way round the throttle.
    path(
        "admin/login/",
        login_not_required(RedirectView.as_view(pattern_name="login", query_string=True)),
    ),
    path("admin/", admin.site.urls),
    *(path("", include(module)) for module in modules_named("urls")),
]
