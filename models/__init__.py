"""Models, built from the public API alone."""
