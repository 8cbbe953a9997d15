"""What a run's rows were made with, which decides whether two runs can share a table.

Per label, it holds a plug-in's name, settings, declaration and version, and the digests of the
further files that it has read. A task also has each metric's protocol, each observation's set and
digest, and the methods whose rows on it are from the shipped leaderboard.
"""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from sbibench.errors import InputError
from sbibench.io.digests import digest
from sbibench.io.layout import MANIFEST

Manifest = dict[str, Any]
MANIFEST_FORMAT = 1
KINDS = ("tasks", "methods", "metrics")


def observation_digest(x_o: Iterable[float]) -> str:
    """Rounded, since another processor may simulate the last digits differently."""
    return digest([f"{value:.5g}" for value in x_o])


def observation_sets(task: Mapping[str, Any]) -> set[str]:
    """Where a task's observations are from: own, sbibm or file."""
    return {origin for origin, _ in task.get("observations", {}).values()}


def read_manifest(folder: Path) -> Manifest:
    if not (path := folder / MANIFEST).exists():
        raise InputError(f"{folder} is not the folder of a finished run: it lacks {MANIFEST}.")
    try:
        manifest = json.loads(path.read_bytes())
        if manifest["format"] > MANIFEST_FORMAT:
            raise InputError("it needs a newer sbibench")
        return {"format": MANIFEST_FORMAT, "study": manifest["study"]} | {
            kind: dict(manifest[kind]) for kind in KINDS
        }
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"Cannot read {path}: {error}.") from error


def combined(first: Manifest, second: Manifest) -> Manifest:
    """Refuses, with the reason, manifests whose rows would differ by more than their methods."""
    result: Manifest = first | {
        "study": first["study"] if first["study"] == second["study"] else None
    }
    for kind in KINDS:
        result[kind] = first[kind] | second[kind]
        for label in (label for label in first[kind] if label in second[kind]):
            result[kind][label] = _agreed(
                f"the {kind[:-1]} {label}", first[kind][label], second[kind][label]
            )
    return result


def _agreed(what: str, first: dict[str, Any], second: dict[str, Any]) -> dict[str, Any]:
    def refuse(reason: str) -> None:
        raise InputError(f"The runs cannot share a table: {what} {reason}.")

    for key in ("name", "settings", "version"):
        if first[key] != second[key]:
            refuse(f"differs in its {key} ({first[key]} against {second[key]})")
    files = first.get("files", {}) | second.get("files", {})
    if other := [name for name, then in first.get("files", {}).items() if files[name] != then]:
        refuse(f"has read another version of {other[0]}")
    first = first | {"files": files}
    if "protocols" not in first:
        return first
    for metric, protocol in first["protocols"].items():
        if (other := second["protocols"].get(metric, protocol)) != protocol:
            refuse(f"has another protocol of {metric} ({protocol} against {other})")
    if {"own", "sbibm"} <= observation_sets(first) | observation_sets(second):
        refuse("has its own observations in one, and sbibm's in the other")
    for name, identity in first["observations"].items():
        if second["observations"].get(name, identity) != identity:
            refuse(f"has other data as its observation {name}")
    return first | {key: first[key] | second[key] for key in ("protocols", "observations")}
