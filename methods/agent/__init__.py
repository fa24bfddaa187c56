"""Assay's own agent loop, and the tools that every agent has."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from methods.agent.loop import AgentBudget, AgentLoop, Arguments, Ending, Finish, Tool, what_is_left
from methods.agent.tools import COMMON_TOOLS, REPLACE_TEXT, VIEW_IMAGE, describe_result

__all__ = [
    "COMMON_TOOLS",
    "REPLACE_TEXT",
    "VIEW_IMAGE",
    "Agent",
    "AgentBudget",
    "Arguments",
    "Ending",
    "Finish",
    "Tool",
    "describe_result",
    "what_is_left",
]


@dataclass
class Agent(AgentLoop):
    """The loop, with the common tools unless it is given others."""

    tools: Sequence[Tool[Any]] = COMMON_TOOLS
