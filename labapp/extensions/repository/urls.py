from django.urls import path

from labapp.extensions.repository import views

urlpatterns = [
    path("minings/", views.minings, name="minings"),
    path("minings/<int:mining_id>/", views.mining, name="mining"),
]
