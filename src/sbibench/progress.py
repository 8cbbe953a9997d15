"""Clocks, and progress bars that appear only once a step has turned out to be long."""

import os
import time
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeVar

from tqdm import tqdm

T = TypeVar("T")


@dataclass
class Clock:
    """Adds up the wall time of its `with` blocks, and the processor time of all their processes."""

    seconds: float = 0.0
    cpu_seconds: float = 0.0

    def __enter__(self) -> "Clock":
        self._start = _now()
        return self

    def __exit__(self, *error: object) -> None:
        total = self + _now() - self._start
        self.seconds, self.cpu_seconds = total.seconds, total.cpu_seconds

    def __add__(self, other: "Clock") -> "Clock":
        return Clock(self.seconds + other.seconds, self.cpu_seconds + other.cpu_seconds)

    def __sub__(self, other: "Clock") -> "Clock":
        return Clock(self.seconds - other.seconds, self.cpu_seconds - other.cpu_seconds)


def _now() -> Clock:
    times = os.times()
    return Clock(
        time.perf_counter(), time.process_time() + times.children_user + times.children_system
    )


def progress(items: Iterable[T], step: str) -> Iterable[T]:
    return tqdm(items, step, delay=10, mininterval=10, leave=False)
