"""The methods, their tasks and agent, and the library under them. None of it imports Django."""
