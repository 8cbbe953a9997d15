"""What a fit hands to the metrics, with the verdict on its density."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from sbibench.sampling.normalisation import Examination, density_fault


@dataclass
class Inputs:
    """What metrics can ask for, by name. A note says how a value was made, or why it is missing."""

    values: dict[str, Any] = field(default_factory=dict)
    notes: dict[str, str] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)  # why a value would be wrong
    from_true_likelihood: set[str] = field(default_factory=set)
    from_density: set[str] = field(default_factory=set)
    examination: Examination | None = None  # of the density, until `stacked` has judged it

    @property
    def facts(self) -> dict[str, Any]:
        """For JSON, and then for `metric.score_facts`."""
        return {
            "failures": self.failures,
            "from_true_likelihood": sorted(self.from_true_likelihood),
        }

    def lack(self, reason: str, *names: str) -> None:
        self.notes = self.notes | dict.fromkeys(names, reason)

    def fail(self, cause: str, *names: str) -> None:
        self.lack(cause, *names)
        self.failures = self.failures | dict.fromkeys(names, cause)
        self.values = {name: value for name, value in self.values.items() if name not in names}

    def fail_density(self, cause: str) -> None:
        self.fail(cause, *sorted(self.from_density))

    def prefixed(self, prefix: str) -> "Inputs":
        values, notes, failures = (
            {prefix + name: value for name, value in each.items()}
            for each in (self.values, self.notes, self.failures)
        )
        marked = (
            {prefix + name for name in each}
            for each in (self.from_true_likelihood, self.from_density)
        )
        return Inputs(values, notes, failures, next(marked), next(marked), self.examination)


def stacked(answers: Sequence[Inputs]) -> Inputs:
    """The inputs of all test pairs, from those of each. Their densities are judged together."""
    names = [name for name in answers[0].values if all(name in each.values for each in answers)]
    values = {name: np.stack([each.values[name] for each in answers]) for name in names}
    sparest = min(answers, key=lambda each: len(each.values))  # its notes say what is lacking
    inputs = replace(sparest, values=values, examination=None)
    for each in answers:
        for name, cause in each.failures.items():
            inputs.fail(cause, name)
    if fault := density_fault([each.examination for each in answers if each.examination]):
        inputs.fail_density(fault)
    return inputs
