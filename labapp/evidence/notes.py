"""What a written report says about a run's instruments."""

from labapp.engine.stages import AA, CALIBRATION, SMOKE
from labapp.runs.models import Run
from methods.core.canonical import Json
from methods.framework.heats import CUT_SHORT
from methods.stats.guardrails import Reading

OWN_LOOP = (
    "The agent tested is Assay's own agent loop. "
    "Another agent may read the same instructions differently."
)


def instrument_notes(run: Run) -> list[str]:
    metrics, instruments = run.metrics, (SMOKE, *CALIBRATION.values(), AA)
    notes = [OWN_LOOP] if run.protocol.frozen.task["name"] == "repository" else []
    notes += [metrics[each.metric]["summary"] for each in instruments if each.metric in metrics]
    if race := metrics.get("race"):
        notes.append(_race_note(race))
    for reading in map(Reading.model_validate, metrics.get("guardrails", ())):
        notes.append(f"Guardrail {reading.status}: {reading}.")
    if diagnosis := metrics.get("diagnosis"):
        notes.append(f"{diagnosis['facts']} {diagnosis['text']}".strip())
    return [note for note in notes if note not in run.reason]


def _race_note(race: Json) -> str:
    results = [f"baseline {race['baseline']:.1%}"]
    for heat in race["heats"]:
        score = f"{heat['score']:.1%}" if heat["score"] > race["baseline"] else "no gain"
        remarks = ["winner"] if heat["method"] == race["winner"] else []
        if heat["ending"] in CUT_SHORT:
            remarks.append(CUT_SHORT[heat["ending"]])
        aside = f" ({', '.join(remarks)})" if remarks else ""
        results.append(f"{heat['method']} {score}{aside}")
    return f"On validation, which is no evidence: {', '.join(results)}."
