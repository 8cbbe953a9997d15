"""The trainer: AdamW with warm-up and cosine decay, averaged weights and early stopping."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils import parameters_to_vector, vector_to_parameters
from torch.optim.adamw import adamw

from sbibench.arrays import Rng
from sbibench.devices import seeded_torch
from sbibench.errors import InferenceError
from sbibench.method import OtherNetwork, Problem
from sbibench.progress import progress

STEPS, BATCH_SIZE = 1500, 128  # at 1,000 rows
LEARNING_RATE = 1e-2
MAX_GRADIENT_NORM = 2.0
WARM_UP_STEPS = 50
# At first only biases and gates move. They mend a linear start, and are too few to overfit.
VECTOR_STEPS = 100
NUM_CHECKS = 60
PATIENCE = 15  # in checks
SETTLING = 1.5  # once the steps have grown by this factor, the average has forgotten 98%
MAX_SKIPPED_STEPS = 50
# Every tenth row, so that a row keeps its role when later rounds append theirs.
VALIDATION_STRIDE = 10


def train(
    problem: Problem,
    network: nn.Module,
    loss: Callable[..., Tensor],
    data: Sequence[Tensor],
    effort: float = 1.0,
    penalty: Callable[..., Tensor | float] | None = None,
    sound_start: bool = True,
    upset_at: float | None = None,
) -> None:
    """Minimises `loss(*batch)`, one value per row, and keeps the weights that validate best.

    `penalty(share_done, *batch)` is a scalar that is added in training and not in validation.
    Steps and batches grow with the data, weight decay shrinks, and `effort` multiplies the steps.
    The network trains on `problem.device`, and returns to the CPU in `eval` mode. Without a
    `sound_start`, the first weights are known to be biased, and get no benefit of the doubt.

    A penalty that upsets the loss gives the share of the steps at which it starts, `upset_at`.
    No weights from before it are kept, and training runs to the end, where the loss recovers.
    """
    network.to(problem.device)
    optimiser = _Optimiser(network, weight_decay=min(0.3, 200 / len(data[0])))
    if problem.recalled is None:
        network.train()
        data = [column.to(problem.device) for column in data]
        simple, best = _descend(optimiser, loss, data, problem.rng, effort, penalty, upset_at)
        # The best of many checks can be luck, so it must beat the simple start by a standard error.
        gain = simple.losses - best.losses
        by_luck = (
            sound_start and upset_at is None and gain.mean() < gain.std() / math.sqrt(len(gain))
        )
        optimiser.weights.copy_((simple if by_luck else best).weights)
    else:
        _recall(problem, optimiser.weights)
    network.cpu().eval()


def _recall(problem: Problem, weights: Tensor) -> None:
    if not problem.recalled or problem.recalled[0].weights.shape != weights.shape:
        raise OtherNetwork
    training = problem.recalled.pop(0)
    weights.copy_(torch.as_tensor(training.weights))
    problem.rng.bit_generator.state = training.numpy_state
    torch.set_rng_state(torch.as_tensor(training.torch_state))


def _descend(
    optimiser: "_Optimiser",
    loss: Callable[..., Tensor],
    data: Sequence[Tensor],
    rng: Rng,
    effort: float,
    penalty: Callable[..., Tensor | float] | None,
    upset_at: float | None,
) -> tuple["_Checkpoint", "_Checkpoint"]:
    """The best checkpoint of the first steps, and the best of all."""
    held_out = np.arange(len(data[0])) % VALIDATION_STRIDE == 0
    growth = (len(held_out) / 1000) ** 0.3
    num_steps, batch_size = math.ceil(STEPS * growth * effort), round(BATCH_SIZE * growth)
    num_vector_steps = min(VECTOR_STEPS, num_steps // 3)
    check_every = math.ceil(num_steps / NUM_CHECKS / effort)
    validation_rows = torch.as_tensor(rng.permutation(np.flatnonzero(held_out)))
    validation = [
        [column[rows] for column in data]
        for rows in validation_rows.tensor_split(math.ceil(held_out.sum() / 1000))
    ]

    @torch.no_grad()
    def check(step: int) -> _Checkpoint:
        optimiser.swap_in_average()
        # A loss that is random gets the same noise in every check.
        with seeded_torch(0, optimiser.weights.device):
            losses = torch.cat([loss(*batch) for batch in validation])
        optimiser.swap_in_average()
        return _Checkpoint(step, optimiser.average.clone(), losses)

    first_check = SETTLING * (upset_at or 0) * num_steps
    best = simple = check(0)
    if upset_at is not None:
        best = replace(best, losses=best.losses + math.inf)
    batches = _batches(np.flatnonzero(~held_out), batch_size, rng)
    for step in progress(range(1, num_steps + 1), "training"):
        rows = next(batches)
        batch = [column[rows] for column in data]
        objective = loss(*batch).mean()
        if penalty is not None:
            objective = objective + penalty(step / num_steps, *batch)
        decay = (1 + math.cos(math.pi * step / num_steps)) / 2
        rate = LEARNING_RATE * min(step / WARM_UP_STEPS, 1) * decay
        optimiser.step(objective, rate, vectors_only=step <= num_vector_steps)
        if (step % check_every == 0 and step >= first_check) or step == num_steps:
            if (current := check(step)).loss < best.loss:
                best, simple = current, current if step <= num_vector_steps else simple
            elif upset_at is None and step - best.step >= PATIENCE * check_every:
                break
    if best.loss == math.inf:
        raise InferenceError("Training diverged: the validation loss was never finite.")
    return simple, best


@dataclass(frozen=True)
class _Checkpoint:
    step: int
    weights: Tensor
    losses: Tensor  # per row of the validation data

    @property
    def loss(self) -> float:
        return self.losses.mean().nan_to_num(math.inf, math.inf, math.inf).item()


def _batches(rows: np.ndarray, batch_size: int, rng: Rng) -> Iterator[Tensor]:
    while True:
        shuffled = torch.as_tensor(rng.permutation(rows))
        yield from shuffled.tensor_split(max(1, round(len(rows) / batch_size)))


class _Optimiser:
    """AdamW on one flat vector that the network's parameters are views of.

    A step of a small network is mostly overhead per tensor. `torch.optim.AdamW` would also
    import the compiler, which takes longer than a small fit.
    """

    def __init__(self, network: nn.Module, weight_decay: float) -> None:
        self.parameters = [part for part in network.parameters() if part.requires_grad]
        self.weight_decay = weight_decay
        self.weights = parameters_to_vector(self.parameters).detach()
        vector_to_parameters(self.weights, self.parameters)
        self.average = self.weights.clone()
        self.mean, self.mean_square = self.weights.new_zeros(2, len(self.weights))
        self.num_steps, self.num_skipped = self.weights.new_zeros(()), 0
        self.in_vector = parameters_to_vector(
            torch.full_like(part, part.squeeze().ndim <= 1) for part in self.parameters
        )

    def step(self, objective: Tensor, learning_rate: float, vectors_only: bool) -> None:
        gradients = torch.autograd.grad(objective, self.parameters, materialize_grads=True)
        gradient = torch.cat([part.reshape(-1) for part in gradients])
        norm = gradient.norm().item()
        if not math.isfinite(norm):
            self.num_skipped += 1
            if self.num_skipped > MAX_SKIPPED_STEPS:
                raise InferenceError("Training diverged: the gradient is repeatedly not finite.")
            return
        gradient *= MAX_GRADIENT_NORM / max(norm, MAX_GRADIENT_NORM)
        if vectors_only:
            gradient *= self.in_vector
        adamw(
            [self.weights], [gradient], [self.mean], [self.mean_square], [], [self.num_steps],
            fused=True, amsgrad=False, maximize=False, beta1=0.9, beta2=0.99, eps=1e-8,
            lr=learning_rate, weight_decay=self.weight_decay,
        )  # fmt: skip
        self.average.lerp_(self.weights, max(0.005, 10 / (10 + self.num_steps.item())))

    def swap_in_average(self) -> None:
        """A second call swaps back."""
        weights = self.weights.clone()
        self.weights.copy_(self.average)
        self.average = weights
