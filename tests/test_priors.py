"""Each prior is read rightly or refused with the cause."""

import json
from functools import cached_property

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from sbi.utils import BoxUniform, MultipleIndependent, RestrictedPrior, process_prior
from scipy import stats
from torch import distributions as d
from torch import tensor as t
from zuko import distributions as zuko

from sbibench import priors
from sbibench.errors import InputError
from sbibench.other_priors import Marginals
from sbibench.priors import Prior
from sbibench.task import Task

INF, PI, E = np.inf, np.pi, np.e
SQUARE = d.Uniform(-torch.ones(2), torch.ones(2))


def transformed(*steps, base=SQUARE):
    return d.TransformedDistribution(base, list(steps))


def uniforms(low, high):
    components = d.Uniform(t(low), t(high), validate_args=True)
    components = d.Independent(components, components.low.ndim - 1)
    return d.MixtureSameFamily(d.Categorical(torch.ones(len(low))), components, True)


class LogUniform(d.TransformedDistribution):
    def __init__(self):
        super().__init__(SQUARE, d.ExpTransform())


def custom(sample, log_prob, support=d.constraints.real, dim=2):
    members = {
        "arg_constraints": {},
        "sample": lambda self, shape=(): sample(*shape, dim),
        "log_prob": lambda self, theta: log_prob(theta),
    }
    members |= {"support": support} if support else {}
    return type("Mine", (d.Distribution,), members)(event_shape=torch.Size([dim]))


def standard(theta):
    return d.Normal(0, 1).log_prob(theta).sum(-1)


def flat(theta):
    return torch.zeros(len(theta))


UNIT = d.constraints.unit_interval
READ = {
    "event_dim": (lambda: transformed(d.AffineTransform(1.0, 2.0, event_dim=1)), [-1] * 2, [3] * 2),
    "independent": (
        lambda: transformed(d.IndependentTransform(d.ExpTransform(), 1)),
        [1 / E] * 2,
        [E] * 2,
    ),
    "subclass": (LogUniform, [1 / E] * 2, [E] * 2),
    "cat": (
        lambda: transformed(d.CatTransform([d.ExpTransform(), d.AffineTransform(0, -3)], -1)),
        [1 / E, -3],
        [E, 3],
    ),
    "decreasing": (
        lambda: transformed(d.PowerTransform(t(-1.0)), base=d.Uniform(0.0, 2.0)),
        [0.5],
        [INF],
    ),
    "negated": (lambda: transformed(d.AffineTransform(1, -1), base=d.Gamma(2.0, 1.0)), [-INF], [1]),
    "logistic": (
        lambda: transformed(d.SigmoidTransform().inv, base=d.Uniform(0.0, 1.0)),
        [-INF],
        [INF],
    ),
    "von Mises": (lambda: d.VonMises(t([3.0, 0.0]), t([2.0, 0.1])), [-PI] * 2, [PI] * 2),
    "SciPy's von Mises": (lambda: stats.vonmises(2, loc=3), [-PI], [PI]),
    "half normal": (lambda: d.HalfNormal(1.0), [0], [INF]),
    "half Cauchy": (lambda: d.HalfCauchy(torch.ones(3)), [0] * 3, [INF] * 3),
    "Pareto": (lambda: d.Pareto(t([2.0, 3.0]), 0.5), [2, 3], [INF] * 2),
    "spiked beta": (lambda: d.Beta(0.1, 0.1), [0], [1]),
    "lopsided beta": (lambda: d.Beta(10.0, 0.2), [0], [1]),
    "vague gamma": (lambda: d.Gamma(0.01, 0.01), [0], [INF]),
    "far and narrow": (lambda: d.Uniform(1000.0, 1001.0), [1000], [1001]),
    "coarse floats": (lambda: d.Normal(1000.0, 0.01), [-INF], [INF]),
    "overflowing tails": (lambda: d.InverseGamma(torch.ones(2), 1.0), [0] * 2, [INF] * 2),
    "many parameters": (lambda: d.Normal(torch.zeros(150), 1.0), [-INF] * 150, [INF] * 150),
    "integer tensors": (lambda: d.Uniform(t([0, 1]), t([2, 5])), [0, 1], [2, 5]),
    "with gradients": (lambda: d.Normal(torch.zeros(1, requires_grad=True), 1), [-INF], [INF]),
    "normals": (
        lambda: d.MixtureSameFamily(d.Categorical(t([1, 3])), d.Normal(t([-9.0, 9.0]), 0.1)),
        [-INF],
        [INF],
    ),
    "nested": (
        lambda: [[d.Beta(2.0, 2.0), (stats.expon(), [priors.uniform([3], [4])])], SQUARE],
        [0, 0, 3, -1, -1],
        [1, INF, 4, 1, 1],
    ),
    "two precisions": (
        lambda: [d.MultivariateNormal(torch.zeros(2), torch.eye(2)), stats.uniform()],
        [-INF, -INF, 0],
        [INF, INF, 1],
    ),
    "sbi's, nested": (
        lambda: [MultipleIndependent([BoxUniform(t([0.0]), t([1.0]))] * 2), d.Exponential(1.0)],
        [0, 0, 0],
        [1, 1, INF],
    ),
    "sbi's wrapper": (
        lambda: process_prior(
            d.Independent(transformed(d.ExpTransform(), base=d.Uniform(t([-1.0]).double(), 1.0)), 1)
        )[0],
        [1 / E],
        [E],
    ),
    "lone SciPy": (lambda: stats.loguniform(1e-3, 10), [1e-3], [10]),
    "zuko's box": (lambda: zuko.BoxUniform(t([0.0]), t([2.0])), [0], [2]),
    "zuko's joint": (
        lambda: zuko.Joint(d.Uniform(0.0, 1.0), d.Normal(0.0, 1.0)),
        [0, -INF],
        [1, INF],
    ),
    "zuko's transformed": (
        lambda: zuko.TransformedUniform(d.ExpTransform().inv, t(1.0), t(10.0)),
        [1],
        [10],
    ),
}


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", READ)
def test_the_bounds_are_the_true_ones(name, rng):
    make, low, high = READ[name]
    prior = Prior.of(make())
    assert (prior.low, prior.high) == (pytest.approx(low), pytest.approx(high))
    assert not prior.restricted
    assert prior.contains(prior.sample(100, rng)).all()
    assert json.loads(json.dumps(prior.description(), allow_nan=False))["restricted"] is False


class Shear(d.Transform):
    domain = codomain = d.constraints.real_vector
    bijective = True

    def _call(self, x):
        return x.cumsum(-1)

    def _inverse(self, y):
        return y.diff(prepend=torch.zeros_like(y[..., :1]))

    def log_abs_det_jacobian(self, x, y):
        return torch.zeros(x.shape[:-1])


def ordered(allowed):
    return lambda: Marginals([stats.uniform()] * 2, allowed), [0.2, 0.7], 2, [0.7, 0.2]


def spoiling(theta):
    answer = theta[:, 0] < theta[:, 1]
    theta[:] = 0
    return answer


# A prior, a point with its density, and a forbidden point.
RESTRICTED = {
    "gap": (lambda: uniforms([0.0, 2.0], [1.0, 4.0]), [3], 0.25, [1.5]),
    "overlap": (lambda: uniforms([0.0, 1.0], [2.0, 3.0]), [1.5], 0.5, [3.5]),
    "two boxes": (
        lambda: uniforms([[0.0, 0.0], [1.0, 1.0]], [[1.0, 1.0], [2.0, 2.0]]),
        [0.5, 0.5],
        0.5,
        [0.5, 1.5],
    ),
    "histogram": (lambda: stats.rv_histogram(([1, 0, 1], [0, 1, 2, 3])), [0.5], 0.5, [1.5]),
    "sheared": (lambda: transformed(Shear()), [0.9, 1.8], 0.25, [-0.9, 0.9]),
    "support too wide": (
        lambda: custom(torch.rand, lambda x: ((x > 0) & (x < 1)).all(-1).log()),
        [0.5] * 2,
        1,
        [2, 0],
    ),
    "zuko's sort": (lambda: zuko.Sort(d.Uniform(0.0, 1.0), 2), [0.2, 0.7], 2, [0.7, 0.2]),
    "zuko's mixture": (
        lambda: zuko.Mixture(d.Uniform(t([0.0, 2.0]), t([1.0, 3.0])), torch.zeros(2)),
        [0.5],
        0.5,
        [1.5],
    ),
    "zuko's truncated": (
        lambda: zuko.Truncated(d.Normal(0.0, 1.0), t(0.0), t(INF)),
        [1],
        0.484,
        [-1],
    ),
    "sbi's restricted": (
        lambda: RestrictedPrior(
            BoxUniform(torch.zeros(2), torch.ones(2)), lambda x: x[:, 0] < x[:, 1]
        ),
        [0.2, 0.7],
        2,
        [0.7, 0.2],
    ),
    "for rows": ordered(lambda theta: theta[:, 0] < theta[:, 1]),
    "for one vector": ordered(lambda theta: theta[0] < theta[1]),
    "reduced over all": ordered(lambda theta: np.all(np.diff(theta) > 0)),
    "as integers": ordered(lambda theta: (theta[..., 0] < theta[..., 1]).astype(int)),
    "edits its argument": ordered(spoiling),
}


@pytest.mark.parametrize("name", RESTRICTED)
def test_a_restriction_is_respected(name, rng):
    make, allowed, density, forbidden = RESTRICTED[name]
    prior = Prior.of(make())
    points = np.array([allowed, forbidden], dtype=float)
    assert prior.description()["restricted"]
    assert np.exp(prior.log_prob(points)) == pytest.approx([density, 0], rel=0.03)
    assert prior.contains(points).tolist() == [True, False]
    assert prior.contains(points[None]).tolist() == [[True, False]]
    assert prior.contains(points[0])
    assert points.tolist() == [allowed, forbidden]
    assert np.isfinite(prior.log_prob(prior.sample(200, rng))).all()


def correlated(*shape):
    return torch.randn(*shape) @ t([[1.0, 0.6], [0.0, 0.8]])


REFUSED = {
    "discrete SciPy": (lambda: Marginals([stats.norm(), stats.poisson(4)]), "poisson is discrete"),
    "lone discrete SciPy": (lambda: stats.randint(1, 6), "randint is discrete"),
    "multivariate SciPy": (lambda: stats.multivariate_normal([0, 0]), "single parameter"),
    "SciPy with arrays": (lambda: stats.uniform([0, 1], 1), "single parameter"),
    "invalid SciPy": (lambda: stats.norm(0, -1), "valid arguments"),
    "simplex": (lambda: d.Dirichlet(torch.ones(3)), "simplex"),
    "categorical": (lambda: [SQUARE, d.Categorical(torch.ones(3))], "categorical"),
    "shifted counts": (
        lambda: transformed(d.AffineTransform(1, 1), base=d.Poisson(3.0)),
        "Integer",
    ),
    "folded": (lambda: transformed(d.AbsTransform()), "cannot be inverted"),
    "matrix": (lambda: d.Normal(torch.zeros(2, 2), 1), "one vector"),
    "dictionary": (lambda: {"a": SQUARE}, "not dict"),
    "empty": (list, "empty"),
    "improper": (lambda: d.Uniform(0.0, INF), "infinite"),
    "fixed": (
        lambda: [SQUARE, d.Uniform(1.5, 1.5, validate_args=False)],
        "3 of the prior is always",
    ),
    "no support": (lambda: custom(torch.randn, standard, None), "Give it a `support`"),
    "narrow support": (lambda: custom(torch.randn, standard, UNIT), "outside its support"),
    "no mask": (lambda: custom(torch.rand, flat), "too much mass"),
    "no constant": (lambda: custom(torch.randn, lambda x: -(x**2).sum(-1) / 2), "too much mass"),
    "a tenth short": (lambda: custom(torch.randn, lambda x: standard(x) - 0.1), "too little mass"),
    "another scale": (
        lambda: custom(lambda *s: 1.2 * torch.randn(*s), standard),
        "not the normalised",
    ),
    "correlated draws": (lambda: custom(correlated, standard), "not the normalised"),
    "not summed": (lambda: custom(torch.randn, d.Normal(0, 1).log_prob), "one value per row"),
    "ignores its gap": (
        lambda: custom(torch.rand, lambda x: (2.0 * (x[:, 0] < 0.5)).log(), UNIT),
        "its own draws",
    ),
    "clipped": (lambda: custom(lambda *s: torch.randn(*s).clamp(0), standard), "is exactly 0"),
    "rounded": (lambda: custom(lambda *s: (999 * torch.randn(*s)).round(), flat), "whole numbers"),
    "hidden simplex": (
        lambda: custom(lambda *s: torch.rand(*s).softmax(-1), flat, UNIT),
        "simplex",
    ),
    "raises": (lambda: custom(torch.randn, lambda x: 1 / 0), "Mine cannot .* ZeroDivisionError"),
    "allowed by name": (ordered(lambda a, b: a < b)[0], "`allowed` must take"),
    "allowed per value": (ordered(lambda theta: theta > 0.1)[0], "gave the shape"),
    "allowed as a margin": (
        ordered(lambda theta: theta[..., 1] - theta[..., 0])[0],
        "other than True",
    ),
    "allowed by the batch": (ordered(lambda x: x[:, 0] > x[:, 0].mean())[0], "each by itself"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_prior_that_cannot_be_used_is_refused_with_the_cause(name):
    make, cause = REFUSED[name]
    with pytest.raises(InputError, match=cause):
        Prior.of(make())


@settings(max_examples=25)
@given(
    st.sampled_from([d.Beta, d.Gamma, d.InverseGamma, d.Weibull, d.LogNormal, d.Cauchy, d.Gumbel]),
    st.floats(0.3, 8),
    st.floats(0.3, 8),
    st.integers(1, 12),
    st.sampled_from([torch.float32, torch.float64]),
)
def test_a_sound_prior_is_never_refused(family, first, second, dim, dtype):
    assert Prior(family(torch.full((dim,), first, dtype=dtype), second)).dim == dim


@pytest.mark.parametrize("decorator", [property, cached_property])
def test_a_prior_may_be_a_property(decorator):
    class Computed(Task):
        @decorator
        def prior(self):
            return LogUniform()

        def simulate(self, theta, rng):
            return rng.normal(theta)

    task = Computed()
    assert task.prior.high == pytest.approx([E, E])
    assert task.prior is task.prior
