"""Differentiating functions."""
