"""More of PyTorch's layers and functions, and `Module`'s extras. No core layer is built on them."""
