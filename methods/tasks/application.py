"""The task whose target is the user's own application, which is sent the bundle's files."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from methods.core.address import is_address
from methods.core.bundle import Bundle
from methods.core.canonical import Json
from methods.core.cases import Case
from methods.core.chat import Request
from methods.core.conversation import last_question
from methods.core.framework import harness
from methods.core.framework.optional import CallsApplication
from methods.core.framework.task import Material, Task, check_scorable
from methods.core.scoring.base import Scorer
from methods.core.steps import Steps
from methods.core.strings.fields import as_value
from methods.core.template import VARIABLE, variable_name


class ApplicationTask(Task, CallsApplication, frozen=True):
    """Your own application answers each case. It is the default when the target is one."""

    name: str = "application"
    columns: list[str] = []
    """Further columns of the cases to send, as `variables`."""

    takes_files = True

    def variables(self, bundle: Bundle) -> set[str]:
        # The files' own {{variables}} are the application's to fill.
        return {"input", *map(variable_name, self.columns)} if self.columns else set()

    def runs_code(self, bundle: Bundle) -> bool:
        return False

    def audit(self, bundle: Bundle, cases: Sequence[Case], scorer: Scorer) -> None:
        texts_of(bundle)
        check_scorable(cases, scorer)

    def why_ignored(self, material: Material, baseline: Bundle) -> str | None:
        return None if material == "examples" else super().why_ignored(material, baseline)

    def harness(self, scorer: Scorer) -> harness.Harness:
        return ApplicationHarness(scorer)


def texts_of(bundle: Bundle) -> dict[str, str]:
    return {path: _as_its_code_has_it(bundle, path) for path in sorted(bundle.files)}


def _as_its_code_has_it(bundle: Bundle, path: str) -> str:
    if not is_address(path):
        return bundle.text(path)
    form, constants = bundle.form(path), bundle.constants(path)
    text = VARIABLE.sub(lambda found: constants.get(found[1], found[0]), bundle.text(path))
    return as_value(text, form.syntax)


class ApplicationHarness:
    def __init__(self, scorer: Scorer) -> None:
        self.scorer = scorer

    async def load(
        self, steps: Steps, key: str, bundle: Bundle, cases: Sequence[Case]
    ) -> harness.Trial:
        files = texts_of(bundle)

        async def trial(steps: Steps, key: str, case: Case) -> harness.Outcome:
            given: dict[str, Json] = {
                "input": case.input,
                "context": case.context,
                "variables": dict(case.variables),
            }
            if case.messages:
                given["input"] = last_question(case.messages)
            given["files"] = files
            request = Request(case.messages, for_application=given, images=steps.files)
            reply = await steps.ask(f"{key}/target", "target", request)
            outcome = await harness.score_reply(steps, key, self.scorer, case, reply)
            return replace(outcome, details={**outcome.details, **harness.details_of(reply)})

        return trial

    def size(self, bundle: Bundle, cases: Sequence[Case]) -> list[harness.TrialSize]:
        given = fmean(len(f"{case.context}{case.input}".encode()) for case in cases)
        expected = fmean(len(case.expected.encode()) for case in cases)
        return [harness.TrialSize("target", 1, bundle.size + given, expected + 32)]
