import os

os.environ["OMP_NUM_THREADS"] = "1"  # before NumPy loads; the tests run in parallel themselves

import pytest
from hypothesis import settings

from sbibench.arrays import stream

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture
def rng(request):
    """Seeded by the test's name, so nobody picks a seed."""
    return stream(request.node.name)
