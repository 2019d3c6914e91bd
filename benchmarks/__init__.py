"""Whole training steps, timed beside PyTorch, JAX and HIPS autograd. Run `make bench`."""
