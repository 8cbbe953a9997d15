"""The inputs that a metric may name, with where each comes from."""

from enum import Enum, auto

from sbibench.errors import InputError, choose
from sbibench.plugins import Plugin


class Source(Enum):
    DATA = auto()  # an observation with its reference, or the test pairs
    DRAWS = auto()
    TRUTH = auto()  # an exact quantity of each test pair, which is a job of its own
    RIVAL_TRUTH = auto()
    FIT = auto()
    RIVAL_FIT = auto()
    TASK = auto()
    RNG = auto()


def _from(source: Source, names: str) -> dict[str, Source]:
    return dict.fromkeys(names.split(), source)


_OF_ANY = {
    **_from(Source.FIT, "fit joint"),
    "rival_fit": Source.RIVAL_FIT,
    "task": Source.TASK,
    "rng": Source.RNG,
}
OF_OBSERVATIONS = {
    **_from(Source.DATA, "x_o reference reference_log_posterior"),
    **_from(Source.DATA, "true_log_evidence true_log_evidence_se"),
    **_from(Source.DRAWS, "draws reference_log_prob log_evidence evidence_terms"),
    **_OF_ANY,
}
OF_TEST_PAIRS = {
    **_from(Source.DATA, "test_theta test_x prior_draws"),
    **_from(Source.DRAWS, "test_draws test_theta_log_prob test_draws_log_prob"),
    **_from(Source.DRAWS, "test_log_evidence test_evidence_terms"),
    **_from(Source.TRUTH, "test_true_log_evidence test_true_loo"),
    "rival_true_log_evidence": Source.RIVAL_TRUTH,
    **_OF_ANY,
}
OF_RIVALS = {Source.RIVAL_FIT, Source.RIVAL_TRUTH}
OF_FITS = {Source.FIT, Source.RIVAL_FIT}
TRUTHS = {Source.TRUTH, Source.RIVAL_TRUTH}


def sources_of(metric: Plugin) -> dict[str, Source]:
    offered = OF_TEST_PAIRS if metric.declared.get("over_test_pairs") else OF_OBSERVATIONS
    if unknown := [name for name in metric.input_names if name not in offered]:
        meant = choose(f"input of {metric.name}", unknown[0], offered)
        raise InputError(f"The metric {metric.name} must spell {unknown[0]!r} as {meant!r}.")
    return {name: offered[name] for name in metric.input_names}
