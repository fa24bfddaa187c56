"""What a person does to a run: draft, start, pause, resume, cancel and delete."""
