"""A task's settings, each declared once: its default, its range and its help text."""

import dataclasses
import math
from typing import Any, Self

# These limits stop a typing mistake from filling the memory. Each limits the product of some sizes,
# and corresponds to a few gigabytes.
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
_SIZES = "layers", "decoder_layers", "width", "embedding", "heads", "feedforward", "vocabulary"


def setting(default: Any, help: str, at_least: float = 1, below: float = math.inf) -> Any:
    """A field of `Settings`. A default that depends on the model is a dict by the model's name."""
    metadata = {"default": default, "help": help, "range": (at_least, below)}
    return dataclasses.field(default=None, metadata=metadata)


def choice(options: tuple[str, ...], help: str) -> Any:
    """A field of `Settings` that is one of some names, by default the first."""
    metadata = {"default": options[0], "help": help, "choices": options}
    return dataclasses.field(default=None, metadata=metadata)


def flag(name: str) -> str:
    """Return a setting's command-line flag."""
    return "--" + name.rstrip("_").replace("_", "-")  # from_ is --from


@dataclasses.dataclass(kw_only=True)
class Settings:
    """Fills in the defaults for `model`, the first field, and checks every value."""

    model: str

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            name, default = field.name, _default(field, self.model)
            value = getattr(self, name)
            if value is None:
                setattr(self, name, default)
            elif default is None:
                raise ValueError(f"{flag(name)} does not apply to --model {self.model}")
            elif problem := _problem(value, field):
                raise ValueError(f"{flag(name)} must be {problem}, but got {value!r}")
        heads, width = vars(self).get("heads"), vars(self).get("width")
        if heads and width and width % heads:
            raise ValueError(f"--width {width} does not divide into {heads} equal heads (--heads)")

    def architecture(self) -> dict[str, Any]:
        """Return the settings that trained weights depend on."""
        return {name: value for name, value in vars(self).items() if name in ("model", *_SIZES)}

    def changed(self, **changes: Any) -> Self:
        """Return a copy with these changes.

        Settings that do not apply to a new model are dropped.
        """
        model = changes.get("model", self.model)
        kept = (one.name for one in dataclasses.fields(self) if _default(one, model) is not None)
        return type(self)(**{name: getattr(self, name) for name in kept} | changes)


def _default(field: dataclasses.Field[Any], model: str) -> Any:
    default = field.metadata["default"]
    return default.get(model) if isinstance(default, dict) else default


def _problem(value: object, field: dataclasses.Field[Any]) -> str | None:
    if "choices" in field.metadata:
        choices = field.metadata["choices"]
        return None if value in choices else f"one of {', '.join(choices)}"
    if field.type is str:
        return None if isinstance(value, str) else "text"
    at_least, below = field.metadata["range"]
    if not isinstance(value, int if field.type is int else int | float):
        return "a whole number" if field.type is int else "a number"
    if not at_least <= value < below:
        return f"at least {at_least}" + (f" and below {below}" if below < math.inf else "")
    return None


def require_limits(settings: Settings, **from_data: int) -> None:
    """Refuse sizes that exceed a limit. A size in `from_data` replaces the setting of its name."""
    sizes = vars(settings) | from_data
    for names, limit in LIMITS.items():
        factors = [sizes.get(name) or 0 for name in names]  # 0 if this model has no such size
        if math.prod(factors) > limit:
            flags = (flag(name) if name in vars(settings) else f"the {name}" for name in names)
            raise ValueError(
                f"{' × '.join(flags)} must be at most {limit:,}, but is "
                f"{' × '.join(map(str, factors))}: choose smaller sizes"
            )
