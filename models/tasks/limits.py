"""The largest sizes that a training takes on, so that a slip of the finger cannot fill memory."""

import math

from .settings import Settings, flag

# Each limit is on a product, and stands for some gigabytes.
LIMITS = {
    ("layers",): 100,
    ("decoder_layers",): 100,
    ("embedding",): 2048,
    ("vocabulary",): 1_000_000,
    # The weights:
    ("layers", "width", "width"): 20_000_000,
    ("decoder_layers", "width", "width"): 20_000_000,
    ("layers", "width", "feedforward"): 80_000_000,
    ("vocabulary", "width"): 100_000_000,
    # What a step keeps for its backward pass:
    ("batch_size", "context"): 500_000,
    ("batch_size", "context", "vocabulary"): 500_000_000,
    ("batch_size", "context", "layers", "width"): 100_000_000,
    ("batch_size", "context", "context", "layers", "heads"): 1_000_000_000,
    ("batch_tokens", "vocabulary"): 1_000_000_000,
    ("batch_tokens", "layers", "width"): 100_000_000,
    ("batch_tokens", "layers", "feedforward"): 400_000_000,
}


def require_limits(settings: Settings, **from_data: int) -> None:
    """Refuse sizes past a limit. Those that the data decides count in place of the settings."""
    sizes = vars(settings) | from_data
    for names, limit in LIMITS.items():
        factors = [sizes.get(name) or 0 for name in names]  # 0 if this model has no such size
        if math.prod(factors) > limit:
            flags = (flag(name) if name in vars(settings) else f"the {name}" for name in names)
            raise ValueError(
                f"{' × '.join(flags)} must be at most {limit:,}, but is "
                f"{' × '.join(map(str, factors))}: choose smaller sizes"
            )
