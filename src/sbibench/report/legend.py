"""What the marks in the tables mean. Each note is given only if a cell has its mark."""

from sbibench.metric import LEVEL
from sbibench.report.results import Results
from sbibench.report.winners import MIN_SHARE_OF_DRAWS


def of_cells(results: Results) -> list[str]:
    cells = results.summary
    notes = {
        "Values are means over seeds and observations. ± is a 95% interval, which needs three "
        "independent fits.": True,
        "p-values are not averaged: a cell gives the lowest and the highest.": (
            cells.lowest_p.notna().any()
        ),
        "A cell with any failure shows no mean, and ranks last.": cells.failed.any(),
        "n/a: does not apply; scores.csv gives the reason.": cells.not_applicable.any(),
        f"(N draws): the draws for some observation were worth only N distinct ones, under "
        f"{MIN_SHARE_OF_DRAWS:.0%} of those asked for. That can flatter a score, so the cell "
        "ranks after all that have enough.": cells.few_draws.any(),
        f"✗: the test rejects at {LEVEL:.0%}, as it does one exact method in twenty. Methods "
        "share their test pairs, so read a value beside that of exact.": cells.rejected.any(),
        "‡ a value that needs the true likelihood, and does not compete.": (
            cells.true_likelihood.any()
        ),
        "§ a value on other test pairs than the amortized methods', which does not compete.": (
            cells.own_test_pairs.any()
        ),
    }
    return [note for note, needed in notes.items() if needed]


def of_leaderboard(results: Results) -> list[str]:
    cells = results.summary
    methods = [results.traits("method", method) for method in cells.method.unique()]
    notes = {
        "Bold marks the best mean of the methods that compete, unless it is level with the "
        "prior's.": cells.competes.any(),
        "≈ marks the next best, for as long as a paired comparison on three seeds or more cannot "
        "separate them from the best.": cells.tied.any(),
        "† uses the true likelihood, and does not compete.": any(
            method.get("uses_likelihood") for method in methods
        ),
        "Italics are controls: exact shows the noise floor, and prior the score of no inference.": (
            any(method.get("control") for method in methods)
        ),
    }
    return of_cells(results) + [note for note, needed in notes.items() if needed]
