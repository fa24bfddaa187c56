"""What users import: the render call, running a protocol, and the parts of an extension.

Importing it loads neither Django nor SciPy.
"""

from assay.runs import Run, load, run
from methods.core.bundle import Bundle
from methods.core.cases import Case
from methods.core.chat import Reply, Request, system, user
from methods.core.concurrency import in_order
from methods.core.errors import AssayError, OutOfBudget
from methods.framework.harness import Outcome, TrialSize
from methods.framework.lab import Lab
from methods.framework.method import Method, Work
from methods.framework.task import Task
from methods.rendering.application import open_prompt
from methods.rendering.generated.calls import InterfaceError
from methods.rendering.prompt import Prompt
from methods.scoring.base import Score, Scorer
from methods.testing import MemoryLab

__all__ = [
    "AssayError",
    "Bundle",
    "Case",
    "InterfaceError",
    "Lab",
    "MemoryLab",
    "Method",
    "OutOfBudget",
    "Outcome",
    "Prompt",
    "Reply",
    "Request",
    "Run",
    "Score",
    "Scorer",
    "Task",
    "TrialSize",
    "Work",
    "in_order",
    "load",
    "open_prompt",
    "run",
    "system",
    "user",
]
