from pathlib import Path

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import models

from labapp.base.lookup import find
from labapp.catalog.models import NAME


class Environment(models.Model):
    """A folder of dependencies, such as a virtual environment, that tasks may mount read-only."""

    name = models.CharField(max_length=100, unique=True, validators=[NAME])
    path = models.CharField(max_length=1000, help_text="The agent can read all that is in it.")

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    def clean(self) -> None:
        path = Path(self.path).expanduser().resolve()
        if not path.is_dir():
            raise ValidationError({"path": f"{path} is not a folder."})
        for private in (settings.HOME, Path.home()):
            if private.resolve().is_relative_to(path):
                raise ValidationError({"path": f"It holds {private}, which no agent may read."})
        self.path = str(path)


def find_environment(name: str) -> Environment:
    return find(Environment, "name", name, "assay environment add")
