"""Runs a method in any language, through the files that `docs/external-methods.md` specifies."""

import json
import math
import shutil
import subprocess
import tempfile
import warnings
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from sbibench.arrays import Array, Rng, stream
from sbibench.errors import InferenceError, ending
from sbibench.method import Infer, LogDensity, Posterior, Problem
from sbibench.plugins import Plugin
from sbibench.samples import checked_draws, checked_weights
from sbibench.sampling.normalisation import NUM_CLOSER_LOOKS, Probe, draws_for_closer_look
from sbibench.sampling.restriction import renormalised, without_forbidden

CONTRACT_VERSION = 1
NUM_PRIOR_DRAWS = 10_000
MAX_SEED = 2**31 - 1  # R's limit


@dataclass(frozen=True)
class Question:
    """A data set that a fit must serve. A method sees `points` only once it has made its draws."""

    x_o: Array
    points: Array  # (n, dim_theta), where the density is wanted besides the draws
    num_draws: int
    coordinates: tuple[Any, ...]  # of the draws' random stream


def fit_external(
    plugin: Plugin,
    command: Sequence[str],
    questions: Sequence[Question],
    problem: Problem,
    /,
    **settings: Any,
) -> Infer:
    """Answers all questions now. The function that it returns hands out the answers."""
    if not command:
        raise InferenceError(f"In {plugin.path}, a command must follow `{{params.harness}}`.")
    if plugin.declared.get("density") and plugin.declared["amortized"]:
        questions = [*questions, *_closer_looks(questions, problem.prior.dim)]
    with tempfile.TemporaryDirectory(prefix="sbibench-") as name:
        exchange = _Exchange(Path(name), command, problem)
        exchange.describe(questions, plugin.defaults() | settings)
        exchange.run_rounds(plugin.declared["amortized"])
        posteriors = [exchange.posterior(number) for number in range(1, len(questions) + 1)]
        if plugin.declared.get("density"):
            posteriors = exchange.with_densities(posteriors, questions)
    for number, share in exchange.allowed_shares.items():
        posteriors[number - 1] = renormalised(problem.prior, posteriors[number - 1], share)
    answers = defaultdict(list)
    for question, posterior in zip(questions, posteriors, strict=True):
        answers[question.x_o.tobytes(), question.num_draws].append(posterior)

    def infer(x_o: Array, num_draws: int, rng: Rng) -> Posterior:
        if not (waiting := answers[x_o.tobytes(), num_draws]):
            raise InferenceError("The method's command was not asked about this data set.")
        return waiting.pop(0)  # discrete data sets can repeat

    return infer


def _closer_looks(questions: Sequence[Question], dim: int) -> list[Question]:
    """The further draws that the test of the density may want, which cannot be asked for later."""
    num_draws = draws_for_closer_look(dim)
    sizes = sorted({each.num_draws for each in questions if each.num_draws < num_draws})
    alike = ([each for each in questions if each.num_draws == size] for size in sizes)
    return [
        Question(each.x_o, np.empty((0, dim)), num_draws, (*each.coordinates, "closer look"))
        for group in alike
        for each in group[:NUM_CLOSER_LOOKS]
    ]


class _Exchange:
    def __init__(self, folder: Path, command: Sequence[str], problem: Problem) -> None:
        self.folder, self.command, self.problem = folder, command, problem
        self.description: dict[str, Any] = {}
        self.num_rounds = 0
        self.allowed_shares: dict[int, float] = {}  # of the data sets that got candidates

    def describe(self, questions: Sequence[Question], settings: dict[str, Any]) -> None:
        problem, prior = self.problem, self.problem.prior
        self.description = {
            "contract": CONTRACT_VERSION,
            "seed": int(problem.rng.integers(MAX_SEED)),
            "budget": problem.budget,
            "device": problem.device,
            "settings": settings,
            "prior": prior.description(),
            "data": asdict(problem.data),
            "num_draws": [question.num_draws for question in questions],
            "draw_seeds": [int(stream(*q.coordinates).integers(MAX_SEED)) for q in questions],
        }
        self._write("prior_draws.csv", prior.sample(NUM_PRIOR_DRAWS, problem.rng))
        self._write("observations.csv", np.stack([question.x_o for question in questions]))

    def run_rounds(self, amortized: bool) -> None:
        """Calls the command until it asks for no more simulations."""
        problem = self.problem
        theta, x = problem.simulate_from_prior(problem.budget if amortized else 0)
        while True:
            self._write("theta.csv", theta, append=True)
            self._write("x.csv", x, append=True)
            for name in ("draws", "candidates", "weights", "log_evidence", "points", "log_prob"):
                shutil.rmtree(self.folder / name, ignore_errors=True)  # only the last call's count
                (self.folder / name).mkdir()
            self._call("sample")
            count, chosen = self._take("request_prior.csv"), self._take("request.csv")
            if count is None and chosen is None:
                return
            if count is not None and chosen is not None:
                raise InferenceError("The method wrote both request.csv and request_prior.csv.")
            if count is not None:
                if count.size != 1 or not (count.item() >= 1 and count.item().is_integer()):
                    raise InferenceError("request_prior.csv must hold one positive whole number.")
                theta, x = problem.simulate_from_prior(int(count.item()))
            elif chosen is not None:
                theta = checked_draws(chosen, "parameters in request.csv")
                x = problem.simulate(theta)

    def posterior(self, number: int) -> Posterior:
        draws, weights, log_evidence = (
            self._take(f"{name}/{number}.csv") for name in ("draws", "weights", "log_evidence")
        )
        if draws is None and (candidates := self._take(f"candidates/{number}.csv")) is not None:
            kept, share = without_forbidden(self.problem.prior, Posterior(candidates, weights))
            draws, weights, self.allowed_shares[number] = kept.draws, kept.weights, share
        if draws is None:
            raise InferenceError(f"The method wrote neither a request nor draws/{number}.csv.")
        if log_evidence is not None and log_evidence.size != 1:
            raise InferenceError(f"log_evidence/{number}.csv must hold one number.")
        return Posterior(
            draws, weights, log_evidence=None if log_evidence is None else log_evidence.item()
        )

    def with_densities(
        self, posteriors: list[Posterior], questions: Sequence[Question]
    ) -> list[Posterior]:
        asked, dim = [], self.problem.prior.dim
        for number, (posterior, question) in enumerate(zip(posteriors, questions, strict=True), 1):
            draws = posterior.draws
            if draws.shape[1] != dim:
                raise InferenceError(
                    f"draws/{number}.csv has the shape {draws.shape}, not (n, {dim})."
                )
            points = np.vstack([draws, question.points, self._probed(posterior)])
            asked.append(np.unique(points, axis=0))
            self._write(f"points/{number}.csv", asked[-1])
        self._call("log_prob")
        return [
            replace(posterior, log_prob=self._looked_up(number, points))
            for number, (posterior, points) in enumerate(zip(posteriors, asked, strict=True), 1)
        ]

    def _probed(self, posterior: Posterior) -> Array:
        """Where the harness will test the density."""
        draws, weights = posterior.draws, posterior.weights
        if weights is not None:
            weights = checked_weights(weights, len(draws))
        probe = Probe.of(draws, weights, self.problem.prior)
        return probe.points[probe.asked] if probe else draws[:0]

    def _looked_up(self, number: int, points: Array) -> LogDensity:
        values = self._take(f"log_prob/{number}.csv")
        if values is None or values.size != len(points):
            raise InferenceError(
                f"log_prob/{number}.csv must hold a number for each of the {len(points):,} points."
            )
        table = dict(zip(map(tuple, points.tolist()), values.ravel(), strict=True))
        return lambda theta: np.array([table[tuple(row)] for row in theta.tolist()])

    def _call(self, stage: str) -> None:
        state = {
            "stage": stage,
            "round": self.num_rounds,
            "simulations": self.problem.num_simulations,
        }
        (self.folder / "problem.json").write_text(json.dumps(self.description | state, indent=1))
        self.num_rounds += 1
        try:
            code = subprocess.run(
                self.command, cwd=self.folder, stdin=subprocess.DEVNULL, check=False
            ).returncode
        except OSError as error:
            raise InferenceError(f"Cannot start {self.command[0]}: {error.strerror}.") from error
        if code:
            raise InferenceError(f"The method's command failed: {ending(code)}.")

    def _write(self, name: str, rows: Array, append: bool = False) -> None:
        with (self.folder / name).open("a" if append else "w") as file:
            # Every language reads NaN in this spelling.
            for row in rows.tolist():
                file.write(",".join(repr(v) if math.isfinite(v) else "NaN" for v in row) + "\n")

    def _take(self, name: str) -> Array | None:
        """Reads and removes a file of the method's."""
        if not (path := self.folder / name).exists():
            return None
        try:
            with warnings.catch_warnings(action="ignore"):  # of an empty file, refused later
                return np.loadtxt(path, delimiter=",", ndmin=2, encoding="utf-8-sig")
        except ValueError as error:
            raise InferenceError(
                f"{name} must hold only comma-separated numbers, with no header: {error}"
            ) from error
        finally:
            path.unlink()
