"""The device that networks train on, and torch's random state there."""

import platform
import random
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch

from sbibench.arrays import Rng, draw_seed
from sbibench.errors import InputError


def checked_device(name: str) -> torch.device:
    """A missing device is an error: falling back to the CPU would falsify the costs."""
    try:
        device = torch.device(str(name).strip().lower())
        torch.zeros(1, dtype=torch.float64, device=device).item()
    except (RuntimeError, AssertionError, TypeError, ImportError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"The device {name!r} cannot be used: {cause}") from error
    return device


def processor_name(device: str = "cpu") -> str:
    """What a fit's times are from, such as "AMD EPYC" or "AMD EPYC with cuda"."""
    return _cpu_name() if device == "cpu" else f"{_cpu_name()} with {device}"


def _cpu_name() -> str:
    if hasattr(torch.cpu, "get_capabilities"):  # older releases of torch lack it
        return torch.cpu.get_capabilities()["cpu_name"]
    description = Path("/proc/cpuinfo").read_text() if platform.system() == "Linux" else ""
    model = re.search(r"^model name\s*: (.+)", description, re.MULTILINE)
    return model[1] if model else platform.machine()


@contextmanager
def seeded_torch(seed: int, device: str | torch.device = "cpu") -> Iterator[None]:
    """Seeds torch's generators on the CPU and the device, and restores them afterwards."""
    device = torch.device(device)
    others = [device] if device.type != "cpu" and torch.accelerator.is_available() else []
    with torch.random.fork_rng(others, device_type=device.type if others else "cuda"):
        # `torch.manual_seed` visits every kind of accelerator, which takes too long for each draw.
        (torch.manual_seed if others else torch.default_generator.manual_seed)(seed)
        yield


@contextmanager
def seeded_globals(rng: Rng, device: str = "cpu") -> Iterator[None]:
    """torch initialises networks from its global generator, and other libraries use theirs."""
    states = random.getstate(), np.random.get_state()  # noqa: NPY002
    with seeded_torch(seed := draw_seed(rng), device):
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002
        try:
            yield
        finally:
            random.setstate(states[0])
            np.random.set_state(states[1])  # noqa: NPY002
