"""Watching the backward pass."""
