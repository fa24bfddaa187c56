from django.contrib import admin

from labapp.extensions.repository.models import Agent, Environment

admin.site.register(Agent, list_display=["name", "kind", "program"])
admin.site.register(Environment, list_display=["name", "path"])
