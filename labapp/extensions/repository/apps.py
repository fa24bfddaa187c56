from django.apps import AppConfig


class RepositoryConfig(AppConfig):
    name = "labapp.extensions.repository"
    label = "instruments"  # Its table and its migration were released under this.
