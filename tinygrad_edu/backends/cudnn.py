"""Settings of a GPU library, which programs set by habit. On the CPU they mean nothing."""

benchmark = False
deterministic = False
