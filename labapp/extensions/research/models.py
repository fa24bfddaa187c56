import os
import re
import shlex
from pathlib import Path

from django.core.exceptions import ValidationError
from django.core.validators import RegexValidator
from django.db import models
from django.utils import timezone

from labapp.base.artifacts import store
from labapp.base.files import with_home
from labapp.base.lookup import find
from labapp.catalog.validators import VARIABLE, validate_base_url
from labapp.fields import JsonText, Text
from labapp.protocols.sources import read_folder
from labapp.sandbox.installed import installed_hash
from labapp.sandbox.layout import Mount
from labapp.sandbox.running import try_command
from methods.core import sandbox
from methods.core.canonical import digest
from methods.core.errors import AssayError
from methods.core.wording import one_line, shorten
from methods.research.inputs import Skill

WORD = RegexValidator(r"\A[A-Za-z][A-Za-z0-9_.-]*\Z", "Use a letter, then letters, digits . _ -")
# The sandbox has its own of these, which a mount would cover.
RESERVED = ("/proc", "/dev", "/sys", "/runtime", "/workspace", "/inputs")


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]


class Capability(models.Model):
    """A program that research agents may run. Saving it pins what is installed now."""

    name = models.CharField(max_length=64, unique=True, validators=[WORD])
    description = models.CharField(
        max_length=500, blank=True, help_text="For the agent. By default, its skill's."
    )
    executable = models.CharField(
        max_length=1000, help_text="It is given the agent's program, then the arguments."
    )
    mounts = models.TextField(
        blank=True, help_text="Other files and folders that it needs, one a line. Read-only."
    )
    env = models.TextField(
        "environment", blank=True, help_text="NAME=value, one a line. Runs show it: no keys."
    )
    skill = models.CharField(max_length=1000, help_text="A folder with a SKILL.md.")
    aspects = models.TextField(
        default="\n".join(sandbox.ASPECTS), help_text="What commissioning checks, one a line."
    )
    health_args = models.CharField(
        "health check arguments",
        max_length=1000,
        default="--version",
        blank=True,
        help_text="With these it must exit with 0 in the sandbox, within a minute.",
    )

    pin = JsonText(default=dict, editable=False)
    files_sha256 = models.CharField(max_length=64, editable=False)
    checked = models.DateTimeField(null=True, editable=False)
    fault = Text(blank=True, editable=False, help_text="Why its last health check failed.")

    class Meta:
        ordering = ["name"]
        verbose_name_plural = "capabilities"

    def __str__(self) -> str:
        return self.name

    def clean(self) -> None:
        if not (self.name and self.executable and self.skill and _lines(self.aspects)):
            raise ValidationError("Give a name, an executable, a skill and at least one aspect.")
        try:
            self._locate()
            self.files_sha256 = digest(list(map(installed_hash, self.paths)))
            self.pin = self._describe().model_dump(mode="json")
            self.check_health()
        except AssayError as error:
            raise ValidationError(error.message) from None
        if self.fault:
            raise ValidationError(self.fault)

    @property
    def pinned(self) -> sandbox.Capability:
        return sandbox.Capability.model_validate(self.pin)

    @property
    def paths(self) -> list[Path]:
        return [Path(self.executable), *map(Path, _lines(self.mounts))]

    def sandbox_mounts(self) -> list[Mount]:
        """Each at its own path, which installed programs often rely on."""
        program, *others = self.paths
        # Mounted alone, a link into another mount (a venv's python) would become a bare file.
        covered = any(program.is_relative_to(path) for path in others)
        paths = others if covered else [*others, program]
        return [Mount(path, str(path), str(program.parent)) for path in paths]

    def check_unchanged(self) -> None:
        if digest(list(map(installed_hash, self.paths))) != self.files_sha256:
            raise AssayError(
                f"The files of the capability {self.name} have changed since it was pinned. "
                f"Restore them, or pin them for new runs with `assay capability pin {self.name}`."
            )

    def check_health(self) -> None:
        """Run it in the sandbox, and note the outcome. The caller saves."""
        try:
            argv = [self.pinned.executable, *shlex.split(self.health_args)]
        except ValueError as error:
            raise AssayError(f"The health check's arguments cannot be read: {error}.") from None
        settings = [f"{name}={value}" for name, value in self.pinned.env.items()]
        result = try_command(["/usr/bin/env", *settings, *argv], self.sandbox_mounts(), 60)
        said = shorten(one_line(result.stderr or result.stdout), 500) or "it printed nothing"
        self.checked, self.fault = timezone.now(), ""
        if not result.succeeded:
            self.fault = (
                f"`{shlex.join(argv)}` failed in the sandbox with exit code {result.exit_code} "
                f"({said}). Mount all that it needs, and make that readable by every user."
            )

    def _locate(self) -> None:
        written = [self.executable, self.skill, *_lines(self.mounts)]
        # Not resolved: a virtual environment's python works only through its link.
        absolute = [os.path.abspath(with_home(path)) for path in written]  # noqa: PTH100
        self.executable, self.skill, *mounts = absolute
        self.mounts = "\n".join(mounts)
        if not Path(self.executable).is_file() or not os.access(self.executable, os.X_OK):
            raise AssayError(f"{self.executable} is not an executable file.")
        if set(self.executable) & set(":="):
            raise AssayError("The executable goes on PATH, so its path cannot hold : or =.")
        for path in self.paths:
            if str(path) in ("/", "/tmp") or any(map(path.is_relative_to, RESERVED)):
                raise AssayError(f"{path} cannot be mounted: the sandbox has its own.")

    def _describe(self) -> sandbox.Capability:
        skill = Skill(self.name, dict(read_folder(Path(self.skill))))
        pairs = [re.fullmatch(r"([A-Za-z_]\w*)=(.*)", line, re.ASCII) for line in _lines(self.env)]
        if not all(pairs):
            raise AssayError("Give each environment variable as NAME=value.")
        described = sandbox.Capability(
            name=self.name,
            description=self.description or skill.description,
            sha256=self.files_sha256,
            executable=Path(self.executable).name,
            env={pair[1]: pair[2] for pair in pairs if pair},
            aspects=tuple(dict.fromkeys(_lines(self.aspects))),
            skill={path: store.put(data) for path, data in skill.files.items()},
        )
        return described.model_copy(update={"sha256": digest(described.model_dump(mode="json"))})


def find_capability(name: str) -> Capability:
    return find(Capability, "name", name, "assay capability add")


class LiteratureService(models.Model):
    """Where a literature search asks."""

    class Name(models.TextChoices):
        OPENALEX = "openalex", "OpenAlex"
        CROSSREF = "crossref", "Crossref"

    name = models.CharField(max_length=20, choices=Name, unique=True)
    base_url = models.CharField("base URL", max_length=500, validators=[validate_base_url])
    api_key_env = models.CharField(
        "API key variable",
        max_length=100,
        blank=True,
        validators=[VARIABLE],
        help_text="OpenAlex allows few searches a day without its free key. Crossref needs none.",
    )
    contact = models.EmailField(blank=True, help_text="Crossref asks for one, for its polite pool.")

    class Meta:
        ordering = ["-name"]

    def __str__(self) -> str:
        return self.get_name_display()

    @property
    def rate_limit(self) -> str:
        """The name of its limit. Another host or key has another allowance."""
        return f"literature {digest([self.base_url, self.api_key_env])}"


USUAL_URLS = {"openalex": "https://api.openalex.org", "crossref": "https://api.crossref.org"}


def literature_services() -> list[LiteratureService]:
    return [
        LiteratureService.objects.get_or_create(name=name, defaults={"base_url": url})[0]
        for name, url in USUAL_URLS.items()
    ]
