"""Build the framework yourself, in seven labs that are marked step by step."""

from .handout import solution_of, start
from .marker import Marks, check

__all__ = ["Marks", "check", "solution_of", "start"]
