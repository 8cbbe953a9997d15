"""Which metric detects which planted fault.

The task has a known posterior with two mirror modes, each a correlated Gaussian. A calibration
test detects a fault if it rejects at 1%. Any other metric does if it moves by over five standard
deviations of its value on the exact posterior.
"""

from _shared import show

import numpy as np
from scipy.stats import multivariate_normal

from sbibench import priors
from sbibench.arrays import stream
from sbibench.harness import Fitted
from sbibench.method import Posterior, Problem, Simulations
from sbibench.plugins import available
from sbibench.task import Data, Task

NOISE = 0.04 * np.array([[1, 0.8], [0.8, 1]])
COVARIANCE = np.linalg.inv(np.eye(2) + np.linalg.inv(NOISE))
GAIN = COVARIANCE @ np.linalg.inv(NOISE)
NUM_REPEATS = 10
METRICS = [
    "c2st", "c2st_sbibm", "contraction", "coverage", "distinct_share", "is_efficiency", "kl",
    "lml_error", "lml_width", "mmd", "predictive_distance", "sbc", "sbc_data", "tarp",
    "total_variation", "true_log_prob", "wasserstein",
]  # fmt: skip


def mirrored(points, mean, covariance, share=0.5):
    """The log density of N(mean, covariance) with this share, and of its mirror with the rest."""
    plus, minus = (multivariate_normal(cov=covariance).logpdf(points - s * mean) for s in (1, -1))
    return np.atleast_1d(plus if share == 1 else np.logaddexp(plus, minus) - np.log(2))


class Mirror(Task):
    """θ ~ N(0, I) and x ~ N(±θ, NOISE)."""

    prior, data = priors.normal(np.zeros(2), np.eye(2)), Data((2,))

    def simulate(self, theta, rng):
        noise = rng.multivariate_normal([0, 0], NOISE, len(theta))
        return rng.choice([-1, 1], (len(theta), 1)) * theta + noise

    def log_likelihood(self, theta, x):
        return mirrored(x, theta, NOISE)


def posterior(gain=GAIN, shift=0.0, covariance=COVARIANCE, share=0.5):
    def infer(x_o, num_draws, rng):
        mean = gain @ x_o + shift
        mean = mean * np.sign(mean[0]) if share == 1 else mean  # always the same mode is lost
        sign = np.where(rng.random((num_draws, 1)) < share, 1, -1)
        draws = sign * rng.multivariate_normal(mean, covariance, num_draws)
        return Posterior(draws, log_prob=lambda theta: mirrored(theta, mean, covariance, share))

    return infer


FAULTS = {
    "shifted": posterior(shift=0.2),  # by one standard deviation
    "too narrow": posterior(covariance=COVARIANCE / 4),
    "too wide": posterior(covariance=COVARIANCE * 4),
    "missing mode": posterior(share=1),
    "wrong correlation": posterior(covariance=COVARIANCE * np.eye(2)),
    "prior": posterior(gain=0 * GAIN, covariance=np.eye(2)),
}


def scores(infer, rng):
    task, x_o = Mirror(), np.array([1.0, -0.5])
    problem = Problem(task, Simulations.from_prior(task, 1, stream()), stream())
    fit, reference = Fitted(task, problem, infer), posterior()(x_o, 10_000, rng)
    theta, x = task.successful_pairs(200, rng)
    pairs = [fit.for_test_pair(*pair, 100, rng).values for pair in zip(x, theta, strict=True)]
    inputs = {
        **fit.for_observation(x_o, reference.draws, 10_000, rng).values,
        **{name: np.stack([pair[name] for pair in pairs]) for name in pairs[0]},
        "reference": reference.draws,
        "reference_log_posterior": reference.log_prob(reference.draws),
        "true_log_evidence": multivariate_normal(cov=np.eye(2) + NOISE).logpdf(x_o), "x_o": x_o,
        "test_theta": theta, "test_x": x, "prior_draws": task.prior.sample(10_000, rng),
        "task": task, "rng": rng,
    }  # fmt: skip
    return {
        name: metric.load()(**{key: inputs[key] for key in metric.input_names})
        for name, metric in available("metric").items()
        if name in METRICS
    }


exact = [scores(posterior(), stream("exact", repeat)) for repeat in range(NUM_REPEATS)]
faulty = [scores(infer, stream(name)) for name, infer in FAULTS.items()]
rows = []
for name in METRICS:
    values = [run[name].value for run in exact]
    mean, sd = np.mean(values), np.std(values, ddof=1)
    rows.append([f"`{name}`", f"{mean:z.4f} ± {sd:.4f}"])
    for result in (run[name] for run in faulty):
        moved = abs(result.value - mean) > 5 * sd + 1e-6
        detected = moved if result.p_value is None else result.p_value <= 0.01
        rows[-1].append(f"**{result.value:.3g}**" if detected else f"({result.value:.2g})")
show(rows, ["metric", "exact", *FAULTS])
