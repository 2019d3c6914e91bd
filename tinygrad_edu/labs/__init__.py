"""Build the framework yourself, in labs that are graded step by step."""

from .autograder import Marks, check
from .handout import solution_of, start

__all__ = ["Marks", "check", "solution_of", "start"]
