"""The environments that repository tasks mount, and their pages."""

COMMANDS = {
    "environment": "Register or list the environments that repository tasks may use.",
}
