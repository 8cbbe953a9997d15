"""The neural classifier of `c2st`: one small network per fold, trained side by side.

The networks share tensors for speed only. Each stops by its own validation points.
"""

import itertools

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus
from torch.optim.adam import adam

from sbibench.arrays import Array, Rng

from ._classifiers import Fold

WIDTH, BATCH_SIZE, LEARNING_RATE = 64, 256, 1e-2
STEPS_PER_CHECK, MAX_CHECKS, PATIENCE = 50, 60, 5
MIN_GAIN = 5e-4  # nats; less does not count as progress


def network_logits(folds: list[Fold], rng: Rng) -> list[Array]:
    """Per fold, logits (n, 1)."""
    if not folds:
        return []
    points = _tensor(folds[0].points)
    sign = _tensor(np.where(folds[0].label, 1, -1))
    sizes = [points.shape[1], WIDTH, WIDTH, 1]
    weights = [
        _tensor(rng.uniform(-1, 1, (len(folds), rows, outputs)) / np.sqrt(inputs)).requires_grad_()
        for inputs, outputs in itertools.pairwise(sizes)
        for rows in (inputs, 1)
    ]
    average, best = ([weight.detach().clone() for weight in weights] for _ in range(2))
    means, mean_squares = ([torch.zeros_like(weight) for weight in weights] for _ in range(2))
    num_steps = [torch.zeros(()) for _ in weights]
    best_loss, num_stalls = np.full(len(folds), np.inf), np.zeros(len(folds))

    for _ in range(MAX_CHECKS):
        batches = np.stack([_training_rows(fold, rng) for fold in folds], axis=1)
        for rows in torch.as_tensor(batches):  # (folds, batch)
            loss = softplus(-sign[rows] * _forward(weights, points[rows])).mean(1).sum()
            gradients = list(torch.autograd.grad(loss, weights))
            with torch.no_grad():
                adam(
                    weights, gradients, means, mean_squares, [], num_steps,
                    fused=True, amsgrad=False, maximize=False, beta1=0.9, beta2=0.99, eps=1e-8,
                    lr=LEARNING_RATE, weight_decay=0.0,
                )  # fmt: skip
                for averaged, weight in zip(average, weights, strict=True):
                    averaged.lerp_(weight, max(0.01, 5 / (5 + num_steps[0].item())))
        for k in np.flatnonzero(num_stalls < PATIENCE).tolist():
            rows = folds[k].validation
            losses = softplus(-sign[rows] * _fold_logits(average, k, points[rows]))
            current = folds[k].balanced(rows) @ losses.numpy()
            num_stalls[k] = 0 if current < best_loss[k] - MIN_GAIN else num_stalls[k] + 1
            if current < best_loss[k]:
                best_loss[k] = current
                for kept, averaged in zip(best, average, strict=True):
                    kept[k] = averaged[k]
        if (num_stalls >= PATIENCE).all():
            break
    return [_fold_logits(best, k, points).numpy()[:, None] for k in range(len(folds))]


def _tensor(values: Array) -> Tensor:
    return torch.as_tensor(values, dtype=torch.float32)


def _training_rows(fold: Fold, rng: Rng) -> Array:
    """Batches until the next check, drawn by weight so that the loss needs none."""
    shape = STEPS_PER_CHECK, BATCH_SIZE
    return rng.choice(np.flatnonzero(fold.training), shape, p=fold.balanced(fold.training))


def _forward(weights: list[Tensor], points: Tensor) -> Tensor:
    """(folds, n, dim) → (folds, n)."""
    hidden = torch.baddbmm(weights[1], points, weights[0]).relu_()
    hidden = torch.baddbmm(weights[3], hidden, weights[2]).relu_()
    return torch.baddbmm(weights[5], hidden, weights[4])[..., 0]


def _fold_logits(weights: list[Tensor], fold: int, points: Tensor) -> Tensor:
    return _forward([weight[fold, None] for weight in weights], points[None])[0]
