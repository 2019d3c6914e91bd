"""The errors that more than one file raises, and the advice that more than one op gives."""


class ShapeError(ValueError, RuntimeError):
    """Shapes do not fit. NumPy users catch a ValueError here, PyTorch users a RuntimeError."""


class GraphError(RuntimeError):
    """There is no way to give the right gradient."""


class ReadOnlyError(GraphError, ValueError):
    """An op wrote to an array that is not its own."""

    def __init__(self, culprit: str) -> None:
        super().__init__(
            f"{culprit} writes to an array that is read-only there, since others still need it: "
            "write x = x * 2 for x *= 2, or work on x.copy()"
        )


def mask_the_input(call: str) -> str:
    """The advice for an op that has an infinite slope somewhere."""
    return (
        f"If where() drops this place afterwards, mask the input too: {call}(where(ok, x, 1)).\n"
        "The branch not taken is still differentiated, and 0 times an infinite slope is NaN."
    )


INFINITE_LOSS = (
    "The loss needs an infinite value. Is a target's class masked, or does label smoothing "
    "reach a masked class? Then mask with a large finite number, or ignore that target."
)
