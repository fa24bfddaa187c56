from django.contrib import admin

from labapp.extensions.repository.models import Environment

admin.site.register(Environment, list_display=["name", "path"])
