"""The one agent loop, and the tools that every agent has."""

from methods.agent.common import COMMON_TOOLS, REPLACE_TEXT, VIEW_IMAGE, describe_result
from methods.agent.loop import Agent, AgentBudget, Ending, what_is_left
from methods.agent.tool import Arguments, Finish, Tool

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
