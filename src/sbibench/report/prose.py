"""The paragraph that states a report's protocol, and the references of what it used."""

import re

import pandas as pd

from sbibench.folders import plugin_folders
from sbibench.report.manifest import observation_sets
from sbibench.report.results import Results


def protocol(results: Results) -> str:
    scores, tasks = results.scores, results.manifest["tasks"]
    is_shipped, releases = results.is_shipped(results.runs), results.releases
    own, shipped = results.runs[~is_shipped], results.shipped_methods
    published = [label for label, task in tasks.items() if "sbibm" in observation_sets(task)]
    sizes: dict[str, set[str]] = {}
    for task in tasks.values():
        for metric, size in task.get("protocols", {}).items():
            sizes.setdefault(size, set()).add(metric)
    budgets = _listed([f"{budget:,}" for budget in sorted(scores.budget.unique())])
    ran, ran_on = list(own.method.unique()), _listed(list(scores.task.unique()))
    quoted = _listed([method for method in scores.method.unique() if method not in ran + shipped])
    code = results.runs.reindex(columns=["task", "method", "code_fingerprint"]).drop_duplicates()
    mixed = _listed(list(code.method[code.duplicated(["task", "method"])].unique()))
    made_with, quoted_from = (_release(releases[releases.shipped == b]) for b in (False, True))
    sentences = [
        f"With {made_with}, we ran {_listed(ran)} on {ran_on}, at {budgets} simulations.",
        _about(
            _listed(shipped),
            "Rows of {} are quoted from the leaderboard of "
            f"{quoted_from}, which was timed on another machine.",
        ),
        _about(quoted, "The rows of {} are quoted from Lueckmann et al. (2021)."),
        _about(mixed, "The fits of {} come from different states of the suite's shared code."),
        processors(results.runs),
        (
            "Validation and failed simulations count, and methods that simulate from the prior "
            "share their simulations."
        ),
        (
            "The suite's own neural methods keep their papers' losses, with the departures that "
            "its manual lists, and share its networks and training; the sbi_* methods are sbi's "
            "stock implementations."
        ),
        _about(_listed(published), "The observations are those of Lueckmann et al. (2021) for {}."),
        *(f"{_listed(sorted(metrics))}: {size}." for size, metrics in sizes.items()),
        "References have 10,000 draws, pooled from two independent runs that agree.",
        (
            "Intervals resample seeds and observations separately, by the jackknife with "
            "Student's quantile, and methods are compared only on the observations that they "
            "share."
        ),
    ]
    return " ".join(filter(None, sentences))


def _about(names: str, sentence: str) -> str:
    return sentence.replace("{}", names) if names else ""


def processors(runs: pd.DataFrame) -> str:
    """A warning if these fits' times do not compare, and else nothing."""
    timed = runs[(runs.status == "ok") & runs.budget.notna()]
    names = timed.reindex(columns=["processor"], fill_value="").processor
    names = names.fillna("").replace("", "not recorded")
    if len(methods := timed.method.groupby(names).unique()) < 2:
        return ""
    groups = "; ".join(f"{name} for {_listed(list(own))}" for name, own in methods.items())
    return f"Do not compare times across processors, which can differ severalfold: {groups}."


def origin(results: Results, cells: pd.DataFrame) -> str:
    """Which releases made these summary rows, and which are quoted from the shipped leaderboard."""
    fits = results.releases
    fits = fits[fits.task.isin(cells.task) & (fits.budget.isin(cells.budget) | fits.budget.isna())]
    pairs = set(zip(cells.task, cells.method, strict=True))
    fits = fits.loc[[pair in pairs for pair in zip(fits.task, fits.method, strict=True)]]
    own, quoted = fits[~fits.shipped & (fits.release != "")], fits[fits.shipped]
    if quoted.empty and own.release.nunique() == 1:
        return f"Made with {_release(own)}."
    openings = {"Made with": own, "Quoted from the shipped leaderboard, made with": quoted}
    return " ".join(
        f"{opening} {_by_release(part)}." for opening, part in openings.items() if len(part)
    )


def _by_release(fits: pd.DataFrame) -> str:
    return "; ".join(
        f"{_release(own)}: {_listed(list(own.method.unique()))}"
        for _, own in fits.groupby("release")
    )


def _release(fits: pd.DataFrame) -> str:
    return f"sbibench {_listed(sorted(set(fits.release) - {''}))}".strip()


def _listed(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def bibliography(results: Results) -> str:
    """The entries of `citations.bib`, the user's and the shipped one, whose keywords were used."""
    used = {
        f"{kind}:{results.traits(kind, label)['name']}"
        for kind in ("task", "method", "metric")
        for label in results.scores[kind].unique()
    }
    entries = (
        entry.strip()
        for path in plugin_folders("citations.bib")
        if path.exists()
        for entry in re.split(r"^(?=@)", path.read_text("utf-8-sig"), flags=re.MULTILINE)[1:]
    )
    cited = (entry for entry in entries if used.intersection(re.findall(r"\w+:\w+", entry)))
    return "".join(f"{entry}\n\n" for entry in dict.fromkeys(cited))
