from decimal import Decimal
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator, RegexValidator
from django.db import models

from labapp.base.lookup import find
from labapp.catalog.git import Git
from labapp.fields import JsonText
from methods.core.errors import AssayError
from methods.dialects.spec import Generation, ModelSpec

NAME = RegexValidator(r"\A\w[\w.:-]*\Z", "Use letters, digits and . : _ - only.")
# Its message must not repeat the value, which may be a key pasted by mistake.
VARIABLE = RegexValidator(
    r"\A[A-Z_][A-Z0-9_]*\Z",
    "Give the name of an environment variable, such as OPENAI_API_KEY, not the key itself.",
)
# What the meter or the fingerprint depends on.
RESERVED_FIELDS = frozenset(
    {
        *("model", "messages", "stream", "stream_options", "n", "best_of", "seed", "temperature"),
        *("max_tokens", "max_completion_tokens", "max_output_tokens", "n_predict", "num_predict"),
        *("response_format", "tools", "tool_choice", "functions", "function_call"),
    }
)


def validate_base_url(url: str) -> None:
    try:
        parts = urlsplit(url)
        sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        sound = False
    if not sound or any(char.isspace() for char in url):
        raise ValidationError("Give an http or https URL, such as https://api.openai.com/v1.")
    if parts.username or parts.password or parts.query or parts.fragment:
        raise ValidationError("Leave out credentials and any query. Name a key variable instead.")
    if parts.path.rstrip("/").endswith("/chat/completions"):
        raise ValidationError("End the URL before /chat/completions.")


def validate_extra_body(body: object) -> None:
    if not isinstance(body, dict):
        raise ValidationError("Give a JSON object.")
    if reserved := sorted(RESERVED_FIELDS & set(body)):
        raise ValidationError(f"Assay sets {', '.join(reserved)} itself.")


def price_field() -> "models.DecimalField[Decimal | None, Decimal | None]":
    return models.DecimalField(
        max_digits=12,
        decimal_places=6,
        null=True,
        blank=True,
        validators=[MinValueValidator(0)],
        help_text="Dollars per million tokens. 0 is free; empty is unknown.",
    )


def between(least: float, most: float) -> list[Any]:
    return [MinValueValidator(least), MaxValueValidator(most)]


class LanguageModel(models.Model):
    """An OpenAI-compatible endpoint and one model on it, or an application of the user's."""

    name = models.CharField(
        max_length=100, unique=True, validators=[NAME], help_text="What protocols call it."
    )
    base_url = models.CharField("base URL", max_length=500, validators=[validate_base_url])
    application = models.BooleanField(
        default=False,
        help_text="On: the URL is your own application, which is sent each input and the files. "
        "Assay cannot cap what it spends inside.",
    )
    api_key_env = models.CharField(
        "key variable",
        max_length=100,
        blank=True,
        validators=[VARIABLE],
        help_text="The environment variable that holds the key where workers run.",
    )
    model = models.CharField(
        max_length=200, blank=True, help_text="The provider's id for it. An application needs none."
    )
    revision = models.CharField(
        max_length=200, blank=True, help_text="Your own mark for its weights or deployment."
    )
    expected_name = models.CharField(
        max_length=200,
        blank=True,
        help_text="The name that replies must carry. Empty: the first that a run sees.",
    )
    input_price = price_field()
    output_price = price_field()
    max_output_tokens = models.IntegerField(default=4096, validators=between(1, 1_000_000))
    output_cap_parameter = models.CharField(
        max_length=30,
        blank=True,
        choices=[(name, name) for name in ("max_tokens", "max_completion_tokens")],
        help_text="Empty: max_completion_tokens for OpenAI's own host, max_tokens elsewhere.",
    )
    temperature = models.FloatField(
        null=True, blank=True, default=0, validators=between(0, 2), help_text="Empty: not sent."
    )
    send_seed = models.BooleanField(default=True)
    json_schema = models.BooleanField(
        "JSON schema", default=True, help_text="Off: structured replies are asked for in text."
    )
    tools = models.BooleanField(default=True, help_text="Off: tool calls are asked for in text.")
    extra_body = models.JSONField(
        default=dict,
        blank=True,
        validators=[validate_extra_body],
        help_text='Further request fields, such as {"reasoning_effort": "low"}.',
    )
    timeout = models.FloatField(
        default=120, validators=between(0.1, 3600), help_text="Seconds for one whole call."
    )
    concurrency = models.IntegerField(
        default=16, validators=between(1, 512), help_text="Calls at once, across all runs."
    )
    requests_per_minute = models.IntegerField(
        null=True,
        blank=True,
        validators=between(1, 1_000_000),
        help_text="Across all runs, evenly spaced. Empty: no limit.",
    )
    monthly_usd = models.DecimalField(
        "monthly cap",
        max_digits=8,
        decimal_places=2,
        null=True,
        blank=True,
        validators=[MinValueValidator(0)],
        help_text="Dollars in a calendar month (UTC), across all runs. Empty: no cap.",
    )
    retries = models.IntegerField(
        default=5, validators=between(0, 20), help_text="Of one call, before the run pauses."
    )

    class Meta:
        ordering = ["name"]
        verbose_name = "model"

    def __str__(self) -> str:
        return self.name

    def save(self, *args: Any, **kwargs: Any) -> None:
        super().save(*args, **kwargs)
        spec, latest = self.spec(), self.fingerprints.first()
        if not latest or latest.sha256 != spec.fingerprint:
            self.fingerprints.create(sha256=spec.fingerprint, spec=spec.model_dump(mode="json"))

    def clean(self) -> None:
        if not self.model and not self.application:
            raise ValidationError(
                {
                    "model": "Give the provider's id for it, such as gpt-4.1-mini, "
                    "or mark it as an application (--application)."
                }
            )
        if self.monthly_usd is not None and None in (self.input_price, self.output_price):
            raise ValidationError({"monthly_usd": "A cap in dollars needs both prices."})

    def spec(self) -> ModelSpec:
        host = urlsplit(self.base_url).hostname or ""
        usual_cap = "max_completion_tokens" if host == "api.openai.com" else "max_tokens"
        settings = {name: getattr(self, name) for name in Generation.model_fields}
        settings["output_cap_parameter"] = self.output_cap_parameter or usual_cap
        settings["extra_body"] = self.extra_body or {}
        return ModelSpec(
            name=self.name,
            provider=host,
            model=self.model or self.name,
            application=self.application,
            revision=self.revision,
            expected_name=self.expected_name,
            generation=Generation(**settings),
            input_price=self.input_price,
            output_price=self.output_price,
        )


class Fingerprint(models.Model):
    """What a model was between two edits."""

    model = models.ForeignKey(LanguageModel, models.CASCADE, related_name="fingerprints")
    sha256 = models.CharField(max_length=64)
    spec = JsonText()
    since = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return self.sha256[:12]


class Repository(models.Model):
    """A git work tree that approved changes may be applied to."""

    name = models.CharField(max_length=100, unique=True, validators=[NAME])
    path = models.CharField(max_length=1000, help_text="The top folder of the work tree.")
    second_person = models.BooleanField(
        "needs a second person",
        default=False,
        help_text="The approver must be someone other than the change's author.",
    )

    class Meta:
        ordering = ["name"]
        verbose_name_plural = "repositories"

    def __str__(self) -> str:
        return self.name

    def clean(self) -> None:
        path = Path(self.path).expanduser().resolve()
        try:
            top = Git(path).top()
        except AssayError as error:
            raise ValidationError({"path": error.message}) from None
        if top != path:
            raise ValidationError({"path": f"Give the top of the work tree, {top}."})
        self.path = str(path)

    @property
    def git(self) -> Git:
        return Git(Path(self.path))


def find_model(name: str) -> LanguageModel:
    return find(LanguageModel, "name", name, "assay model add")


def find_repository(name: str) -> Repository:
    return find(Repository, "name", name, "assay repo add")
