"""The errors that more than one file raises."""


class ShapeError(ValueError, RuntimeError):
    """Shapes do not fit. NumPy users catch a ValueError here, and PyTorch users a RuntimeError."""


class GraphError(RuntimeError):
    """There is no way to give the right gradient."""


class BadGradientError(GraphError):
    """An op returned a gradient that cannot be used. Its node adds the op's name and line."""


class ReadOnlyError(GraphError, ValueError):
    """An op wrote to an array that is not its own."""

    def __init__(self, method: str) -> None:
        super().__init__(
            f"{method} writes to an array that is read-only there, since others still need it: "
            "write x = x * 2 for x *= 2, or work on x.copy()"
        )
