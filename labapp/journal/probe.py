"""Finding out what an endpoint really does, before a run depends on it."""

import asyncio
import json
from dataclasses import dataclass

from labapp.catalog.models import LanguageModel
from labapp.journal.provider import Provider
from methods.core.chat import Reply, Request, Shape, user
from methods.core.errors import AssayError
from methods.core.structured import Structured, read_reply
from methods.dialects.application import read_answer, read_usage
from methods.dialects.completion import Tokens, read_completion, read_tokens
from methods.dialects.wire import chat_body

SMALL_CAP = 16
ROOMY_CAP = 1024


@dataclass(frozen=True)
class Finding:
    name: str
    passed: bool
    detail: str


class Sum(Structured):
    total: int


def probe(model: LanguageModel) -> list[Finding]:
    """Makes at most three small calls, outside any run's budget."""
    try:
        return asyncio.run(_probe_application(model) if model.application else _probe(model))
    except AssayError as error:
        return [Finding("key", False, error.message)]


async def _probe(model: LanguageModel) -> list[Finding]:
    provider, spec = Provider(model), model.spec()

    async def ask(request: Request, cap: int) -> tuple[Reply | None, Tokens | None, str]:
        body = chat_body(spec, request, seed=1)
        body[spec.generation.output_cap_parameter] = min(cap, model.max_output_tokens)
        response = await provider.send("/chat/completions", body, model.timeout)
        reply = read_completion(response.document, bool(request.tools) and not model.tools)
        return reply, read_tokens(response.document), response.error or "no completion came back"

    try:
        reply, tokens, error = await ask(Request([user("Count from 1 to 200.")]), SMALL_CAP)
        if not reply:
            return [Finding("key and name", False, f"{error}. {_advice(error)}")]
        findings = [_name(model, reply), _cap(spec.generation.output_cap_parameter, tokens)]
        question = [user("Add 2 and 3, and give the total.")]
        reply, _, error = await ask(Request(question, Sum.shape()), ROOMY_CAP)
        fits = bool(reply and read_reply(reply, Sum))
        findings.append(_feature("JSON schema", fits, "" if reply else error, "--no-json-schema"))
        tool = Shape("report_total", Sum.model_json_schema(), "Report the total.")
        question = [user("Add 2 and 3, and call report_total with the total.")]
        reply, _, error = await ask(Request(question, tools=[tool]), ROOMY_CAP)
        called = bool(reply and reply.tool_calls)
        return [*findings, _feature("tools", called, "" if reply else error, "--no-tools")]
    finally:
        await provider.close()


async def _probe_application(model: LanguageModel) -> list[Finding]:
    provider = Provider(model)
    body = {"input": "Hello.", "context": "", "variables": {}, "files": {}, "seed": 1}
    try:
        response = await provider.send("", body, model.timeout)
    finally:
        await provider.close()
    if response.error.startswith(("HTTP 401", "HTTP 403")):
        fix = f"Check {model.api_key_env}." if model.api_key_env else "Give it --api-key-env."
        return [Finding("key", False, f"{response.error}. {fix}")]
    if response.error:
        return [Finding("answer", False, f"A request that has no files failed: {response.error}")]
    if not read_answer(response.document):
        said = provider.quote(json.dumps(response.document))
        return [Finding("answer", False, f'Wanted {{"answer": TEXT}}, and got {said}')]
    usage = "with" if read_usage(response.document) else "without"
    return [Finding("answer", True, f"Answers a request that has no files, {usage} usage.")]


def _advice(error: str) -> str:
    for word, advice in {
        "max_tokens": "Try --output-cap-parameter max_completion_tokens.",
        "max_completion_tokens": "Try --output-cap-parameter max_tokens.",
        "temperature": "Leave it out with --temperature none.",
        "seed": "Leave it out with --no-seed.",
    }.items():
        if error.startswith(("HTTP 400", "HTTP 422")) and word in error:
            return advice
    return "Check the base URL, the model's id and the key variable."


def _name(model: LanguageModel, reply: Reply) -> Finding:
    if model.expected_name and reply.model != model.expected_name:
        return Finding("key and name", False, f"Answers as {reply.model!r}, not as expected.")
    return Finding("key and name", True, f"Answers as {reply.model!r}.")


def _cap(parameter: str, tokens: Tokens | None) -> Finding:
    if not tokens:
        return Finding("output cap", False, "Reports no usage: calls are charged their worst case.")
    if tokens.output > SMALL_CAP:
        detail = (
            f"Wrote {tokens.output} tokens with {parameter} at {SMALL_CAP}. Try the other name."
        )
        return Finding("output cap", False, detail)
    return Finding("output cap", True, f"Wrote {tokens.output} tokens with a cap of {SMALL_CAP}.")


def _feature(name: str, works: bool, error: str, flag: str) -> Finding:
    if works:
        return Finding(name, True, "Works.")
    return Finding(
        name, False, f"{error or 'The reply did not comply'}. {flag} asks for it in text."
    )
