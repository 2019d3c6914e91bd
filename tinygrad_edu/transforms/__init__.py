"""Transforms: from functions to functions. Each opens a level of its own, so they nest."""
