"""Describing a candidate that runs on another model."""

from dataclasses import dataclass

from labapp.base.artifacts import store
from labapp.base.redacting import redact
from labapp.dialects.spec import ModelSpec
from labapp.runs.models import Run
from methods.core.framework.measurements import VariantScore
from methods.core.roles import TARGET, target_role
from methods.core.spend import money


@dataclass(frozen=True)
class Switch:
    old: ModelSpec
    new: ModelSpec
    changes_files: bool
    names_it: bool
    """Whether the commit changes the string that names the model."""

    def __str__(self) -> str:
        old, new = self.old, self.new
        return f"It runs on {new.name} ({new.model}) in place of {old.name} ({old.model})."

    @property
    def by_hand(self) -> str:
        """What no commit does, and the application needs in order to run as it was tested."""
        old, new = self.old, self.new
        needs = [] if self.names_it else [f"the model {new.model}"]
        needs += [f"the host {new.provider}"] if new.provider != old.provider else []
        before = dict(old.generation)
        changed = [(name, value) for name, value in new.generation if value != before[name]]
        needs += [redact(f"{name} {value}") for name, value in changed]
        together = ", together with these files" if self.changes_files else ""
        return f"Give your application {', '.join(needs)} yourself{together}." if needs else ""


def switch_of(run: Run) -> Switch | None:
    if not (sealed := run.sealed) or not sealed.model:
        return None
    models = run.protocol.frozen.models
    name = store.get_outline(sealed.sha256).model_name
    names_it = bool(name and name.address in sealed.changed_paths)
    return Switch(
        models[TARGET], models[target_role(sealed.model)], bool(sealed.changed_paths), names_it
    )


def model_notes(run: Run) -> list[str]:
    notes = []
    if variants := run.measurements.variants:
        by_score = sorted(variants, key=lambda each: (each.score, -each.position))
        best = {each.model: each for each in by_score}
        listed = "; ".join(
            _in_words(best[name]) for name in dict.fromkeys(v.model for v in variants)
        )
        notes.append(f"The best of each model on validation, which is not evidence: {listed}.")
    if switch := switch_of(run):
        to_use = f" {switch.by_hand}" if run.verdict == "keep" else ""
        notes.append(f"The candidate is on another model. {switch}{to_use}".strip())
    return notes


def _in_words(variant: VariantScore) -> str:
    said = f"{variant.model} {variant.score:.1%} in {variant.milliseconds:,} ms"
    if variant.picodollars is None:
        return said
    return f"{said}, at {money(variant.for_a_thousand)} for 1,000 cases"
