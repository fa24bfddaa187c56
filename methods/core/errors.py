"""AssayError, which users see, and OutOfBudget, which ends a search."""

from typing import Literal

Code = Literal["bad_input", "not_found", "forbidden", "conflict"]


class AssayError(Exception):
    """A refusal with a stable code and a plain message, for the CLI, the API and the pages."""

    def __init__(self, message: str, code: Code = "bad_input") -> None:
        super().__init__(message)
        self.message = message
        self.code = code


class OutOfBudget(Exception):
    """The next step does not fit a limit. Methods let this pass: their best so far is confirmed."""

    def __init__(self, limit: str) -> None:
        super().__init__(f"the budget's limit on {limit} was reached")
        self.limit = limit
