"""The files that are written from the registry. `make generated` renews them."""
