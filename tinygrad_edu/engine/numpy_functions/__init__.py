"""NumPy's functions in terms of our ops, each with NumPy's arguments and meaning.

Each file holds the table for one subject. An entry returns NotImplemented for a form that it lacks.
"""

from . import elementwise, joining, linalg, making, picking, products, questions, reductions, shapes

SUBJECTS = elementwise, reductions, products, linalg, shapes, joining, picking, making, questions
NUMPY_FUNCTIONS = {key: ours for subject in SUBJECTS for key, ours in subject.TABLE.items()}
