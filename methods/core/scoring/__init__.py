"""Scorers turn an answer into a score in [0, 1], with feedback for the optimiser."""
