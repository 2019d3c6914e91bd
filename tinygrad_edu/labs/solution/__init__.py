"""The finished labs: a whole framework in seven files, from which the learner's are made.

A comment that starts with a heading is Markdown. Under a heading "Step", the body of every
function but `__init__` is a gap.
"""
