"""Assay inside the user's own Python process, behind `assay.run` and `assay.load`."""
