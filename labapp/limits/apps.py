from django.apps import AppConfig


class Config(AppConfig):
    name = "labapp.limits"
    label = "gates"  # Its tables and its migrations were released under this.
