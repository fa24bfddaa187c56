import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import models
from django.urls import reverse

from labapp.base.files import with_home
from labapp.base.lookup import find
from labapp.catalog.models import NAME, Repository
from methods.core.wording import count
from methods.tasks.repository.programs import KINDS


def _mountable(field: str, written: str) -> str:
    path = with_home(written).resolve()
    if not path.is_dir():
        raise ValidationError({field: f"{path} is not a folder."})
    for private in (settings.HOME, Path.home()):
        if private.resolve().is_relative_to(path):
            raise ValidationError({field: f"It holds {private}, which no agent may read."})
    return str(path)


class Environment(models.Model):
    """A folder of dependencies, such as a virtual environment, that tasks may mount read-only."""

    name = models.CharField(max_length=100, unique=True, validators=[NAME])
    path = models.CharField(max_length=1000, help_text="The agent can read all that is in it.")

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    def clean(self) -> None:
        self.path = _mountable("path", self.path)


class Agent(models.Model):
    """A coding agent's program, which repository tasks may run in the place of Assay's loop."""

    name = models.CharField(max_length=100, unique=True, validators=[NAME])
    kind = models.CharField(max_length=20, choices=[(kind, kind) for kind in KINDS])
    program = models.CharField(max_length=1000, help_text="Its path, on every worker.")
    folder = models.CharField(
        max_length=1000,
        blank=True,
        help_text="One that holds the program and all that it needs. The agent can read all of it.",
    )
    arguments = models.JSONField(default=list, blank=True, help_text='Such as ["--verbose"].')

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    def clean(self) -> None:
        # A link stays one: an update moves it, and a virtual environment's Python is one.
        written = with_home(self.program)
        program = written.parent.resolve() / written.name
        if not (program.is_file() and os.access(program, os.X_OK)):
            raise ValidationError({"program": f"{program} is not an executable file."})
        self.program, self.arguments = str(program), self.arguments or []
        self.folder = self.folder and _mountable("folder", self.folder)
        if self.folder and not program.is_relative_to(self.folder):
            raise ValidationError({"folder": f"It does not hold {program}."})
        if not isinstance(self.arguments, list) or not all(
            isinstance(each, str) and "\0" not in each for each in self.arguments
        ):
            raise ValidationError({"arguments": "Give a list of texts."})


def find_agent(name: str) -> Agent:
    return find(Agent, "name", name, "assay agent add")


def find_environment(name: str) -> Environment:
    return find(Environment, "name", name, "assay environment add")


class Dropped(models.TextChoices):
    FIRST = "first", "it has no parent"
    NO_TESTS = "no_tests", "it changes no test file"
    NO_SOURCE = "no_source", "it changes no source"
    UNUSABLE = "unusable", "its files cannot make a task"
    FAILS_AFTER = "fails_after", "its tests fail after it"
    PASSES_BEFORE = "passes_before", "its tests pass before it"
    FLAKY = "flaky", "its tests are flaky"
    LIMIT = "limit", "its tests pass a limit, such as time"
    SAYS_LITTLE = "says_little", "its message says too little"
    GIVES_AWAY = "gives_away", "its message quotes the solution"


class Mining(models.Model):
    """A repository's history, checked under one recipe and environment."""

    repository = models.ForeignKey(Repository, models.CASCADE, related_name="+")
    sha256 = models.CharField(max_length=64)
    recipe = models.JSONField()
    asked = models.JSONField(help_text="The commits of the last command, newest first.")
    started = models.DateTimeField(auto_now=True)

    class Meta:
        ordering = ["-started"]
        constraints = [models.UniqueConstraint("repository", "sha256", name="one_mining_a_recipe")]

    def __str__(self) -> str:
        return f"{self.repository} {self.sha256[:12]}"

    def get_absolute_url(self) -> str:
        return reverse("mining", args=[self.id])

    def rows(self) -> list["MinedCommit"]:
        checked = {row.sha: row for row in self.commits.all()}
        return [checked[sha] for sha in self.asked if sha in checked]

    def summary(self, rows: Sequence["MinedCommit"]) -> str:
        kept, seconds = sum(not row.dropped for row in rows), sum(row.seconds for row in rows)
        left = len(self.asked) - len(rows)
        said = f"Kept {kept:,} of {count(len(rows), 'commit')}, checked in {seconds:,.0f} s."
        return f"{said} Not yet checked: {left:,}." if left else said

    @staticmethod
    def reasons(rows: Sequence["MinedCommit"]) -> list[tuple[str, int]]:
        return Counter(row.get_dropped_display() for row in rows if row.dropped).most_common()


class MinedCommit(models.Model):
    mining = models.ForeignKey(Mining, models.CASCADE, related_name="commits")
    sha = models.CharField(max_length=64)
    subject = models.CharField(max_length=200)
    dropped = models.CharField(max_length=20, choices=Dropped, blank=True)
    detail = models.TextField(blank=True, help_text="The end of what its tests wrote.")
    tests = models.JSONField(default=list, help_text="The test files that verify it.")
    seconds = models.FloatField()
    split = models.CharField(max_length=20, blank=True)
    was_seen = models.BooleanField(default=False, help_text="It has been given to a search.")

    class Meta:
        constraints = [models.UniqueConstraint("mining", "sha", name="one_check_a_commit")]

    def __str__(self) -> str:
        return self.sha

    @property
    def is_sound(self) -> bool:
        """Whether its tests make a task, whatever its text."""
        return self.dropped in ("", Dropped.SAYS_LITTLE, Dropped.GIVES_AWAY)
