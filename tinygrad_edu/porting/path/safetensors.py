"""`import safetensors` gives the real library, with a `safetensors.torch` for our tensors."""

import importlib
import os
import sys

from tinygrad_edu.porting.imports import FOLDER

_whole_path = sys.path[:]
try:  # without this folder, or the import would find this file again
    sys.path[:] = [
        entry for entry in sys.path if os.path.realpath(entry) != os.path.realpath(FOLDER)
    ]
    del sys.modules["safetensors"]
    importlib.import_module("safetensors")
finally:
    sys.path[:] = _whole_path
importlib.import_module("tinygrad_edu.porting.safetensors_torch").install()
