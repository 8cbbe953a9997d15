"""A run's configuration: read as people type it, and checked before any job starts."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jsonschema
import yaml

from sbibench import plugins
from sbibench.errors import InputError
from sbibench.folders import WORKFLOW, project_folder
from sbibench.plugins import Plugin, choose

PRESETS = WORKFLOW / "config"
DEFAULT_PRESET, LEADERBOARD_PRESET = "quick", "leaderboard"
BASELINES = WORKFLOW / "results/leaderboard"
SCHEMA = json.loads((PRESETS / "schema.json").read_text("utf-8"))
GRID_KEYS = [
    "tasks", "methods", "metrics", "budgets", "seeds", "observations", "observation_set", "full",
    *(key for key in SCHEMA["properties"] if key.startswith("num_")),
]  # fmt: skip


@dataclass(frozen=True)
class Choice:
    """A plug-in with its settings, under the name that tables give it."""

    label: str
    plugin: Plugin
    settings: dict[str, Any]


class _Loader(yaml.SafeLoader):
    """Leaves numbers and dates as text, since YAML reads `1:5` as 65, and `010` as 8."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        first: [(tag, rule) for tag, rule in rules if not tag.endswith(("int", "float", "stamp"))]
        for first, rules in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        keys = [key.value for key, _ in node.value]
        for key in (key for key in keys if keys.count(key) > 1):
            raise yaml.YAMLError(f"the key {key!r} is given twice")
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
    return {choose("config key", key, SCHEMA["properties"]): given[key] for key in given}


def overridden(given: Mapping[str, Any], options: Mapping[str, Any]) -> dict[str, Any]:
    """An option replaces its key in every grid, and at every size."""
    options = _spelled(options)

    def without(part: Any) -> Any:
        if isinstance(part, list):
            return [without(grid) for grid in part]
        if not isinstance(part, Mapping):
            return part
        kept = {key: value for key, value in _spelled(part).items() if key not in options}
        return kept | {key: without(kept[key]) for key in kept.keys() & {"grids", "full"}}

    return without(given) | options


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
    for grid in grids(config):
        for task in grid["tasks"]:
            if not grid["observations"] and not grid["observation_files"].get(task):
                raise InputError(f"`observations` is empty, and {task} has no `observation_files`.")
            if (rival := grid["rivals"].get(task, task)) not in grid["tasks"]:
                raise InputError(f"{rival} is the rival of {task}, so it must be among the tasks.")
    return config


def grids(config: Mapping[str, Any]) -> list[dict[str, Any]]:
    """A complete config for each grid, at the chosen size."""

    def sized(part: Mapping[str, Any]) -> dict[str, Any]:
        if not isinstance(full := part.get("full", {}), Mapping):
            raise InputError("`full` must hold lines of the form `key: value`.")
        return _of_grid(full) if config["size"] == "full" else {}

    base = {**config, **sized(config)}
    parts = map(_of_grid, config["grids"] or [{}])
    return [_normalised(base | part | sized(part)) for part in parts]


def _of_grid(part: Mapping[str, Any]) -> dict[str, Any]:
    return {choose("key of a grid", key, GRID_KEYS): part[key] for key in part}


def _normalised(config: dict[str, Any]) -> dict[str, Any]:
    properties = SCHEMA["properties"]
    config = {key: _normal(value, properties[key]) for key, value in config.items()}
    for error in jsonschema.Draft202012Validator(SCHEMA).iter_errors(config):
        key = str(error.absolute_path[0])
        raise InputError(f"Bad `{key}`: {error.message}. Valid: {properties[key]['description']}")

    for kind in ("task", "method", "metric"):
        names = [*plugins.available(kind), *_variants(config, kind)]
        config[f"{kind}s"] = list(
            dict.fromkeys(choose(kind, name, names) for name in config[f"{kind}s"])
        )
    task_names = [*plugins.available("task"), *_variants(config, "task")]
    config["observation_files"] = {
        choose("task", task, task_names): [_existing(path) for path in paths]
        for task, paths in config["observation_files"].items()
    }
    if config["sbibm_wheel"]:
        config["sbibm_wheel"] = _existing(config["sbibm_wheel"])
    config["rivals"] = {
        choose("task", task, task_names): choose("task", rival, task_names)
        for task, rival in config["rivals"].items()
    }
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
    variants = {}
    for label, entry in config["variants"].items():
        if ("task" in entry) == ("method" in entry):
            raise InputError(f"The variant {label!r} must name either a `task` or a `method`.")
        if kind not in entry:
            continue
        if label.lower() in map(str.lower, plugins.available(kind)):
            raise InputError(f"The variant {label!r} needs a name that no {kind} has.")
        plugin = plugins.find(kind, entry[kind])
        settings = {key: _number(value) for key, value in entry.items() if key != kind}
        if kind == "method":  # a task's settings may be inherited, so loading it checks them
            settings = dict(_typed(plugin, key, value) for key, value in settings.items())
        variants[label] = Choice(label, plugin, settings)
    return variants


def _typed(plugin: Plugin, key: str, value: Any) -> tuple[str, Any]:
    settings = {"device": str} | plugin.settings
    name = choose(f"setting of {plugin.name}", key, settings)
    wanted = settings[name]
    if wanted is int:
        value = _normal(value, {"type": "integer"})
    if wanted is float and type(value) is int:
        value = float(value)
    if wanted in (bool, int, float) and type(value) is not wanted:
        raise InputError(
            f"The setting {name} of {plugin.name} takes {wanted.__name__}, not {value!r}."
        )
    return name, value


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
        if re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", str(value).strip()):
            raise InputError(f"Write {value!r} without a point, which may mark thousands.")
        number = _number(value)
        return int(number) if isinstance(number, float) and number.is_integer() else number
    if rule.get("type") == "object" and isinstance(value, Mapping):
        return {
            key: _normal(item, rule.get("additionalProperties", {})) for key, item in value.items()
        }
    if rule.get("type") == "boolean":
        return {"true": True, "false": False}.get(str(value).strip().lower(), value)
    if rule.get("format") == "path" and isinstance(value, int | float):
        return str(value)
    is_name = "enum" in rule or rule.get("format") == "name"
    return value.strip().lower() if is_name and isinstance(value, str) else value


def _number(value: Any) -> Any:
    if isinstance(value, list):
        return [_number(item) for item in value]
    if isinstance(value, str):
        for kind in (int, float):
            with suppress(ValueError):
                return kind(value)
    return value


def _existing(path: str) -> str:
    if not (full := project_folder() / Path(path).expanduser()).is_file():
        raise InputError(f"The file {path} does not exist (looked for {full}).")
    return str(full)
