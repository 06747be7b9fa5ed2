"""Restate the files of earlier versions in today's layout. Each function changes a file's parts in place."""

import numpy as np

from fastbtl.results.storage.arrays import Arrays, Description, in_folder


def add_terms(description: Description, arrays: Arrays) -> None:
    """Version 1 has no terms, and at most one of drift and groups, among its settings.

    It keeps the scores in one folder, with the coefficients and the likelihood's parameter in one array beside them.
    """
    settings = description["settings"]
    description["terms"] = {name: settings[name] for name in ("drift", "group_sd") if settings[name] is not None}
    context = description.pop("context")
    description["day"] = context if "drift" in description["terms"] else None
    description["group"] = context if "group_sd" in description["terms"] else None

    covariates = len(description["covariates"])
    arrays |= _as_terms(arrays, "nodes", covariates)
    for code in range(len(description["categories"].get("group", []))):
        folder = f"group_{code}"
        if f"{folder}/score" in arrays:
            arrays |= in_folder(folder, _as_terms(arrays, folder, covariates))


def _as_terms(arrays: Arrays, folder: str, covariates: int) -> Arrays:
    """Take the arrays of one fit out, and return them under their new names."""
    extra = arrays.pop(f"{folder}/extra")
    renamed = {
        "terms/scores/item": arrays.pop(f"{folder}/item"),
        "terms/scores/context": arrays.pop(f"{folder}/context"),
        "terms/scores/value": arrays.pop(f"{folder}/score"),
        "likelihood/parameter": extra[covariates:],
    }
    if covariates:
        renamed["terms/covariates/value"] = extra[:covariates]
    return renamed


def add_what_updates_need(description: Description, arrays: Arrays) -> None:
    """Versions 1 and 2 say neither how the games were read, nor what was left to a default.

    A likelihood fit with no prior is taken to have had the automatic one. That is the same where both have an answer.
    """
    settings = description["settings"]
    is_automatic = settings["method"] == "mle" and settings["prior"] in ("auto", 0)
    settings |= {"automatic": ["prior"] if is_automatic else [], "rtol": 1e-8, "margin_sd": None}
    description |= {"keywords": {}, "roles": None, "features": None}
    description["fixed"] = {"coef": {}, "later": []}
    if "sets/picks" in arrays:  # the ledger, which these numbers would give, is saved too
        arrays["sets/ranking"] = np.arange(len(arrays["sets/picks"]))
    if "games/decay" in arrays:
        _add_half_life(arrays)


def _add_half_life(arrays: Arrays) -> None:
    """Work it out from the decay, unless all the games are of one day."""
    days = arrays["games/date"]
    with np.errstate(all="ignore"):
        half_life = (days.max() - days) / np.abs(np.log2(arrays["games/decay"]))
    is_known = half_life > 0
    if is_known.any():
        arrays["games/half_life"] = np.where(is_known, half_life, np.median(half_life[is_known]))
