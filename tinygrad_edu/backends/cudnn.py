"""Settings of a GPU library, which programs set by habit. On the CPU they mean nothing."""

__all__ = ["benchmark", "deterministic"]

benchmark = False
deterministic = False
