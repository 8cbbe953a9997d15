import numpy as np
import pytest

from sbibench import priors
from sbibench.errors import InferenceError
from sbibench.sampling import plain_samplers
from sbibench.sampling.likelihood_posterior import SAMPLERS, posterior_of
from toy_tasks import Conjugate, Counts, fitted

PLAIN = ["rejection", "importance", "mh"]


@pytest.mark.parametrize("name", PLAIN)
def test_a_conjugate_posterior(name, rng):
    task = Conjugate()
    posterior = posterior_of(task.likelihood_of(task.x_o), task.prior, 20_000, rng, SAMPLERS[name])
    standard = (posterior.draws - task.posterior_mean) / task.posterior_sd
    assert standard.mean(0) == pytest.approx([0, 0], abs=0.04)
    assert np.cov(standard.T) == pytest.approx(np.eye(2), abs=0.05)
    expected = None if name == "mh" else pytest.approx(task.log_evidence, abs=0.03)
    assert posterior.log_evidence == expected


@pytest.mark.parametrize("name", ["rejection", "importance"])
def test_a_peak_that_is_found_late_gets_its_weight(name, rng, monkeypatch):
    monkeypatch.setattr(plain_samplers, "BLOCK_SIZE", 2000)

    sizes = []

    def log_likelihood(theta):  # the peak shows only from the third block on
        sizes.append(len(theta))
        return np.log(np.where((theta[:, 0] < 0.1) & (len(sizes) > 2), 20, 1))

    posterior = posterior_of(log_likelihood, priors.uniform([0], [1]), 5000, rng, SAMPLERS[name])
    visible = 1 - 2 / len(sizes)
    evidence = 1 + 1.9 * visible
    assert posterior.log_evidence == pytest.approx(np.log(evidence), abs=0.04)
    assert (posterior.draws < 0.1).mean() == pytest.approx((evidence - 0.9) / evidence, abs=0.03)


@pytest.mark.parametrize("name", PLAIN)
def test_sampling_that_cannot_finish_names_the_cause(name, rng):
    with pytest.raises(InferenceError, match=r"cannot finish|zero at all"):
        SAMPLERS[name](
            lambda theta: np.full(len(theta), -np.inf), priors.uniform([0], [1]), 10_000, rng
        )


@pytest.mark.parametrize(
    ("method", "sampler"), [("nle", "rejection"), ("nre", "mh"), ("snle", "importance")]
)
def test_the_sampler_is_a_setting(method, sampler, rng, monkeypatch):
    calls, chosen = [], SAMPLERS[sampler]
    monkeypatch.setitem(SAMPLERS, sampler, lambda *args: calls.append(1) or chosen(*args))
    task = Counts()
    mean, sd, _ = task.answer(task.x_o)
    fit = fitted(method, task, 2000, rng, task.x_o, sampler=sampler, effort=0.2)
    assert fit.posterior(task.x_o, 2000, rng).draws.mean() == pytest.approx(mean, abs=0.3 * sd)
    assert calls
