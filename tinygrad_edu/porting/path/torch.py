"""`import torch` gives whatever it finds under that name in `sys.modules` when this file ends."""

import sys

from tinygrad_edu.porting.imports import modules_as_torch

sys.modules.update(modules_as_torch())
