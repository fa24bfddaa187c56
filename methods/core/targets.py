"""The target is the model under test. Any other that is tried in its place has its own role."""

TARGET = "target"


def target_role(model: str) -> str:
    """`model` is a registered name, or empty for the protocol's own target."""
    return f"{TARGET}:{model}" if model else TARGET


def is_target(role: str) -> bool:
    return role.partition(":")[0] == TARGET
