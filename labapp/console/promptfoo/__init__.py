"""Making a protocol from a promptfoo suite. None of the suite's code is run."""
