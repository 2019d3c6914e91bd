"""Fused ops: the fast path.

Read each op's `reference` first: it is the textbook formula in primitive ops. `forward` and
`backward` compute the same with fewer passes over memory. They work in place on their own
temporaries, but `backward` never changes what `forward` saved, because it may run twice.
"""
