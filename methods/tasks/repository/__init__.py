"""Repository tasks: an agent changes a copy of a repository, and hidden checks test it."""
