import numpy as np
import pytest
import torch

from sbibench.arrays import stream
from sbibench.errors import InferenceError, InputError
from sbibench.harness import Fitted, fit_method
from sbibench.method import Posterior, Problem, Simulations
from sbibench.methods._consistency import Consistency, finite_variance
from sbibench.neural.discrepancy import squared_mmd
from sbibench.plugins import load_task
from toy_tasks import (
    Binary,
    CauchyPrior,
    Conjugate,
    ConstantColumn,
    Counts,
    Decades,
    Distracted,
    Failing,
    Points,
    Positive,
    fitted,
)

NO_REFERENCE = np.empty((0, 1))
NEURAL = ["npe", "nle", "nre", "snpe", "snle", "jana", "npe_sc"]


@pytest.mark.parametrize("method", [*NEURAL, "npe_is", "snre", "tsnpe", "fmpe", "snpla"])
def test_a_conjugate_posterior_and_its_evidence(method, rng):
    task = Conjugate()
    fit = fitted(method, task, 3000, rng, task.x_o, effort=0.4)
    inputs = fit.for_observation(task.x_o, NO_REFERENCE, 5000, rng).values
    standard = (inputs["draws"] - task.posterior_mean) / task.posterior_sd
    assert standard.mean(0) == pytest.approx([0, 0], abs=0.2)
    assert np.cov(standard.T) == pytest.approx(np.eye(2), abs=0.25)
    if method in ("nre", "snre"):
        assert "log_evidence" not in inputs
    else:
        assert inputs["log_evidence"] == pytest.approx(task.log_evidence, abs=0.2)
    assert fit.costs["simulations"] == 3000
    assert (fit.costs["likelihood_evaluations"] > 0) == (method in ("npe_sc", "npe_is"))


@pytest.mark.parametrize(
    "method", ["rej_abc", "smc_abc", "histogram", "linear", "prior", "exact", "fmpe", *NEURAL]
)
def test_densities_integrate_to_one_in_the_tasks_units(method, rng):
    task, x_o = load_task("bump_hunt"), np.round(50 / np.sqrt(np.linspace(0.1, 1, 50)))
    settings = {"effort": 0.1} if method in [*NEURAL, "fmpe"] else {}
    posterior = fitted(method, task, 200, rng, x_o, **settings).posterior(x_o, 2000, rng)
    # Nodes crowd towards the box's edges, where a density may pile up.
    edges = (1 - np.cos(np.linspace(0, np.pi, 101 if method == "fmpe" else 301))) / 2
    nodes, widths = (edges[1:] + edges[:-1]) / 2, np.diff(edges)
    grid = np.stack(np.meshgrid(200 * nodes, nodes), axis=-1).reshape(-1, 2)
    mass = np.exp(posterior.log_prob(grid)) @ (200 * np.outer(widths, widths).ravel())
    assert mass == pytest.approx(1, abs=0.04)
    assert posterior.log_prob(np.array([[-1.0, 0.5]])) == -np.inf


@pytest.mark.parametrize(
    ("method", "task"),
    [
        *(("nle", task) for task in (Counts(), Binary(), Positive(), Points(), ConstantColumn())),
        *(
            (method, Failing())
            for method in ("npe", "nle", "nre", "jana", "snpe", "snle", "histogram")
        ),
        *(
            (m, task)
            for m in ("npe", "nle", "nre")
            for task in (CauchyPrior(), Decades(), Distracted())
        ),
        ("nre", Points()),
        ("fmpe", Points()),
        ("histogram", Points()),
        ("jana", Counts()),
        ("jana_sc", Failing()),
        ("npe", Points()),
        ("npe", ConstantColumn()),
    ],
    ids=lambda value: value if isinstance(value, str) else type(value).__name__,
)
def test_awkward_data_keeps_the_true_measure(method, task, rng):
    mean, sd, log_evidence = task.answer(task.x_o)
    fit = fitted(method, task, 5000, rng, task.x_o, effort=0.3)
    inputs = fit.for_observation(task.x_o, NO_REFERENCE, 4000, rng).values
    assert inputs["draws"].mean() == pytest.approx(mean, abs=0.25 * sd)
    assert inputs["draws"].std() == pytest.approx(sd, rel=0.2)
    if method not in ("nre", "histogram"):
        assert inputs["log_evidence"] == pytest.approx(log_evidence, abs=0.25)


@pytest.mark.parametrize(
    "method",
    [
        "sbi_npe",
        *(pytest.param(f"sbi_{m}", marks=pytest.mark.slow) for m in ("nle", "nre", "snpe", "snle")),
    ],
)
def test_stock_baselines_recover_a_conjugate_posterior(method, rng, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    task, x_o = load_task("gaussian_linear", dim=2), np.array([0.4, -0.2])
    settings = {"num_rounds": 2} if method in ("sbi_snpe", "sbi_snle") else {}
    draws = fitted(method, task, 1000, rng, x_o, **settings).posterior(x_o, 2000, rng).draws
    assert draws.mean(0) == pytest.approx(x_o / 2, abs=0.08)
    assert draws.std(0) == pytest.approx([np.sqrt(0.05)] * 2, rel=0.25)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("method", ["rej_abc", "smc_abc"])
def test_abc_approaches_the_posterior(method, rng):
    task = Conjugate()
    draws = fitted(method, task, 100_000, rng, task.x_o).posterior(task.x_o, 5000, rng).draws
    standard = (draws - task.posterior_mean) / task.posterior_sd
    assert standard.mean(0) == pytest.approx([0, 0], abs=0.35)
    assert standard.std(0) == pytest.approx([1.1, 1.1], abs=0.3)


def test_a_fit_depends_only_on_its_generator():
    task = Positive()

    def draws(seed):
        torch.rand(3)
        fit = fitted("jana", task, 100, stream(seed), effort=0.1)
        return fit.posterior(task.x_o, 100, stream(seed)).draws

    assert (draws(0) == draws(0)).all()
    assert (draws(0) != draws(1)).all()


def test_the_problem_enforces_the_rules(rng):
    task = Conjugate()
    problem = Problem(task, Simulations.from_prior(task, 100, rng), rng)
    theta, x = problem.simulate_from_prior(60)
    problem.simulate(theta[:40])
    forbidden = {
        "over its budget": lambda: problem.simulate(theta[:1]),
        "uses_likelihood": lambda: problem.log_likelihood(theta, x),
        "cannot see the observation": lambda: problem.x_o,
        "Only a control": lambda: problem.task,
    }
    for message, action in forbidden.items():
        with pytest.raises(InferenceError, match=message):
            action()


def answering(posterior, rng):
    problem = Problem(Counts(), Simulations.from_prior(Counts(), 1, rng), rng)
    return Fitted(Counts(), problem, lambda *_: posterior)


@pytest.mark.parametrize(
    ("draws", "message"),
    [
        (np.full((10, 1), 9.0), "outside the prior"),
        (np.ones((9, 1)), "shape"),
        (np.full((10, 1), np.nan), "NaN"),
    ],
)
def test_bad_draws_are_refused(draws, message, rng):
    fit = answering(Posterior(draws), rng)
    with pytest.raises(Exception, match=message):
        fit.posterior(Counts.x_o, 10, rng)


def test_a_density_cannot_spoil_the_draws(rng):
    def in_place(theta):
        theta -= 1
        return theta  # (n, 1), which would broadcast

    posterior = Posterior(np.ones((10, 1)), log_prob=in_place)
    with pytest.raises(InferenceError, match="shape"):
        answering(posterior, rng).posterior(Counts.x_o, 10, rng).log_prob(posterior.draws)
    assert (posterior.draws == 1).all()


def test_a_methods_weights_are_honoured(rng):
    weighted = Posterior(np.array([[1.0], [3.0]]), weights=np.array([3, 1]))
    draws = answering(weighted, rng).posterior(Counts.x_o, 100, rng).draws
    assert draws.mean() == 1.5


def test_zero_likelihoods_leave_the_consistency_loss_finite():
    values = torch.tensor([[1, -np.inf], [3, -np.inf], [-np.inf, -np.inf]], requires_grad=True)
    variance = finite_variance(values)
    variance.sum().backward()
    assert variance.tolist() == [1, 0]
    assert values.grad.isfinite().all()


def test_janas_penalty_sees_summaries_that_are_not_standard_normal(rng):
    normal, other = torch.as_tensor(rng.normal(size=(2, 500, 3)), dtype=torch.float32)
    assert squared_mmd(other, normal) < 0.05
    assert min(squared_mmd(other + 1, normal), squared_mmd(3 * other, normal)) > 0.5


def test_the_consistency_weight_follows_its_schedule(rng):
    problem = Problem(Counts(), Simulations.from_prior(Counts(), 1, rng), rng)
    step, linear = (
        Consistency(problem, 10, 4, 0.5, kind, "prior", True) for kind in ("step", "linear")
    )
    assert [step.weight_at(share) for share in (0.4, 0.5, 1)] == [0, 4, 4]
    assert [linear.weight_at(share) for share in (0.4, 0.75, 1)] == [0, 2, 4]
    with pytest.raises(InputError, match="warm_up"):
        Consistency(problem, 10, 4, 1.0, "step", "prior", True)


@pytest.mark.parametrize("settings", [{}, {"proposal": "prior"}], ids=str)
def test_self_consistency_teaches_what_few_simulations_cannot(settings, rng):
    """The posterior has two modes, so the linear start is of no help."""
    task = load_task("bimodal_mixture")
    simulations, pairs = Simulations.from_prior(task, 100, rng), task.successful_pairs(100, rng)

    def loss(method, **settings):
        fit = fit_method(method, task, simulations, rng, width=32, effort=0.4, **settings)
        return -np.mean(
            [
                fit.posterior(x, 1, rng, verify=False).log_prob(t[None])
                for t, x in zip(*pairs, strict=True)
            ]
        )

    assert loss("npe_sc", **settings) < loss("npe") - 0.3
