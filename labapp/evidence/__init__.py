"""What a run has shown: verifying it, and every account of it."""
