"""Denoising of Fashion-MNIST images (Xiao, Rasul and Vollgraf 2017; task of Radev et al. 2023).

θ is a 28 × 28 image on [−1, 1], so the prior has no density. With p its pixels on [0, 1] and V its
number of grey values, rounded up to a power of 2, x = blur(½·min(1, Poisson(V·p)/V)). Both get
N(0, 0.001²) noise: the paper adds it in training only, and without it the blur could be undone.
"""

import gzip
from functools import cache, partial
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter

from sbibench.arrays import Array, Rng
from sbibench.errors import InputError
from sbibench.folders import project_folder
from sbibench.other_priors import ImagePrior
from sbibench.task import Data, Task

SHAPE, BLUR, JITTER = (28, 28), 2.5, 0.001
IDX_IMAGES = 2051  # the format's mark for unsigned bytes in three dimensions


@cache
def read_images(folder: Path, part: str) -> Array:
    """Grey values (n, 784)."""
    path = folder / f"{part}-images-idx3-ubyte.gz"
    try:
        content = gzip.decompress(path.read_bytes())
    except (OSError, EOFError) as error:
        raise InputError(
            f"Cannot read {path} ({error}). Install Debian's package dataset-fashion-mnist, or get "
            "the two compressed files of images from github.com/zalandoresearch/fashion-mnist and "
            "give their place as the task's setting `folder`."
        ) from error
    size = (len(content) - 16) / (SHAPE[0] * SHAPE[1])
    if size < 1 or tuple(np.frombuffer(content[:16], ">u4")) != (IDX_IMAGES, size, *SHAPE):
        raise InputError(f"{path} is not a whole IDX file of 28 × 28 images.")
    return np.frombuffer(content, np.uint8, offset=16).reshape(int(size), -1)


class FashionMnist(Task):
    data = Data(SHAPE, structure="image")

    def __init__(self, folder: str = "/usr/share/datasets/fashion-mnist") -> None:
        self.folder = project_folder() / Path(folder).expanduser()
        self.prior = ImagePrior(SHAPE, partial(self._draw, "train"))

    def _draw(self, part: str, size: int, rng: Rng) -> Array:
        """No image repeats until all have been used."""
        images = read_images(self.folder, part)
        return rng.normal(images[np.resize(rng.permutation(len(images)), size)] / 127.5 - 1, JITTER)

    def successful_pairs(self, size: int, rng: Rng) -> tuple[Array, Array]:
        """From the test images, which no method trains on."""
        theta = self._draw("t10k", size, rng)
        return theta, self.checked_simulate(theta, rng)

    def simulate(self, theta: Array, rng: Rng) -> Array:
        grey = (127.5 * (theta + 1)).round().clip(0, 255)
        num_values = 1 + (np.diff(np.sort(grey)) > 0).sum(1, keepdims=True)
        photons = 2 ** np.ceil(np.log2(num_values))
        noisy = (rng.poisson(photons * grey / 255) / photons).clip(max=1) / 2
        blurred = gaussian_filter(noisy.reshape(-1, *SHAPE), BLUR, axes=(1, 2))
        return rng.normal(blurred, JITTER).reshape(len(theta), -1)
