"""Fused ops: fast versions of the formulas in `nn/` and `models/`.

Read the formula first. It is the function that carries `@fused(FastX)`. The op `FastX` computes
the same values and gradients with fewer passes over memory. It works in place on its own temporary
arrays. `backward` never changes what `forward` saved, because `backward` may run twice.
"""
