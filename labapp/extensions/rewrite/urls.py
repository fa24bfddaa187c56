from django.urls import path

from labapp.extensions.rewrite import views

urlpatterns = [
    path("runs/<str:run_id>/rewrites/", views.turns, name="rewrites"),
    path("runs/<str:run_id>/rewrites.jsonl", views.export, name="rewrites_export"),
]
