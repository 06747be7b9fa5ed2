"""What the commands print about a fit: evaluations and the diagnosis."""

from typing import TYPE_CHECKING

import numpy as np

from fastbtl.cli.diagnosis import Diagnosis
from fastbtl.cli.terminal import table
from fastbtl.compute.arrays import NO_INDICES, Ints
from fastbtl.data.labels import name_some
from fastbtl.data.rows import Rows
from fastbtl.estimators.existence import Extremes
from fastbtl.evaluation import Evaluation
from fastbtl.result import Result
from fastbtl.results.view import view_of

if TYPE_CHECKING:
    import polars as pl

_FIRST_ORDER_LIMIT = 0.3  # of the sine
_FEWEST_GAMES = 5  # for a misfit to mean anything


def evaluation_text(found: Evaluation) -> str:
    predicted = f"{found.games:,.10g} predicted, and {found.unknown:,.10g} that could not be"
    if "entrant" in found.predictions.columns:
        return _rankings_text(found, predicted)
    facts = [
        ("games", predicted),
        ("log-loss", f"{found.log_loss:.4f} (a coin scores 0.6931)"),
        ("Brier score", f"{found.brier:.4f}"),
        ("accuracy", f"{found.accuracy:.1%} of games that were not drawn"),
    ]
    if found.outcome_log_loss is not None:
        facts.append(("outcome log-loss", f"{found.outcome_log_loss:.4f} (of win, draw and loss; a die scores 1.0986)"))
        facts.append(("ranked probability", f"{found.rps:.4f}"))
    return table(facts, "<<")


def _rankings_text(found: Evaluation, predicted: str) -> str:
    _, first, entrants = np.unique(found.predictions["row"], return_index=True, return_counts=True)
    by_lot = np.average(np.log(entrants), weights=found.predictions["games"].to_numpy()[first])
    facts = [
        ("rankings", predicted),
        ("log-loss", f"{found.log_loss:.4f} for the winner (drawing lots scores {by_lot:.4f})"),
        ("Brier score", f"{found.brier:.4f}"),
        ("accuracy", f"{found.accuracy:.1%} were won by the favourite"),
    ]
    return table(facts, "<<")


def fit_text(result: Result, top: int) -> list[str]:
    """Give the reliability, and the items, judges and pairs that fit worst."""
    view = view_of(result)
    parts = [f"reliability  {result.reliability:.3f}"] if view.uncertainty.is_available else []
    if view.fit.rows.sets is not None:
        return parts
    parts.append(_erratic_text(result.misfit("item"), top))
    if "judge" in view.fit.rows.columns:
        parts.append(_erratic_text(result.misfit("judge"), top))
    return [*parts, _cycles_text(result.misfit("pair"), top)]


def _with_enough_games(misfit: "pl.DataFrame") -> "pl.DataFrame":
    games = misfit["games"].to_numpy()
    return misfit.filter(games >= min(_FEWEST_GAMES, games.max()))


def _erratic_text(misfit: "pl.DataFrame", top: int) -> str:
    worst = _with_enough_games(misfit).sort("infit", descending=True).head(top)
    rows = [(name, f"{games:,.6g}", f"{infit:.2f}", f"{outfit:.2f}") for name, games, infit, outfit in worst.rows()]
    heading = f"The {misfit.columns[0]}s that fit worst; above 1 is more erratic than the model expects:"
    return f"{heading}\n{table([misfit.columns, *rows], '<>>>')}"


def _cycles_text(misfit: "pl.DataFrame", top: int) -> str:
    pairs = _with_enough_games(misfit)
    mean_square = np.square(pairs["residual"].to_numpy()).mean()
    fewest = pairs["games"].to_numpy().min()
    rows = [
        (a, b, f"{games:,.6g}", f"{share:.1%}", f"{expected:.1%}", f"{residual:.2f}")
        for a, b, games, share, expected, residual in pairs.head(top).rows()
    ]
    return (
        f"cyclic disagreement  {mean_square:.2f} (the mean squared residual of {len(pairs):,} pairs with games "
        f"from {fewest:,.6g} up; chance gives up to 1)\n"
        "The pairs that the ranking explains worst; a did better than expected, by so many standard deviations:\n"
        + table([misfit.columns, *rows], "<<>>>>")
    )


def diagnosis_text(rows: Rows, diagnosis: Diagnosis, of_fit: list[str]) -> str:
    parts = [_shape_text(rows, diagnosis), *of_fit, _resistance_text(diagnosis), _links_text(diagnosis)]
    return "\n\n".join(parts)


def _shape_text(rows: Rows, diagnosis: Diagnosis) -> str:
    sizes = diagnosis.component_sizes
    extremes = diagnosis.extremes or Extremes(NO_INDICES, NO_INDICES)

    def listed(items: Ints) -> str:
        where = " in groups" if extremes.in_groups else ""
        return f"{len(items):,}{where}: {name_some(rows.items, items)}" if len(items) else "0"

    facts = [
        ("items", f"{len(rows.items):,}"),
        ("pairs", f"{len(rows.pairs.tally):,}"),
        ("games", f"{rows.game_count:,.10g}"),
        ("components", f"{len(sizes):,} (the largest has {sizes[0]:,} items)"),
        ("one-sided pairs", f"{diagnosis.one_sided:.1%}"),
        ("unbeaten", listed(extremes.unbeaten)),
        ("winless", listed(extremes.winless)),
        ("maximum likelihood", "exists" if diagnosis.extremes is None else "needs a prior"),
    ]
    return table(facts, "<<")


def _resistance_text(diagnosis: Diagnosis) -> str:
    farthest = diagnosis.maximum_resistance
    about, at_least = ("", "") if diagnosis.is_exact else ("about ", "at least ")
    errors = ", ".join(f"{error:.3g} with {method}" for method, error in diagnosis.errors.items())
    caveat = "; too large for the formula to hold" if min(diagnosis.errors.values()) > _FIRST_ORDER_LIMIT else ""
    measures = [
        ("average resistance", f"{about}{diagnosis.average_resistance:.4g}"),
        ("maximum resistance", f"{at_least}{farthest.resistance:.4g}, between {farthest.a!r} and {farthest.b!r}"),
        ("expected error", f"{errors} (the sine, at equal strengths{caveat})"),
    ]
    return "In the largest component, with one ohm a pair:\n" + table(measures, "<<")


def _links_text(diagnosis: Diagnosis) -> str:
    links = [
        (link.a, link.b, f"{link.games:,.6g}", f"{link.share:.2%}", "the only link" if link.is_bridge else "")
        for link in diagnosis.links
    ]
    heading = ("a", "b", "games", "share", "")
    return "Weakest links, by their share of the variance:\n" + table([heading, *links], "<<>><")
