"""With this folder on Python's path, its files answer the imports of their names."""
