"""Putting the models to work: data, the training loop, and run folders."""
