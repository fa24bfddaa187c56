"""A target that is a Python function. It is journalled and metered as an application is."""

import asyncio
import inspect
import json
import logging
import math
from collections.abc import Mapping
from functools import partial

from pydantic_core import to_jsonable_python

from labapp.catalog.models import LanguageModel
from labapp.journal.outgoing import Outgoing
from labapp.journal.provider import HALF_CHARACTER, Response
from methods.core.canonical import Json
from methods.core.functions import Function, call_blocking, find_function, in_a_thread
from methods.core.wording import one_line, shorten
from methods.dialects.failures import Failure
from methods.dialects.spec import ModelSpec

logger = logging.getLogger(__name__)

NOTHING_REPORTED = {"usage": {"input_tokens": 0, "output_tokens": 0}}
"""The meter cannot see inside a function, and makes up no tokens for it."""


def takes(function: Function, name: str) -> bool:
    """Whether it has a parameter of that name, after the input and the files."""
    try:
        inspect.signature(function).bind_partial("input", "files", **{name: None})
    except TypeError:
        return False
    return True


class FunctionProvider:
    def __init__(self, model: LanguageModel, spec: ModelSpec) -> None:
        self._function = find_function(spec.name, model.base_url, spec.revision)
        self._has_raised = False

    async def close(self) -> None:
        """It holds no connection."""

    async def send(self, call: Outgoing, seconds_left: float = math.inf) -> Response:
        given = json.loads(json.dumps(call.sent))  # A copy, which the function may change.
        first = given.pop("input"), given.pop("files")
        named = {name: value for name, value in given.items() if takes(self._function, name)}
        answering = asyncio.wrap_future(in_a_thread(partial(self._answer, *first, **named)))
        await asyncio.wait([answering], timeout=None if seconds_left == math.inf else seconds_left)
        if not answering.done():
            return Response(NOTHING_REPORTED, Failure("timeout", "the run's minutes ended first"))
        return answering.result()

    def _answer(self, *arguments: object, **named: object) -> Response:
        try:
            return Response(_as_document(call_blocking(self._function, *arguments, **named)))
        except (Exception, SystemExit) as error:
            if not self._has_raised:  # The calls in flight would all print the same.
                self._has_raised = True
                logger.error("The target raised an error", exc_info=error)
            return Response(
                NOTHING_REPORTED, Failure("raised", shorten(one_line(repr(error)), 500))
            )


def _as_document(result: object) -> Json:
    """What an application would have replied. A structured answer becomes its JSON."""
    is_whole = isinstance(result, Mapping) and (
        "answer" in result or isinstance(result.get("outputs"), Mapping)
    )
    whole: Json = result if is_whole else {"answer": result}
    document = NOTHING_REPORTED | to_jsonable_python(dict(whole))
    if not isinstance(answer := document.get("answer", ""), str):
        document["answer"] = "" if answer is None else json.dumps(answer, ensure_ascii=False)
    return json.loads(HALF_CHARACTER.sub("\ufffd", json.dumps(document, ensure_ascii=False)))
