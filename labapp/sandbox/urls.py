from django.urls import path

from labapp.web.views.transcript import transcript

urlpatterns = [path("runs/<slug:run_id>/transcript/", transcript, name="transcript")]
