"""Progress bars that appear only once a step has turned out to be long."""

import os
from collections.abc import Iterable
from typing import TypeVar

from tqdm import tqdm

T = TypeVar("T")

# Several jobs share one terminal, so each job names itself here.
LABEL_VARIABLE = "SBIBENCH_JOB"


def progress(items: Iterable[T], step: str) -> Iterable[T]:
    label = f"{os.environ.get(LABEL_VARIABLE, '')} {step}".strip()
    return tqdm(items, label, delay=10, mininterval=10, leave=False)
