"""Running generated code in bubblewrap."""
