"""The finished labs: a whole framework, from which the learner's files are made.

A comment that starts with a heading is Markdown. Under a heading "Step", the learner writes the
body of every function except `__init__`.

Solved folders must keep their marks. So never rename a function, class or attribute that a check
uses, that the autograder compares, or that another lab imports.
"""
