"""A run's configuration: read as people type it, and checked before any job starts."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import jsonschema
import yaml

from sbibench import plugins
from sbibench.errors import InputError, choose, spelling
from sbibench.folders import WORKFLOW, project_folder
from sbibench.io.digests import digest
from sbibench.plugins import Plugin, by_choice
from sbibench.plugins.inputs import Source, sources_of
from sbibench.plugins.settings import truth, whole_number
from sbibench.plugins.versions import Version

PRESETS = WORKFLOW / "config"
DEFAULT_PRESET, LEADERBOARD_PRESET = "quick", "leaderboard"
BASELINES = WORKFLOW / "results/leaderboard"
SCHEMA = json.loads((PRESETS / "schema.json").read_text("utf-8"))
GRID_KEYS = [
    "tasks", "methods", "metrics", "budgets", "seeds", "observations", "observation_set", "full",
    *(key for key in SCHEMA["properties"] if key.startswith("num_")),
]  # fmt: skip


@dataclass(frozen=True, eq=False, repr=False)
class Choice:
    """A plug-in with its settings, under the name that tables give it."""

    label: str
    plugin: Plugin
    settings: dict[str, Any]

    def __format__(self, spec: str) -> str:
        return self.label

    def __repr__(self) -> str:
        return self._identity

    @cached_property
    def _identity(self) -> str:
        return digest([self.label, self.plugin.name, self.settings, str(self.version)])

    @cached_property
    def version(self) -> Version:
        return self.plugin.version

    @cached_property
    def declared(self) -> dict[str, Any]:
        return self.plugin.declared

    @cached_property
    def needs(self) -> dict[str, Source]:
        """Of a metric."""
        return sources_of(self.plugin)

    @property
    def is_amortized(self) -> bool:
        return self.declared["amortized"]

    @property
    def is_over_test_pairs(self) -> bool:
        return self.declared.get("over_test_pairs", False)


class _Loader(yaml.SafeLoader):
    """Leaves values as text, since YAML reads `1:5` as 65, `010` as 8, and `NO` as false."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        first: [(tag, rule) for tag, rule in rules if tag.endswith(("null", "merge"))]
        for first, rules in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        keys = [key.value for key, _ in node.value]
        if repeated := [key for key in keys if keys.count(key) > 1]:
            raise yaml.YAMLError(f"the key {repeated[0]!r} is given twice")
        return super().construct_mapping(node, deep)


def preset_file(name: str) -> Path:
    return (
        PRESETS
        / f"{choose('preset', name, sorted(path.stem for path in PRESETS.glob('*.yaml')))}.yaml"
    )


def read_config(path: Path) -> dict[str, Any]:
    try:
        config = yaml.load(path.read_bytes(), _Loader)
    except (OSError, yaml.YAMLError) as error:
        raise InputError(f"Cannot read the config {path}: {error}") from error
    if not isinstance(config, dict):
        raise InputError(f"The config {path} must hold lines of the form `key: value`.")
    return _spelled(config)


def read_run_config(path: Path) -> dict[str, Any]:
    """With an `out` that is named after the file, unless it sets one."""
    return {"out": f"results/{path.stem}"} | read_config(path)


def _spelled(given: Mapping[str, Any]) -> dict[str, Any]:
    return by_choice("config key", given, SCHEMA["properties"])


def overridden(given: Mapping[str, Any], options: Mapping[str, Any]) -> dict[str, Any]:
    """An option replaces its key in every grid, and at every size.

    What the config has for a task or a method that an option leaves out goes with it.
    """
    options = _spelled(options)

    def without(part: Any) -> Any:
        if isinstance(part, list):
            return [without(grid) for grid in part]
        if not isinstance(part, Mapping):
            return part
        kept = {key: value for key, value in _spelled(part).items() if key not in options}
        return kept | {key: without(kept[key]) for key in kept.keys() & {"grids", "full"}}

    config = without(given)
    for key, sections in (
        ("tasks", ["observation_files", "rivals", "variants"]),
        ("methods", ["variants"]),
    ):
        if key in options:
            left_out = (_listed(given, key) | _spare(given, key)) - _listed(options, key)
            for section in (name for name in sections if isinstance(config.get(name), Mapping)):
                entries = config[section].items()
                config[section] = {k: v for k, v in entries if spelling(k) not in left_out}
    if spelling(options.get("observation_set")) == "own":
        config.pop("sbibm_wheel", None)
    return config | options


def _parts(part: Any) -> Iterator[dict[str, Any]]:
    """A config as it was given, its grids, and the `full` of each."""
    if isinstance(part, list):
        for grid in part:
            yield from _parts(grid)
    elif isinstance(part, Mapping):
        yield (part := _spelled(part))
        yield from _parts([part.get("grids"), part.get("full")])


def _listed(given: Mapping[str, Any], key: str) -> set[str]:
    rule = SCHEMA["properties"][key]
    return {spelling(name) for part in _parts(given) for name in _normal(part.get(key), rule)}


def _spare(given: Mapping[str, Any], key: str) -> set[str]:
    """The variants among which the option `tasks` or `methods` chooses."""
    variants = _spelled(given).get("variants")
    return {
        spelling(label)
        for label, entry in (variants.items() if isinstance(variants, Mapping) else [])
        if isinstance(entry, Mapping) and key.removesuffix("s") in map(spelling, entry)
    }


def complete(given: Mapping[str, Any]) -> dict[str, Any]:
    """The full configuration in its one normal form.

    Missing keys come from the default preset, or with `baselines` from the leaderboard's.
    """
    config = {
        key: rule["default"] for key, rule in SCHEMA["properties"].items() if "default" in rule
    }
    config |= read_config(preset_file(DEFAULT_PRESET))
    given = _spelled(given)
    if _normal(given.get("baselines"), SCHEMA["properties"]["baselines"]) is True:
        if not given.keys() & {"methods", "grids"}:
            raise InputError("With `baselines`, name the `methods` to set beside them.")
        shipped = read_config(preset_file(LEADERBOARD_PRESET))
        config |= {key: shipped[key] for key in GRID_KEYS if key in shipped}
    config = _normalised(config | given)
    for kind in ("task", "method"):
        for label, variant in _variants(config, kind).items():
            typed = variant.plugin.typed(variant.settings)
            config["variants"][label] = {kind: variant.plugin.name} | typed
    for grid in grids(config):
        for task in grid["tasks"]:
            if not grid["observations"] and not grid["observation_files"].get(task):
                raise InputError(f"`observations` is empty, and {task} has no `observation_files`.")
            if (rival := grid["rivals"].get(task, task)) not in grid["tasks"]:
                raise InputError(f"{rival} is the rival of {task}, so it must be among the tasks.")
    if config["size"] == "full" and not any("full" in part for part in _parts(given)):
        raise InputError("`size: full` would change nothing, since the config has no `full`.")
    _refuse_unused(config)
    return config


def _refuse_unused(config: Mapping[str, Any]) -> None:
    """What no grid uses at either size was meant for something that it does not reach."""
    every = [grid for size in ("small", "full") for grid in grids({**config, "size": size})]
    for section, kind, labels in (
        ("observation_files", "task", config["observation_files"]),
        ("rivals", "task", config["rivals"]),
        ("variants", "task", _variants(config, "task")),
        ("variants", "method", _variants(config, "method")),
    ):
        used = dict.fromkeys(label for grid in every for label in grid[f"{kind}s"])
        if unused := [label for label in labels if label not in used]:
            raise InputError(
                f"`{section}` has {unused[0]}, which is not among the {kind}s "
                f"({', '.join(used)}). Add it to `{kind}s`, or remove it."
            )
    if config["sbibm_wheel"] and all(grid["observation_set"] == "own" for grid in every):
        raise InputError("`sbibm_wheel` is only read with `observation_set: sbibm`.")


def grids(config: Mapping[str, Any]) -> list[dict[str, Any]]:
    """A complete config for each grid, at the chosen size."""

    def sized(part: Mapping[str, Any]) -> dict[str, Any]:
        if not isinstance(full := part.get("full", {}), Mapping):
            raise InputError("`full` must hold lines of the form `key: value`.")
        changes = by_choice("key of `full`", full, (key for key in GRID_KEYS if key != "full"))
        return changes if config["size"] == "full" else {}

    base = {**config, **sized(config)}
    parts = (by_choice("key of a grid", part, GRID_KEYS) for part in config["grids"] or [{}])
    return [_normalised(base | part | sized(part)) for part in parts]


def _normalised(config: dict[str, Any]) -> dict[str, Any]:
    properties = SCHEMA["properties"]
    config = {key: _normal(value, properties[key]) for key, value in config.items()}
    if error := next(jsonschema.Draft202012Validator(SCHEMA).iter_errors(config), None):
        key = str(error.absolute_path[0])
        raise InputError(f"Bad `{key}`: {error.message}. Valid: {properties[key]['description']}")

    for kind in ("task", "method", "metric"):
        names = [*plugins.available(kind), *_variants(config, kind)]
        config[f"{kind}s"] = list(
            dict.fromkeys(choose(kind, name, names) for name in config[f"{kind}s"])
        )
    task_names = [*plugins.available("task"), *_variants(config, "task")]
    config["observation_files"] = {
        task: [_existing(path) for path in paths]
        for task, paths in by_choice("task", config["observation_files"], task_names).items()
    }
    if config["sbibm_wheel"]:
        config["sbibm_wheel"] = _existing(config["sbibm_wheel"])
    config["rivals"] = {
        task: choose("task", rival, task_names)
        for task, rival in by_choice("task", config["rivals"], task_names).items()
    }
    if alone := [task for task, rival in config["rivals"].items() if task == rival]:
        raise InputError(f"{alone[0]} cannot be its own rival.")
    if config["study"]:
        config["study"] = plugins.find("study", config["study"]).name
    config["out"] = str(project_folder() / Path(config["out"]).expanduser())
    if Path(config["out"]).is_file():
        raise InputError(f"`out` must be a folder, but {config['out']} is a file.")
    return config


def choices(config: Mapping[str, Any], kind: str) -> list[Choice]:
    variants = _variants(config, kind)
    chosen = [
        variants.get(label) or Choice(label, plugins.find(kind, label), {})
        for label in config[f"{kind}s"]
    ]
    if kind == "method" and config["device"] != "cpu":
        for choice in chosen:
            choice.settings.setdefault("device", config["device"])
    return chosen


def _variants(config: Mapping[str, Any], kind: str) -> dict[str, Choice]:
    variants, spellings = {}, list(map(spelling, config["variants"]))
    for label, entry in config["variants"].items():
        if spellings.count(spelling(label)) > 1:
            raise InputError(f"The variant {label!r} is given twice, in different letter case.")
        keys = [key for key in entry if spelling(key) in ("task", "method")]
        named = by_choice("key", {key: entry[key] for key in keys}, ["task", "method"])
        if len(named) != 1:
            raise InputError(f"The variant {label!r} must name either a `task` or a `method`.")
        if kind not in named:
            continue
        if spelling(label) in map(spelling, plugins.available(kind)):
            raise InputError(f"The variant {label!r} needs a name that no {kind} has.")
        settings = {key: value for key, value in entry.items() if key not in keys}
        variants[label] = Choice(label, plugins.find(kind, named[kind]), settings)
    return variants


def _normal(value: Any, rule: Mapping[str, Any]) -> Any:
    """Bends a value towards its schema: `1e4` to a number, `a,b` or one value to a list."""
    if value is None and rule.get("type") in ("array", "object"):
        return [] if rule["type"] == "array" else {}
    if rule.get("type") == "array":
        if isinstance(value, str) and rule["items"].get("format") != "path":
            if re.fullmatch(r"[1-9]\d{0,2}(,000)+", value.strip()):
                raise InputError(f"Write {value!r} without commas, which separate values.")
            value = [part.strip() for part in value.split(",") if part.strip()]
        items = [
            _normal(item, rule["items"]) for item in (value if isinstance(value, list) else [value])
        ]
        return [item for position, item in enumerate(items) if item not in items[:position]]
    if rule.get("type") in ("integer", ["integer", "null"]):
        return _or_unchanged(whole_number, value)
    if rule.get("type") == "object" and isinstance(value, Mapping):
        return {
            key: _normal(item, rule.get("additionalProperties", {})) for key, item in value.items()
        }
    if rule.get("type") == "boolean":
        return _or_unchanged(truth, value)
    if rule.get("format") == "path" and isinstance(value, int | float):
        return str(value)
    is_name = "enum" in rule or rule.get("format") == "name"
    return value.strip().lower() if is_name and isinstance(value, str) else value


def _or_unchanged(read: Callable[[Any], Any], value: Any) -> Any:
    """The schema then refuses what cannot be read, and says what is valid."""
    try:
        return read(value)
    except InputError:
        raise
    except ValueError:
        return value


def _existing(path: str) -> str:
    if not (full := project_folder() / Path(path).expanduser()).is_file():
        raise InputError(f"The file {path} does not exist (looked for {full}).")
    return str(full)
