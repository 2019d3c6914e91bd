"""More of PyTorch's Tensor, for ported programs. Nothing here is needed to follow the engine."""
