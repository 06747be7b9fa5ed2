"""Restate a file that has no terms, as those of version 1 have none, in today's layout.

Such a file has at most one of drift and groups, among its settings. It keeps the scores in one folder, with the
coefficients and the likelihood's parameter in one array beside them.
"""

from fastbtl.results.storage.arrays import Arrays, Description, in_folder


def add_terms(description: Description, arrays: Arrays) -> None:
    """Change the description and the arrays in place."""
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
