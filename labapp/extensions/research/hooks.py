"""The hooks by which `research` adds capabilities, literature search and a report to a run."""

from collections.abc import Iterator

from labapp.extensions.research.literature import search_literature
from labapp.extensions.research.models import Capability, find_capability
from labapp.extensions.research.report import Report
from labapp.protocols.experiment import Experiment
from labapp.protocols.pins import Pin
from labapp.sandbox.layout import Mount
from methods.core.canonical import Json
from methods.core.errors import AssayError
from methods.research.method import Research


def pin_capabilities(experiment: Experiment) -> Json:
    if not isinstance(experiment.method, Research):
        return None
    pins = {}
    for name in experiment.method.capabilities:
        capability = find_capability(name)
        capability.check_unchanged()
        # A health check may take a minute, and stands for as long as the hash does.
        if capability.fault:
            raise AssayError(
                f"The capability {name} failed its last health check: {capability.fault} "
                f"Then run `assay capability check {name}`."
            )
        pins[name] = capability.pin
    return pins or None


def find_mounts(pin: Json, name: str) -> list[Mount]:
    capability = find_capability(name)
    if capability.pinned.sha256 != pin[name]["sha256"]:
        raise AssayError(
            f"The capability {name} was pinned anew after this run was frozen. Restore it, or "
            "start a new run."
        )
    capability.check_unchanged()
    return capability.sandbox_mounts()


def skill_blobs() -> Iterator[str]:
    for capability in Capability.objects.all():
        yield from capability.pinned.skill.values()


PINS = {"capabilities": Pin(pin_capabilities, find_mounts)}
EFFECTS = {"literature": search_literature}
REPORTS = {Research.name: Report}
KEPT_BLOBS = {"skills": skill_blobs}
