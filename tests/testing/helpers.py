"""Short ways to write an op, and to get the message of a check that fails."""

import pytest

import tinygrad_edu as tg
from tinygrad_edu.testing import check_op


def op(forward, backward, base=tg.Op, **traits):
    return type("Mine", (base,), {"forward": forward, "backward": backward, **traits})()


def failure(*args, check=check_op, **options):
    with pytest.raises(AssertionError) as caught:
        check(*args, **options)
    return str(caught.value)
