"""The interface of a metric: a function of stored arrays, which it asks for by name."""

import functools
import inspect
from collections.abc import Callable, Iterable, Mapping
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sbibench.arrays import Array, stream
from sbibench.boundary import call_isolated
from sbibench.errors import InferenceError, InputError
from sbibench.samples import (
    MAX_PARAMETERS,
    check_normalised,
    checked_draws,
    effective_draws,
    equally_weighted,
)

LEVEL = 0.05  # of the calibration tests
FEW_DRAWS = 4000
_MAY_BE_INFINITE = ("log_", "evidence_terms")


@dataclass(frozen=True)
class Score:
    value: float
    note: str = ""
    # From a calibration test only. The curves are ECDF minus uniform, at S evenly spaced levels.
    p_value: float | None = None
    curves: Array | None = None  # (quantities, S)
    band: Array | None = None  # (2, S)
    details: dict[str, Any] = field(default_factory=dict)  # arrays, stored for figures
    effective_draws: float | None = None  # what the method's draws are worth, given their copies
    uses_true_likelihood: bool = False  # such a value does not compete

    @property
    def passed(self) -> bool | None:
        return None if self.p_value is None else self.p_value > LEVEL


def metric(
    *, ideal: float | None, ranks: bool = True, over_test_pairs: bool = False
) -> Callable[[Callable[..., Score | float]], Callable[..., Score]]:
    """Marks `score(…)` in `metrics/NAME.py`. `docs/extending.md` lists the inputs it may name.

    `ideal` is the best value, or None if that depends on the task. A metric that the prior or an
    overconfident posterior can win has `ranks=False`. The arguments must be literals.

    The marked function checks its inputs, takes `weights=` for its draws, and makes its own
    `rng` if it is given none.
    """

    def mark(function: Callable[..., Score | float]) -> Callable[..., Score]:
        signature = inspect.signature(function)

        @functools.wraps(function)
        def checked(*args: Any, weights: ArrayLike | None = None, **kwargs: Any) -> Score:
            inputs = signature.bind_partial(*args, **kwargs).arguments
            if "rng" in signature.parameters:
                inputs.setdefault("rng", stream("metric"))
            _check(inputs, weights)
            if "task" in inputs:
                inputs["task"] = copy(inputs["task"])
            result = call_isolated(function, **inputs)
            score = result if isinstance(result, Score) else Score(float(result))
            if np.isnan(score.value):
                raise InferenceError("The metric came out as NaN.")
            if "draws" in inputs:
                score = replace(score, effective_draws=effective_draws(inputs["draws"]))
            if {"draws", "reference"} <= inputs.keys():
                size = min(effective_draws(inputs[name]) for name in ("draws", "reference"))
                if size < FEW_DRAWS:
                    caution = f"only {size:,.0f} effective draws: noisy, and may miss differences"
                    return replace(score, note="; ".join(filter(None, [score.note, caution])))
            return score

        return checked

    return mark


def refuse_failed(needs: Iterable[str], fit_facts: Mapping[str, Any]) -> None:
    """Raises if a metric needs an input that would be wrong. `fit_facts` are `Inputs.facts`."""
    if causes := [fit_facts["failures"][need] for need in needs if need in fit_facts["failures"]]:
        raise InferenceError(causes[0])


def score_facts(score: Score, needs: Iterable[str], fit_facts: Mapping[str, Any]) -> dict[str, Any]:
    """A score's typed facts, for JSON."""
    inherited = any(need in fit_facts["from_true_likelihood"] for need in needs)
    return {
        "p_value": None if score.p_value is None else float(score.p_value),
        "effective_draws": None if score.effective_draws is None else float(score.effective_draws),
        "uses_true_likelihood": bool(score.uses_true_likelihood or inherited),
    }


def _check(inputs: dict[str, Any], weights: ArrayLike | None) -> None:
    if "draws" in inputs:
        dim = inputs["task"].prior.dim if "task" in inputs else 0
        draws = checked_draws(inputs["draws"], "draws", max(dim, MAX_PARAMETERS))
        size = max(len(draws), len(np.atleast_1d(inputs.get("reference", []))))  # as in a run
        inputs["draws"] = equally_weighted(draws, weights, size, stream("weights"))
    elif weights is not None:
        raise InputError("This metric takes no draws, so it cannot take weights.")
    if "reference" in inputs:
        inputs["reference"] = checked_draws(inputs["reference"], "reference draws")
        dim = inputs["reference"].shape[1]
        if "draws" in inputs and draws.shape[1] != dim:
            raise InputError(
                f"The draws have {draws.shape[1]} parameters, but the reference has {dim}."
            )
    for name in inputs.keys() - {"draws", "reference", "rng", "task"}:
        if isinstance(values := inputs[name], np.ndarray | float):
            infinite_allowed = any(part in name for part in _MAY_BE_INFINITE)
            allowed = np.less(values, np.inf) if infinite_allowed else np.isfinite(values)
            if np.size(values) == 0 or not allowed.all():
                raise InputError(f"`{name}` is empty, or has NaN or infinite values.")
    if {"reference_log_prob", "reference_log_posterior"} <= inputs.keys():
        check_normalised(inputs["reference_log_prob"], inputs["reference_log_posterior"])
