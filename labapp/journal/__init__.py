"""A run's journal of steps, and the meter that holds it to its budget."""
