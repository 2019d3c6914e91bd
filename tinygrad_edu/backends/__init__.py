"""`torch.backends`, as far as programs touch it before they choose a device."""

from ..porting.devices import mps
from . import cudnn

__all__ = ["cudnn", "mps"]
