"""The observations and reference draws that sbibm 1.1.0 (MIT licence) publishes in its wheel."""

import bz2
import hashlib
import io
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from zipfile import ZipFile

import numpy as np

from sbibench.arrays import Array
from sbibench.errors import InputError

REQUIREMENT = "sbibm==1.1.0"
SHA256 = "12ecc6b4d327b92f9225f08faa6405e4274fb8e75943d86a53157d1b1bcfaf74"
# A derived task, such as NAME_raw, keeps `observation_raw.csv` in the folder of NAME.
_OBSERVATION = re.compile(r"(sbibm/tasks/(\w+)/files/num_observation_(\d+))/observation(\w*)\.csv")


def open_wheel(local_copy: Path | None = None) -> ZipFile:
    """Downloads the wheel unless given a copy, and verifies it. Nothing is installed or run."""
    content = local_copy.read_bytes() if local_copy else _download()
    if (found := hashlib.sha256(content).hexdigest()) != SHA256:
        raise InputError(
            f"{local_copy or 'The download'} is not the wheel of {REQUIREMENT}: "
            f"its SHA-256 is {found}, not {SHA256}."
        )
    return ZipFile(io.BytesIO(content))


def _download() -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        options = "--no-deps", "--only-binary", ":all:", "--dest", folder
        command = [sys.executable, "-m", "pip", "download", *options, REQUIREMENT]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        if result.returncode:
            raise InputError(
                f"pip could not download {REQUIREMENT} ({result.stderr.strip().splitlines()[-1]}). "
                "Name a local copy of its wheel with `--sbibm-wheel` or `sbibm_wheel`."
            )
        return next(Path(folder).glob("*.whl")).read_bytes()


def _files(wheel: ZipFile) -> dict[str, list[re.Match[str]]]:
    """Each task's observation files, in order."""
    files = defaultdict(list)
    for match in sorted(
        filter(None, map(_OBSERVATION.fullmatch, wheel.namelist())), key=lambda m: int(m[3])
    ):
        files[match[2] + match[4]].append(match)
    return files


def _table(content: bytes) -> Array:
    return np.loadtxt(io.BytesIO(content), delimiter=",", skiprows=1, ndmin=2)


def published_observations(wheel: ZipFile) -> dict[str, Array]:
    """By task, (10, dim_x)."""
    return {
        task: np.vstack([_table(wheel.read(match[0])) for match in matches])
        for task, matches in _files(wheel).items()
    }


def published_reference(wheel: ZipFile, task: str, observation: int) -> Array:
    """(10,000, dim_theta), for observations 1 to 10."""
    folder = _files(wheel)[task][observation - 1][1]
    return _table(bz2.decompress(wheel.read(f"{folder}/reference_posterior_samples.csv.bz2")))
