"""Code that exists only so that programs written for PyTorch run, or fail with a clear error."""
