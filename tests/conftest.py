import os

os.environ["OMP_NUM_THREADS"] = "1"  # before NumPy loads; the tests run in parallel themselves

import gzip

import numpy as np
import pytest
from hypothesis import settings

from sbibench.arrays import stream

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture
def rng(request):
    """Seeded by the test's name, so nobody picks a seed."""
    return stream(request.node.name)


@pytest.fixture(scope="session")
def image_folder(tmp_path_factory):
    """Grey rectangles on black, in the files of Fashion-MNIST."""
    folder, rng = tmp_path_factory.mktemp("images"), stream("images")
    for part, size in (("train", 300), ("t10k", 60)):
        distance = np.abs(np.arange(28) - 13.5)[:, None, None] < rng.uniform(4, 12, (size, 2))
        inside = distance[..., 0].T[:, :, None] & distance[..., 1].T[:, None]
        images = (inside * rng.integers(100, 256, (size, 28, 28))).astype(np.uint8)
        content = np.array([2051, size, 28, 28], ">u4").tobytes() + images.tobytes()
        (folder / f"{part}-images-idx3-ubyte.gz").write_bytes(gzip.compress(content))
    return folder
