"""Telling the user why a call failed, and how to fix it."""

from dataclasses import dataclass

from django.utils.text import capfirst

from labapp.catalog.models import LanguageModel
from labapp.dialects.failures import Failure, Kind
from labapp.dialects.rejected_settings import Adaptation
from labapp.providers.retries import LONGEST_WAIT_SECONDS
from methods.core.functions import OtherLoop

CAUSES: dict[Kind, str] = {
    "unreachable": "could not be reached",
    "certificate": "has a certificate that is not trusted",
    "dropped": "lost the connection",
    "timeout": "was too slow",
    "oversized": "sent too large a reply",
    "garbled": "sent a reply that cannot be read",
    "unfinished": "did not finish its reply",
    "rate_limit": "is at its rate limit",
    "server": "has a fault at its server",
    "quota": "has run out of credit or quota",
    "key": "did not accept the key",
    "missing": "was not found there",
    "redirect": "redirects elsewhere",
    "rejected": "rejected the request",
    "renamed": "has changed",
    "raised": "raised an error",
    "other_loop": "raised an error",
}
WAIT = "Wait until it works again"
FIXES: dict[Kind, str] = {
    "unreachable": "Check that {url} is up, and the network and any proxy. {base_url} "
    "corrects a port or path; another host needs a new run",
    "certificate": "Name a file that holds its authority in SSL_CERT_FILE, where the run executes",
    "dropped": f"{WAIT}. If a proxy cuts slow calls, use {{stream}}",
    "timeout": "Give it longer with {timeout}, or use {streaming} or a lower {concurrency}",
    "oversized": "Check that the server obeys the output cap, with {check}",
    "garbled": "Check that {url} is the right address, and wait if a gateway is down",
    "unfinished": WAIT,
    "rate_limit": "Wait or raise the limit at the provider, or slow down with "
    "{requests_per_minute}",
    "server": WAIT,
    "quota": "Add credit at the provider",
    "key": "{key}",
    "missing": "Check that {url} speaks the {api} API and has a model {model!r}. {settings}",
    "redirect": "Give the address that it points to, with {base_url}",
    "rejected": "{settings}",
    "renamed": "Start a new run, or bring that version back",
    "raised": 'Mend its cause. Where the prompt is at fault, the function should return "", which '
    "scores 0, and a changed function needs a new run",
    "other_loop": OtherLoop.ADVICE,
}
VALUES = {
    "base_url": "URL",
    "stream": "",
    "timeout": "SECONDS",
    "requests_per_minute": "N",
    "api_key_env": "VAR",
}
FLAGS = {
    "temperature": "--temperature none",
    "send_seed": "--no-seed",
    "json_schema": "--no-json-schema",
    "tools": "--no-tools",
    "cache_marks": "--no-cache-marks",
}


def cause(failure: Failure) -> str:
    said = f" ({str(failure).rstrip('.')})" if str(failure) else ""
    if (wait := failure.wait or 0) > LONGEST_WAIT_SECONDS:
        hours = f"{wait / 3600:,.1f} hours" if wait < 10**7 else "an absurd time"
        said += f", and its Retry-After asks for a wait of {hours}"
    return CAUSES[failure.kind] + said


def as_flag(change: Adaptation) -> str:
    flag = f"--{change.setting.replace('_', '-')} {change.value}".strip()
    return FLAGS.get(change.setting) or flag


@dataclass(frozen=True)
class Commands:
    """How advice names a model's settings on the command line."""

    model: LanguageModel

    def setting(self, change: Adaptation) -> str:
        return as_flag(change)

    def edit(self, change: Adaptation | None = None) -> str:
        return f"`assay model edit {self.model.name}{f' {as_flag(change)}' if change else ''}`"

    def check(self) -> str:
        return f"`assay model check {self.model.name}`"


class Fields(Commands):
    """And in its form."""

    def setting(self, change: Adaptation) -> str:
        field = LanguageModel._meta.get_field(change.setting)
        label = f"“{capfirst(getattr(field, 'verbose_name', ''))}”"
        if change.setting in FLAGS:
            return f"{label} {'empty' if change.value is None else 'off'}"
        return label if change.setting in VALUES or not change.value else f"{label} {change.value}"

    def edit(self, change: Adaptation | None = None) -> str:
        return self.setting(change) if change else "this form"

    def check(self) -> str:
        return "“Save and check”"


def fix(terms: Commands, failure: Failure, change: Adaptation | None) -> str:
    if change:
        return f"Change that setting with {terms.edit(change)}"
    model, edits = terms.model, {n: terms.edit(Adaptation(n, v)) for n, v in VALUES.items()}
    key = f"Correct {model.api_key_env} where the run executes, and check what that key may use"
    settings = f"Correct its settings with {terms.edit()}, and try them with {terms.check()}"
    return FIXES[failure.kind].format(
        **edits,
        check=terms.check(),
        streaming=terms.setting(Adaptation("stream", "")),
        concurrency=terms.setting(Adaptation("concurrency", "")),
        url=model.base_url,
        api=model.api,
        model=model.model,
        key=key if model.api_key_env else f"Name a key's variable with {edits['api_key_env']}",
        settings="Mend the application or its URL" if model.application else settings,
    )


def then(failure: Failure, change: Adaptation | None, fixed: bool) -> str:
    """`fixed` is whether the run's settings for this model can no longer change."""
    if fixed and change:
        return "Then start a new run, since this one has replies under the old setting."
    if fixed and failure.kind in ("rejected", "missing"):
        return "Then resume. A change to its id or generation settings needs a new run."
    return "Then resume."
