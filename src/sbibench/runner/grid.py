"""The cells that a config asks for, and what its grids must agree on."""

import itertools
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sbibench.errors import InputError
from sbibench.plugins import inputs, load_task
from sbibench.runner.config import Choice, choices, grids

Cell = tuple[str, str, int, int]  # task, method, budget and seed


def observation_name(file: Path) -> str:
    return "file_" + re.sub(r"\W+", "_", file.stem)


class Grids:
    """A cell belongs to the first grid that has it."""

    def __init__(self, config: Mapping[str, Any]) -> None:
        self.config = dict(config)
        self.choices: dict[str, dict[str, Choice]] = {"task": {}, "method": {}, "metric": {}}
        self.grid_of: dict[Cell, dict[str, Any]] = {}
        self.protocols: dict[tuple[str, str], str] = {}  # by task and metric
        self.observation_sets: dict[str, str] = {}
        for grid in grids(config):
            for kind, chosen in self.choices.items():
                for choice in choices(grid, kind):
                    chosen.setdefault(choice.label, choice)
            axes = (grid[key] for key in ("tasks", "methods", "budgets", "seeds"))
            owned = [cell for cell in itertools.product(*axes) if self._claim(cell, grid)]
            for task in dict.fromkeys(cell[0] for cell in owned):
                self._note_protocols(task, grid)

    def files_of(self, task: Choice) -> dict[str, Path]:
        """The user's observations, by their names in tables."""
        files = {}
        for path in map(Path, self.config["observation_files"].get(task.label, [])):
            if (name := observation_name(path)) in files:
                raise InputError(f"Two observation files of {task.label} are both named {name}.")
            files[name] = path
        return files

    def read(self, task: Choice, name: str) -> list[float]:
        from sbibench.io.user_files import read_observation  # here, since a task imports torch

        loaded = load_task(task.plugin.name, **task.settings)
        return read_observation(self.files_of(task)[name], loaded).tolist()

    def _claim(self, cell: Cell, grid: dict[str, Any]) -> bool:
        if (owner := self.grid_of.setdefault(cell, grid)) is grid:
            return True
        if any(set(grid[key]) - set(owner[key]) for key in ("metrics", "observations")):
            raise InputError(
                f"Two grids ask for {cell[1]} on {cell[0]} at {cell[2]:,} simulations, "
                "and the later has metrics or observations that the first lacks."
            )
        return False

    def _note_protocols(self, task: str, grid: dict[str, Any]) -> None:
        """Scores of one task stand in one table, so its grids must agree in how they are made."""
        if self.observation_sets.setdefault(task, chosen := grid["observation_set"]) != chosen:
            raise InputError(f"The grids of {task} differ in their `observation_set`.")
        for metric in (self.choices["metric"][label] for label in grid["metrics"]):
            protocol = "{num_draws:,} draws"
            if metric.is_over_test_pairs:
                if not (grid["num_test_pairs"] or grid["num_sequential_test_pairs"]):
                    continue  # this grid has no such scores
                protocol = "{num_test_pairs:,} test pairs of {num_test_draws:,} draws"
                if grid["num_sequential_test_pairs"] not in (0, grid["num_test_pairs"]):
                    protocol += ", and {num_sequential_test_pairs:,} for sequential methods"
            protocol = protocol.format(**grid)
            if inputs.OF_RIVALS.intersection(metric.needs.values()):
                protocol += f", against {grid['rivals'].get(task, 'no rival')}"
            if (first := self.protocols.setdefault((task, metric.label), protocol)) != protocol:
                raise InputError(
                    f"One grid scores {metric.label} on {task} with {first}, "
                    f"another with {protocol}."
                )
