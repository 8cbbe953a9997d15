"""What a table's columns are, by their names and values: data, an index, or a sampler's own."""

import re
import unicodedata
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import numpy as np

from sbibench.arrays import Array
from sbibench.io.tables import Table

WEIGHTS = re.compile(
    r"\.?(?P<log>(log|ln)[ _.]?)?((importance|sample)[ _.]?)?(weights?|(?(log)wt?|wt))", re.I
)
_INDEX = re.compile(
    r"index|idx|id|row|level_\d|\.?(chain|draw|iter|iteration|walker)"
    r"|(chain|draw|iter|iteration|walker|sample|row)[ _.]?(id|idx|index|no|nr|num|number)",
    re.I,
)
_RUN = re.compile(r"(seed|run|rep|replicate)([ _.]?id)?", re.I)
# x2, θ₂, x[2,1] or x.2.1; but neither t=-2 nor t=0.25.
_NUMBERED = re.compile(r"\D*(?<![\W_]-)[\d₀-₉]+\D*|\D+\[[\d,: ]+\]|[^\d.]+(\.\d+)+")
_UNNAMED = re.compile(r"|unnamed: [\d.]+|\.\.\.1|__index_level_\d__", re.I)
_AXIS = re.compile(
    r"(t|time|year|month|week|day|date|hour|step|sample|trial|bin|no|nr)s?([\W_].*)?", re.I
)
_LOG_DENSITY = re.compile(
    r".*__|lp|lprior|deviance|nll|(minus|neg|negative|model|-)?[ _.]?(log|ln)[ _.]?"
    r"([lpq]|prob|probs|probability|lik|like|likelihood|prior|post|posterior|density|joint)"
    r"([.\[][\d.,:]+\]?)?",
    re.I,
)
# Per sampler: names that only it uses, and names that are its own only beside those.
_STATISTICS = [
    (  # PyMC, ArviZ, NumPyro and Turing
        r"lp|diverging|divergences|tree_?depth|tree_size|accept(ance)?_(rate|stat|prob|fraction)"
        r"|mean_(tree_accept|accept_prob)|(max_)?(hamiltonian_)?energy_error|hamiltonian_energy"
        r"|perf_counter_\w+|process_time_diff|(nom_|adapt_state\.)step_size|step_size_bar"
        r"|(largest|smallest)_eigval|index_in_trajectory|reached_max_treedepth|is_accept"
        r"|numerical_error|n(um)?_(steps|leapfrog)",
        r"(potential_)?energy|step_?size|tune|accept(ed)?|scaling",
    ),
    (r"log_?(wt|vol|zerr)", r"log_?z|information|ncall|n_?live|samples_(n|id|it)"),  # dynesty
    (r"minuslog(post|prior)(__.+)?", r"chi2(__.+)?"),  # Cobaya
]


class Key(NamedTuple):
    """A name less its spelling: `β₁`, `Beta[1]` and `beta.1` have the same."""

    stem: str
    numbers: tuple[int, ...]


def key(name: str) -> Key:
    name = re.sub(r" [(\[]\D.*[)\]]$", "", unicodedata.normalize("NFKC", name).casefold())  # a unit
    spelled = re.sub("[α-ω]", lambda letter: unicodedata.name(letter[0]).split()[-1].lower(), name)
    stem = re.sub(r"[\W\d_]", "", spelled).replace("lamda", "lambda")  # Unicode's spelling
    return Key(stem, tuple(map(int, re.findall(r"\d+", name))))


def find(names: Sequence[str], wanted: Sequence[str]) -> list[int]:
    """The column of each wanted name; empty unless each has one of its own."""
    spellings: list[Callable[[Sequence[str]], Sequence[Hashable]]] = [
        list,  # first, since `a` and `A` may be two parameters
        lambda names: [name.casefold() for name in names],
        _keys_from_zero,
        # ArviZ may label a vector's entries, as in `theta[speed]`.
        lambda names: [key(re.sub(r".*\[(\D.*)\]", r"\1", name)) for name in names],
    ]
    for spell in spellings:
        own, needed = spell(names), spell(wanted)
        if len(set(needed)) == len(needed) and all(own.count(name) == 1 for name in needed):
            return [own.index(name) for name in needed]
    return []


def _keys_from_zero(names: Sequence[str]) -> list[Key]:
    """Python counts a vector's entries from 0, where Stan and R count from 1."""
    keys = list(map(key, names))
    from_zero = {stem for stem, numbers in keys if 0 in numbers}
    return [
        Key(stem, tuple(k if stem in from_zero else k - 1 for k in numbers))
        for stem, numbers in keys
    ]


def numbered_order(names: Sequence[str]) -> list[int]:
    """The order of names such as x2, x1, x10; empty for any other names."""
    if not all(map(_NUMBERED.fullmatch, names)):
        return []
    keys = list(map(key, names))
    if len({stem for stem, _ in keys}) != 1 or len(set(keys)) < len(keys):
        return []
    return sorted(range(len(keys)), key=keys.__getitem__)


def in_numbered_order(table: Table) -> Table:
    order = numbered_order(table.names)
    return table.take(order) if order else table


def is_whole(values: Array) -> bool:
    return bool(np.isfinite(values).all() and not (values % 1).any())


def rises(column: Array) -> bool:
    return len(column) > 1 and bool((column[1:] > column[:-1]).all())


def rises_evenly(column: Array) -> bool:
    """Three values may do so by chance."""
    if len(column) <= 3 or not rises(column):
        return False
    return np.allclose(np.diff(column), column[1] - column[0], rtol=1e-6, atol=0)


def named_indices(table: Table) -> set[int]:
    """The columns that a header declares to be an index."""
    indices = {
        column
        for column, name in enumerate(table.names)
        if (_UNNAMED.fullmatch(name) and (column == 0 or is_whole(table.values[:, column])))
        or (_INDEX.fullmatch(name) and is_whole(table.values[:, column]))
    }
    return indices if len(indices) < len(table.names) else set()


def is_only_an_axis(table: Table) -> bool:
    """Whether it has, say, the years, but nothing that was measured in them."""
    if len(table.names) != 1:
        return False
    named = any(names.fullmatch(table.names[0]) for names in (_AXIS, _INDEX))
    return named and rises_evenly(table.values[:, 0])


def possible_index(table: Table) -> set[int]:
    """A column that may be an index, or data. Only what the caller expects can tell."""
    if table.values.ndim != 2 or table.values.shape[1] < 2:
        return set()
    for column, name in enumerate(table.names):
        if _AXIS.fullmatch(name) and rises(table.values[:, column]):
            return {column}
    return {0} if rises_evenly(table.values[:, 0]) else set()


def samplers_own(table: Table) -> set[int]:
    """The columns in which a sampler keeps its books."""
    patterns = [_LOG_DENSITY]
    for telling, common in _STATISTICS:
        if any(re.fullmatch(telling, name, re.I) for name in (*table.names, *table.left_out)):
            patterns.append(re.compile(f"{telling}|{common}", re.I))
    return {
        column
        for column, name in enumerate(table.names)
        if any(pattern.fullmatch(name) for pattern in patterns)
        or (_AXIS.fullmatch(name) and _counts_steps(table.values[:, column]))
        or (_RUN.fullmatch(name) and is_whole(table.values[:, column]))
    }


def _counts_steps(column: Array) -> bool:
    """Whether it holds evenly spaced whole numbers, each once per chain."""
    steps, num_chains = np.unique(column, return_counts=True)
    return is_whole(steps) and rises_evenly(steps) and np.ptp(num_chains) == 0
