"""The one agent loop, and the tools that every agent has."""

from methods.agent.common import COMMON_TOOLS, describe_result
from methods.agent.loop import Agent, AgentBudget, Ending
from methods.agent.tool import Arguments, Finish, Tool

__all__ = [
    "COMMON_TOOLS",
    "Agent",
    "AgentBudget",
    "Arguments",
    "Ending",
    "Finish",
    "Tool",
    "describe_result",
]
