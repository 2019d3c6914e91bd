"""Replace `torch` in `sys.modules` with tinygrad-edu, which `import torch` then returns."""

import sys

from tinygrad_edu.porting.imports import modules_as_torch

sys.modules.update(modules_as_torch())
