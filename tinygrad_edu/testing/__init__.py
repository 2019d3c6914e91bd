"""Gradient checks, for our ops and for yours."""
