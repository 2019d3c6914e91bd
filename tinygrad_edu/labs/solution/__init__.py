"""The finished labs: a whole framework in seven files, from which the learner's are made.

Each is a notebook in jupytext's percent format. Under a heading "Step", the body of every
function but `__init__` is a gap.
"""
