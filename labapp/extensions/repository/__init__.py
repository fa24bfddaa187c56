"""Repository tasks: their agents, their environments, their mining and their pages."""

COMMANDS = {
    "agent": "Register, list or remove the coding agents that repository tasks may use.",
    "environment": "Register or list the environments that repository tasks may use.",
    "tasks": "Make repository tasks from a git history.",
}
