"""How much the suite repeats itself.

`make test` must fit a short CI run, and builds take most of its time. So it takes a sample of what
comes in bulk, and optimises only the kernels whose tests are about that. `make test-thorough` takes
everything, with the product's compiler flags.
"""

import os

import pytest

IS_THOROUGH = os.environ.get("SNESL_TEST_THOROUGH") == "1"

# AddressSanitizer reserves terabytes of addresses, and holds on to what has been freed.
limits_memory = pytest.mark.skipif(
    "libasan" in os.environ.get("LD_PRELOAD", ""), reason="the sanitizer takes memory of its own"
)


def sample(items, stride, first=0):
    """One in `stride`, or in a thorough run all."""
    return list(items) if IS_THOROUGH else list(items)[first::stride]


def amount(quick, thorough):
    return thorough if IS_THOROUGH else quick
