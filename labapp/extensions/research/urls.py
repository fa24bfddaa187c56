from django.urls import path

from labapp.extensions.research import views

urlpatterns = [path("runs/<slug:run_id>/notebook/", views.notebook, name="notebook")]
