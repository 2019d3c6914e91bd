"""`python -m tinygrad_edu` is the `tinygrad-edu` command."""

import sys

from .models.cli import main

sys.exit(main())
