"""NumPy's functions and meanings on tensors.

`protocols.py` receives NumPy's calls, and looks each one up in the `TABLE` of a subject's file.
`array_tensor.py` has the subclass of Tensor that behaves as a NumPy array.
"""

from . import array_tensor, protocols

__all__ = ["array_tensor", "protocols"]
