"""More of PyTorch's everyday layers, each beside its function. The core needs none of them."""
