"""torch's `meta` device holds no values, but like a GPU it refuses tensors from the CPU."""

import platform
import sys
from pathlib import Path

import pytest
import torch

from sbibench.devices import processor_name
from sbibench.plugins import find
from toy_tasks import Failing, Points, Trials, fitted


@pytest.mark.parametrize("task", [Failing(), Points(), Trials()], ids=["vector", "set", "varying"])
@pytest.mark.parametrize("method", ["npe", "nle", "nre", "snpe", "jana", "fmpe", "histogram"])
def test_losses_stay_on_the_device(method, task, rng, monkeypatch):
    trained = []

    def train(problem, network, loss, data, effort=1.0, penalty=None, **_):
        state = network.state_dict()
        network.to("meta")
        batch = [column[:30].to("meta") for column in data]
        objective = loss(*batch).mean() + (penalty(0.5, *batch) if penalty else 0)
        trained.append(objective.device.type)
        network.load_state_dict(state, assign=True)

    find("method", method).load()
    for name, module in list(sys.modules.items()):
        if name.startswith("sbibench.") and hasattr(module, "train"):
            monkeypatch.setattr(module, "train", train)
    fitted(
        method,
        task,
        100,
        rng,
        task.x_o,
        **({"summary": "learned"} if method == "histogram" else {}),
    )
    assert set(trained) == {"meta"}


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize(
    "method", ["npe", "nle", "nre", "snpe", "jana", "npe_sc", "fmpe", "sbi_npe"]
)
def test_a_gpu_finds_the_posterior(method, rng):
    task = Failing()
    mean, sd, _ = task.answer(task.x_o)
    draws = (
        fitted(method, task, 5000, rng, task.x_o, device="cuda")
        .posterior(task.x_o, 4000, rng)
        .draws
    )
    assert draws.mean() == pytest.approx(mean, abs=0.25 * sd)


@pytest.mark.parametrize(
    ("description", "name"),
    [
        ("model\t: 2\nmodel name\t: AMD EPYC\nflags\t: fpu\n", "AMD EPYC"),
        ("CPU part\t: 1\n", "arm"),
    ],
)
def test_the_processor_has_a_name_under_an_older_torch(description, name, monkeypatch):
    monkeypatch.delattr(torch.cpu, "get_capabilities", raising=False)
    monkeypatch.setattr(platform, "system", lambda: "Linux")
    monkeypatch.setattr(platform, "machine", lambda: "arm")
    monkeypatch.setattr(Path, "read_text", lambda _: description)
    assert processor_name() == name
    assert processor_name("cuda") == f"{name} with cuda"
