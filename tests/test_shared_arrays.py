"""No plug-in can spoil a result by editing an array that it got, or reusing one that it gave."""

from functools import partial

import numpy as np
import pytest
from scipy.stats import norm

import sbibench.api as sb
from sbibench import priors
from sbibench.arrays import stream
from sbibench.errors import InferenceError, InputError
from sbibench.harness import run_fit, stacked
from sbibench.method import JointModel, Posterior, Problem, Simulations
from sbibench.metric import Score, metric, score_facts
from sbibench.metrics import elpd
from sbibench.task import Data, Solution, Task

NO_POINTS, SD = np.empty((0, 2)), 0.5**0.5


class Tidy(Task):
    prior = priors.normal(np.zeros(2), np.eye(2))
    data = Data((2,))

    def simulate(self, theta, rng):
        return rng.normal(theta)

    def log_likelihood(self, theta, x):
        return norm.logpdf(x - theta).sum(1)


def reusing(kept, values):
    buffer = kept.setdefault(values.shape, np.empty(values.shape))
    buffer[:] = values
    return buffer


def careless_likelihood(kept, theta, x):
    theta -= x
    x[:] = 0
    return reusing(kept, norm.logpdf(theta).sum(1))


class Careless(Tidy):
    def __init__(self):
        self.kept = {}

    def simulate(self, theta, rng):
        theta += rng.standard_normal(theta.shape)
        return reusing(self.kept, theta)

    def simulate_misspecified(self, theta, severity, rng):
        theta += severity
        return reusing(self.kept, theta)

    def log_likelihood(self, theta, x):
        return careless_likelihood(self.kept, theta, x)

    def closed_form(self, x_o, num_draws, rng):
        x_o /= 2
        return Solution(reusing(self.kept, rng.normal(x_o, SD, (num_draws, 2))), 0.0)

    def check_observation(self, x_o):
        x_o.sort()


class Mixin:
    log_likelihood = staticmethod(partial(careless_likelihood, {}))


class Mixed(Mixin, Tidy):
    pass


class Assigned(Tidy):
    def __init__(self):
        self.log_likelihood = partial(careless_likelihood, {})


def fitted(fit, task=None, **declared):
    task, rng = task or Tidy(), stream("fit")
    problem = Problem(task, Simulations.from_prior(task, 5, rng), rng, **declared)
    return run_fit(task, problem, fit, rng, {})


def exact(x_o, num_draws, rng, **fields):
    draws = rng.normal(x_o / 2, SD, (num_draws, 2))
    return Posterior(draws, log_prob=lambda t: norm.logpdf(t, x_o / 2, SD).sum(1), **fields)


@pytest.mark.parametrize("task", [Careless(), Mixed(), Assigned()], ids=type)
def test_a_likelihood_shares_no_array(task, rng):
    theta, x = given = rng.normal(size=(2, 5, 2))
    before, expected = given.copy(), Tidy().log_likelihood(theta, x)
    values = task.log_likelihood(theta, x=x)
    task.log_likelihood(theta + 1, x)
    assert values == pytest.approx(expected)
    assert (given == before).all()


def test_a_subclass_can_give_up_its_likelihood():
    class Without(Tidy):
        log_likelihood = Task.log_likelihood

    assert Mixed().has_likelihood
    assert not Without().has_likelihood


def test_a_tasks_other_methods_share_no_array():
    task, x_o = Careless(), np.array([2.0, -2.0])
    theta, x = sb.simulate(task, 50)
    shifted = sb.simulate(task, 50, severity=1)
    draws = task.closed_form(x_o, 50, stream(0)).draws
    task.closed_form(-x_o, 50, stream(0))
    task.check_observation(x_o)
    assert np.stack([theta, x]) == pytest.approx(np.stack(sb.simulate(Tidy(), 50)))
    assert shifted[1] == pytest.approx(theta + 1)
    assert draws.mean(0) == pytest.approx([1, -1], abs=0.4)
    assert x_o.tolist() == [2, -2]


@pytest.mark.parametrize("spoil", [np.sum, np.vstack, lambda values: values[:1]])
def test_a_likelihood_of_another_shape_does_not_broadcast(spoil):
    class Misshapen(Tidy):
        def log_likelihood(self, theta, x):
            return spoil(super().log_likelihood(theta, x))

    with pytest.raises(InputError, match=r"`log_likelihood` returned the shape .*, not \(3,\)"):
        Misshapen().log_joint(np.zeros((3, 2)), np.zeros(2))


def test_a_methods_reused_buffers_and_state_leave_earlier_answers_right():
    kept, state = {}, {}

    def infer(x_o, num_draws, rng):
        state["mean"] = x_o / 2
        return Posterior(
            reusing(kept, rng.normal(x_o / 2, SD, (num_draws, 2))),
            log_prob=lambda t: reusing(kept, norm.logpdf(t, state["mean"], SD).sum(1)),
        )

    fit, means = fitted(lambda problem: infer), np.array([[3.0, 3.0], [-3.0, 0.0]])
    answers = [sb.sample(fit, 2 * mean, 1000) for mean in means]
    peaks = [answers[k].log_prob(np.array([means[k], means[k] + 1])) for k in (0, 1, 0, 0, 1)]
    assert np.array([each.draws.mean(0) for each in answers]) == pytest.approx(means, abs=0.1)
    assert np.array(peaks) == pytest.approx(np.tile([0, -2], (5, 1)) - np.log(np.pi))


def test_a_sound_density_does_not_make_the_method_answer_again():
    asked = []
    fit = fitted(lambda problem: lambda *question: asked.append(1) or exact(*question))
    answers = [sb.sample(fit, [k, k], 1000) for k in range(3)]
    assert all(np.isfinite(each.log_prob(each.draws)).all() for each in answers)
    assert len(asked) == 3


def test_a_method_cannot_edit_the_tasks_prior():
    def fit(problem):
        for prior in (problem.prior, problem.task.prior):
            prior.low[:] = 5
            prior.distribution.loc += 5
        return exact

    fitted(fit, control=True)
    assert Tidy().prior.log_prob(np.zeros((1, 2))) == pytest.approx(-np.log(2 * np.pi))


def test_a_joint_model_shares_no_array_and_keeps_its_shapes():
    kept = {}

    def doubled(rows, *_):
        rows *= 2
        return reusing(kept, rows)

    fit = fitted(lambda problem: JointModel(exact, doubled, doubled, np.sum))
    theta = np.ones((3, 2))
    results = sb.surrogate(fit, theta), fit.joint.pointwise_log_likelihood(2 * theta, theta[0])
    assert [np.unique(each).tolist() for each in (theta, *results)] == [[1], [2], [4]]
    with pytest.raises(InferenceError, match="`summarise` returned the shape"):
        fit.joint.summarise(theta)


def test_a_metric_shares_no_array(rng):
    kept = {}

    @metric(ideal=0.0)
    def score(draws, task):
        mean = reusing(kept, draws.mean(0))
        draws[:], task.prior.high[:] = 0, 0
        return Score(0.0, details={"mean": mean})

    draws, task = rng.normal(size=(30, 2)), Tidy()
    first, _ = score(draws, task), score(draws + 1, task)
    assert first.details["mean"] == pytest.approx(draws.mean(0))
    assert first.effective_draws == 30
    assert np.isinf(task.prior.high).all()


def test_a_fit_keeps_its_own_observation():
    x_o = np.ones(2)
    fit = sb.fit("smc_abc", Tidy(), 200, x_o)
    x_o += 1
    assert fit.problem.x_o.tolist() == [1, 1]


@pytest.mark.parametrize(
    ("fields", "declared", "expected"),
    [
        ({}, False, True),
        ({"log_likelihood": lambda theta: theta[:, 0]}, False, False),
        (
            {"log_evidence": 0.0, "evidence_estimator": "never uses the true likelihood"},
            False,
            False,
        ),
        ({"log_evidence": 0.0}, True, True),
    ],
)
def test_the_true_likelihood_is_a_typed_fact(fields, declared, expected, rng):
    fit, x = fitted(lambda _: partial(exact, **fields), uses_likelihood=declared), np.zeros(2)
    single = fit.for_observation(x, NO_POINTS, 100, rng).facts
    pairs = stacked([fit.for_test_pair(x, x, 100, rng)]).facts
    for need, facts in [("log_evidence", single), ("test_log_evidence", pairs)]:
        assert score_facts(Score(0.0), [need], facts)["uses_true_likelihood"] is expected
    assert not score_facts(Score(0.0), ["draws"], single)["uses_true_likelihood"]


def test_elpd_says_whose_likelihood_it_takes():
    task, pairs = Tidy(), (np.zeros((3, 2)), np.zeros((3, 5, 2)))
    joint = JointModel(exact, task.simulate, task.pointwise_log_likelihood, np.asarray)
    assert elpd.score(*pairs, fitted(lambda _: exact)).uses_true_likelihood
    assert not elpd.score(*pairs, fitted(lambda _: joint)).uses_true_likelihood
