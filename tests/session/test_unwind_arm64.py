"""The stacks of an arm64 program, against the truth."""

import pytest

from support.arm64 import record_on_arm64
from support.stacks import assert_true_to_call_shapes, stacks


@pytest.mark.parametrize(
    "flags", ["-O2", "-O2 -mbranch-protection=pac-ret+leaf", "-O0 -mbranch-protection=standard"]
)
def test_arm64(work, flags):
    assert_true_to_call_shapes(stacks(work.perk, record_on_arm64(work, "call_shapes.c", flags)))
