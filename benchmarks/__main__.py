"""`python -m benchmarks [NAME ...]` prints a table of step times and memory."""

from .compare import main

main()
