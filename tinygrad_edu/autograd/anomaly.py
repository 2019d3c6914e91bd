"""Finding the first NaN."""
