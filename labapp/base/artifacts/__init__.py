"""Content-addressed blobs and bundles."""
