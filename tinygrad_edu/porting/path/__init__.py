"""With this folder on Python's path, `import torch` and similar imports load its files."""
