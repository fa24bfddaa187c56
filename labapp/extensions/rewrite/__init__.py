"""The pages and the export of runs that rewrite questions."""
