"""Joining a run's frozen models with their registered endpoints."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from labapp.catalog.models import LanguageModel
from labapp.gates.caps import why_uncounted
from labapp.journal.expecting import Expectation
from labapp.journal.function_provider import FunctionProvider
from labapp.journal.gate import Gate
from labapp.journal.models import Step
from labapp.journal.provider import Provider
from methods.core.errors import AssayError
from methods.dialects.spec import ModelSpec


@dataclass
class Endpoint:
    """A frozen model, joined with where it is and how hard it may be pushed today."""

    spec: ModelSpec
    gate: Gate
    provider: Provider | FunctionProvider = field(init=False)
    pinned_name: str = field(init=False)
    expectation: Expectation = field(init=False)

    def __post_init__(self) -> None:
        if (host := self.live.spec().provider) != self.spec.provider:
            raise AssayError(
                f"{self.live.name} was frozen at {self.spec.provider} and now points to {host}. "
                "Point it back and resume, or start a new run."
            )
        if self.live.application != self.spec.application:
            raise AssayError(
                f"{self.live.name} was frozen as another kind of endpoint. Change it back and "
                "resume, or start a new run."
            )
        if why := why_uncounted(self.live, self.spec, self.gate.caps):
            raise AssayError(why)
        self.provider = (
            FunctionProvider(self.live, self.spec)
            if self.live.is_function
            else Provider(self.live, self.spec.generation)
        )
        self.pinned_name = self.spec.expected_name
        self.expectation = Expectation(self.spec)

    @property
    def live(self) -> LanguageModel:
        return self.gate.model


def first_names(run_id: str, models: Mapping[str, ModelSpec]) -> dict[str, str]:
    """The name that each model first answered under, so that a resumed run keeps its pins."""
    names: dict[str, str] = {}
    calls = Step.objects.filter(run_id=run_id, kind="call").order_by("id")
    for request, result in calls.values_list("request", "result").iterator():
        if result.get("model"):
            names.setdefault(models[request["role"]].name, result["model"])
        if len(names) == len({model.name for model in models.values()}):
            break
    return names


def connect(
    models: Mapping[str, ModelSpec], gates: Mapping[str, Gate], names: Mapping[str, str]
) -> dict[str, Endpoint]:
    """By role. Roles that share a model share its gate, and its endpoint if set alike."""
    specs = {(spec.name, spec.fingerprint): spec for spec in models.values()}
    endpoints = {both: Endpoint(spec, gates[spec.name]) for both, spec in specs.items()}
    for (name, _), endpoint in endpoints.items():
        endpoint.pinned_name = endpoint.pinned_name or names.get(name, "")
    return {role: endpoints[spec.name, spec.fingerprint] for role, spec in models.items()}
