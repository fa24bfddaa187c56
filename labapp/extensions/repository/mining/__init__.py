"""Repository tasks from a git history."""
