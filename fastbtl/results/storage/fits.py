"""Save and read what was fitted: the Spec, and the unknowns of each term."""

import math
from collections.abc import Iterator
from dataclasses import asdict
from typing import get_args

import numpy as np

from fastbtl.compute.arrays import NO_INDICES, NO_VALUES, Floats, Labels
from fastbtl.data.features import FeatureTable
from fastbtl.data.rows import Rows
from fastbtl.laplacian.escalation import PreconditionerName
from fastbtl.laplacian.graph.components import Components
from fastbtl.model.building import build_problem, rows_by_separate_group
from fastbtl.model.linkage import ranked_together
from fastbtl.model.predictor import Predictor
from fastbtl.model.priors.gaussian import Fixed
from fastbtl.model.priors.pseudo_games import LEVEL_PRECISION, PseudoGames
from fastbtl.model.problem import Problem
from fastbtl.model.spec import MethodName, Spec
from fastbtl.model.terms.term import Term
from fastbtl.results.fit import Fit, Info
from fastbtl.results.storage.arrays import Arrays, Description, Folder, in_folder, require
from fastbtl.support.checks import LARGEST, SMALLEST


def describe_fit(fit: Fit) -> Description:
    spec = fit.spec
    settings: Description = {
        "method": spec.method,
        "model": spec.model,
        "prior": spec.prior,
        "preconditioner": fit.preconditioner,
    }
    scales = {name: "inf" if scale == math.inf else scale for name, scale in spec.scales.items()}
    settings |= {"margin_sd": spec.margin_sd, "rtol": fit.rtol, "automatic": spec.automatic, "at_limit": spec.at_limit}
    settings["estimated_from"] = dict(spec.estimated_from)
    fixed = {"coef": dict(spec.coef), "later": list(spec.fixed_later.items())}
    features = None if spec.features is None else spec.features.names
    return {"settings": settings, "terms": scales, "fixed": fixed, "features": features, "info": asdict(fit.info)}


def arrays_of_fit(fit: Fit) -> Arrays:
    spec = fit.spec
    arrays: Arrays = {
        "items/component": fit.components.label,
        "fixed/item": spec.fixed.positions,
        "fixed/score": spec.fixed.values,
    }
    if spec.above_mean is not None:
        arrays["fixed/lead"] = spec.above_mean
    if spec.parameter is not None:
        arrays["fixed/parameter"] = spec.parameter
    if spec.features is not None:
        arrays |= in_folder(
            "features", {"item": fit.index.find_alike(spec.features.items), "values": spec.features.values.ravel()}
        )
    if spec.pseudo_games is not None:
        arrays |= in_folder("pseudo_games", _arrays_of_pseudo_games(spec.pseudo_games))
    arrays |= _arrays_of_theta(fit)
    for code, of_group in fit.separate_groups.items():
        arrays |= in_folder(f"group_{code}", _arrays_of_theta(of_group))
        if of_group.spec.margin_sd is not None:
            arrays[f"group_{code}/margin_sd"] = np.array([of_group.spec.margin_sd])
    return arrays


def read_fit(description: Description, saved: Folder, rows: Rows) -> Fit:
    spec = _spec(description, saved, rows)
    rtol = float(description["settings"]["rtol"])
    preconditioner = description["settings"]["preconditioner"]
    require(preconditioner in get_args(PreconditionerName), "list of settings")
    info = Info(**description["info"])
    label = saved.indices("items/component", len(rows.items), len(rows.items))
    require(np.bincount(label).all(), "list of components")

    separate_groups = {}
    for code, games in rows_by_separate_group(rows, spec):
        separate_groups[code] = _separate_group(saved / f"group_{code}", games, spec, info, preconditioner)
    problem = build_problem(rows, spec)
    components = Components(label, int(label.max()) + 1)
    return Fit(
        rows, spec, problem, _theta(saved, problem), components, info, preconditioner, None, separate_groups, rtol
    )


def _separate_group(saved: Folder, games: Rows, spec: Spec, info: Info, preconditioner: PreconditionerName) -> Fit:
    if spec.margin_sd is not None:
        spec = spec.with_numbers(margin_sd=saved.finite("margin_sd", 1, 1 / LARGEST, LARGEST).item())
    problem = build_problem(games, spec)
    return Fit(
        games, spec, problem, _theta(saved, problem), ranked_together(games, spec, problem), info, preconditioner
    )


def _terms_by_folder(predictor: Predictor) -> Iterator[tuple[str, Term]]:
    """Yield the terms that have unknowns. The first holds whole scores, whichever term it is."""
    for term in predictor.terms:
        if term.size:
            yield "terms/scores" if term is predictor.nodes else f"terms/{term.name}", term


def _arrays_of_theta(fit: Fit) -> Arrays:
    arrays: Arrays = {"likelihood/parameter": fit.parameter}
    for folder, term in _terms_by_folder(fit.predictor):
        arrays |= in_folder(folder, term.saved(fit.theta[fit.predictor.block_of(term)]))
    return arrays


def _theta(saved: Folder, problem: Problem) -> Floats:
    of_terms = [term.restored(saved / folder) for folder, term in _terms_by_folder(problem.predictor)]
    parameter = saved.finite("likelihood/parameter", len(problem.observations.likelihood.start))
    return np.concatenate([*of_terms, parameter])


def _spec(description: Description, saved: Folder, rows: Rows) -> Spec:
    items = len(rows.items)
    settings = description["settings"]
    scales = {name: float(scale) for name, scale in description["terms"].items()}
    fixed_items = saved.indices("fixed/item", items)
    fixed = Fixed(fixed_items, saved.finite("fixed/score", len(fixed_items), -LARGEST, LARGEST))
    above_mean = saved.finite("fixed/lead", len(fixed_items), -LARGEST, LARGEST) if "fixed/lead" in saved else None
    pseudo_games = _pseudo_games(saved / "pseudo_games", items) if settings["prior"] == "auto" else None
    spec = Spec(settings["method"], settings["model"], settings["prior"], scales, fixed, above_mean, pseudo_games)
    spec = spec._replace(
        margin_sd=_margin_sd(settings),
        features=_features(description["features"], saved / "features", rows.items),
        coef={name: float(value) for name, value in description["fixed"]["coef"].items()},
        parameter=saved.finite("fixed/parameter") if "fixed/parameter" in saved else None,
        fixed_later={label: float(score) for label, score in description["fixed"]["later"]},
        automatic=tuple(settings["automatic"]),
        at_limit=tuple(settings.get("at_limit", ())),
        estimated_from={name: int(size) for name, size in settings.get("estimated_from", {}).items()},
    )
    require(spec.method in get_args(MethodName) and 0 <= spec.precision <= LARGEST, "list of settings")
    require({*spec.at_limit, *spec.estimated_from} <= {"prior", "margin_sd", *scales}, "list of settings")
    require(all(scale >= 0 for scale in scales.values()), "list of terms")
    return spec


def _margin_sd(settings: Description) -> float | None:
    if settings["model"] != "margin":
        return None
    require(0 < settings["margin_sd"] <= LARGEST, "list of settings")
    return float(settings["margin_sd"])


def _features(names: list[str] | None, saved: Folder, items: Labels) -> FeatureTable | None:
    if names is None:
        return None
    listed = saved.indices("item", len(items))
    values = saved.numbers("values", len(listed) * len(names)).reshape(len(listed), len(names))
    require(not np.isinf(values).any() and not np.isnan(values).all(axis=0).any(), "table of features")
    return FeatureTable(items[listed], list(map(str, names)), values)


def _arrays_of_pseudo_games(pseudo_games: PseudoGames) -> Arrays:
    return {
        "component": pseudo_games.tier,
        "per_opponent": pseudo_games.per_opponent,
        "per_link": pseudo_games.per_link,
        "share": np.array([pseudo_games.share]),
        "scores": NO_VALUES if pseudo_games.scores is None else pseudo_games.scores,
        "spared": pseudo_games.spared,
        "level_precision": np.array([pseudo_games.level_precision]),
    }


def _pseudo_games(saved: Folder, items: int) -> PseudoGames:
    tier = saved.indices("component", items, items)
    per_opponent = saved.finite("per_opponent", items, least=0)
    per_link = saved.finite("per_link", items, least=0)
    (share,) = saved.finite("share", 1, least=0, most=1)
    scores = saved.finite("scores", least=-LARGEST, most=LARGEST)
    require(len(scores) in (0, items), "pseudo_games/scores")
    spared = saved.indices("spared", items) if "spared" in saved else NO_INDICES
    (level,) = saved.finite("level_precision", 1, least=SMALLEST) if "level_precision" in saved else [LEVEL_PRECISION]
    return PseudoGames(
        tier, per_opponent, per_link, float(share), scores if len(scores) else None, spared, float(level)
    )
