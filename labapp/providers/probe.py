"""Finding out what an endpoint really does, before a run depends on it."""

import asyncio
from dataclasses import dataclass, field

from labapp.catalog.models import LanguageModel
from labapp.dialects.failures import Failure
from labapp.dialects.rejected_settings import Adaptation, adaptation
from labapp.dialects.spec import Tokens
from labapp.providers import advice
from labapp.providers.adapting import adapt
from labapp.providers.advice import Commands
from labapp.providers.calls import Outgoing
from labapp.providers.endpoints import KINDS
from methods.core.chat import Reply, Request, Shape, user
from methods.core.errors import AssayError
from methods.core.structured import Structured, read_reply

SMALL_CAP = 16


@dataclass(frozen=True)
class ProbeResult:
    name: str
    passed: bool
    detail: str


@dataclass(frozen=True)
class Outcome:
    reply: Reply | None
    tokens: Tokens | None
    failure: Failure | None = None
    problem: str = ""
    """The failure in words, with its fix."""


class Sum(Structured):
    total: int


def probe(model: LanguageModel, terms: type[Commands] = Commands) -> list[ProbeResult]:
    """Makes three small calls outside any run's budget, and one more for each rejected setting."""
    try:
        return [_application(terms(model))] if model.application else Probe(terms(model)).findings()
    except AssayError as error:
        return [ProbeResult("key", False, error.message)]


@dataclass
class Probe:
    terms: Commands
    changes: list[Adaptation] = field(default_factory=list)
    adapted: list[ProbeResult] = field(default_factory=list)

    def findings(self) -> list[ProbeResult]:
        short = self._ask(Request([user("Count from 1 to 200.")]), SMALL_CAP)
        # A model that reasons may refuse so small a cap, and be sound all the same.
        if short.failure and short.failure.kind != "rejected":
            return [ProbeResult("key and name", False, short.problem)]
        shaped = self._ask(Request([user("Add 2 and 3, and give the total.")], Sum.shape()))
        if not (reply := short.reply or shaped.reply):
            return [*self.adapted, ProbeResult("key and name", False, shaped.problem)]
        tool = Shape("report_total", Sum.model_json_schema(), "Report the total.")
        question = [user("Add 2 and 3, and call report_total with the total.")]
        tooled = self._ask(Request(question, tools=[tool]))
        fits = bool(shaped.reply and read_reply(shaped.reply, Sum))
        called = bool(tooled.reply and tooled.reply.tool_calls)
        return [
            _name(self.terms.model, reply),
            *self.adapted,
            _cap(self.terms, short),
            _feature("JSON schema", fits, shaped, self.terms, "json_schema"),
            _feature("tools", called, tooled, self.terms, "tools"),
        ]

    def _ask(self, request: Request, cap: int | None = None) -> Outcome:
        model, spec = self.terms.model, self.terms.model.spec()
        if cap:
            lower = {"max_output_tokens": min(cap, model.max_output_tokens)}
            spec = spec.model_copy(update={"generation": spec.generation.model_copy(update=lower)})
        call = KINDS[model.kind].call(spec, model, request, seed=1)
        outcome, tokens = asyncio.run(_send(model, call))
        if isinstance(outcome, Reply):
            return Outcome(outcome, tokens)
        change = adaptation(outcome, spec.generation, call.body)
        if change and change not in self.changes and not model.is_chosen(change.setting):
            adapt(model, change)
            self.changes.append(change)
            detail = f"Saved with {self.terms.setting(change)}, since it {advice.cause(outcome)}."
            self.adapted.append(ProbeResult("settings", True, detail))
            return self._ask(request, cap)
        return Outcome(None, tokens, outcome, _problem(self.terms, outcome, change))


async def _send(model: LanguageModel, call: Outgoing) -> tuple[Reply | Failure, Tokens | None]:
    client = KINDS[model.kind].new_client(model.spec(), model)
    try:
        response = await client.send(call)
    finally:
        await client.close()
    return response.failure or await call.read(response.document), call.tokens(response.document)


def _problem(terms: Commands, failure: Failure, change: Adaptation | None = None) -> str:
    return f"It {advice.cause(failure)}. {advice.fix(terms, failure, change)}."


def _application(terms: Commands) -> ProbeResult:
    model = terms.model
    given = {"input": "Hello.", "context": "", "variables": {}, "files": {}}
    call = KINDS[model.kind].call(model.spec(), model, Request((), for_application=given), seed=1)
    outcome, tokens = asyncio.run(_send(model, call))
    if isinstance(outcome, Reply):
        usage = "with" if tokens else "without"
        return ProbeResult("answer", True, f"Answers a request that has no files, {usage} usage.")
    if outcome.kind == "key":
        return ProbeResult("key", False, _problem(terms, outcome))
    return ProbeResult(
        "answer", False, f"A request with no files failed. {_problem(terms, outcome)}"
    )


def _name(model: LanguageModel, reply: Reply) -> ProbeResult:
    if model.expected_name and reply.model != model.expected_name:
        return ProbeResult("key and name", False, f"Answers as {reply.model!r}, not as expected.")
    return ProbeResult("key and name", True, f"Answers as {reply.model!r}.")


def _cap(terms: Commands, short: Outcome) -> ProbeResult:
    if short.failure:
        return ProbeResult(
            "output cap", True, f"Reads it, and refuses {SMALL_CAP}: {short.failure}"
        )
    if not (used := short.tokens):
        return ProbeResult(
            "output cap", False, "Reports no usage: calls are charged their worst case."
        )
    wrote = f"Wrote {used.output} tokens with a cap of {SMALL_CAP}."
    if used.output - used.reasoning > SMALL_CAP:
        other = f" Try the other {terms.setting(Adaptation('output_cap_parameter', ''))}."
        return ProbeResult(
            "output cap", False, wrote + (other if terms.model.api == "chat" else "")
        )
    if used.output > SMALL_CAP:
        wrote += " Its reasoning is outside the cap, so leave the cap room for that too."
    return ProbeResult("output cap", True, wrote)


def _feature(
    name: str, works: bool, outcome: Outcome, terms: Commands, setting: str
) -> ProbeResult:
    if works:
        return ProbeResult(name, True, "Works.")
    if outcome.reply and outcome.reply.flaw == "cut_off":
        cap = terms.setting(Adaptation("max_output_tokens", ""))
        return ProbeResult(name, False, f"The reply met the output cap. Raise {cap}.")
    flag = terms.setting(Adaptation(setting, False))
    otherwise = f"The reply did not comply. {flag} asks for it in text."
    return ProbeResult(name, False, outcome.problem or otherwise)
