"""Targets for speed. A known miss is an expected failure that keeps its target; a wrong answer is never expected."""

_NO_BETTER_METHOD = "on well-connected graphs the peer does the same iterations, and does not check its error"
_ELIMINATION_ALONE = "one solve is little more than elimination, and the likelihood needs ten or more"

# By a test's name, with or without its parameters.
KNOWN_MISSES = {
    "test_race_on_real_graphs": "the leads are near their targets, and the smallest graph's fit is half Python",
    "test_race[lsq-3-random]": _NO_BETTER_METHOD,
    "test_race[lsq-3-power_law]": _NO_BETTER_METHOD,
    "test_race[wls-2.5-random]": _NO_BETTER_METHOD,
    "test_two_threads": "the search and the forest are serial, and the scattering passes wait on memory",
    "test_sixteen_right_hand_sides": "a block can outgrow the cache",
    "test_drift_in_static_fits": "each iteration passes over 26 times as many scores",
    "test_mle_in_wls_fits[even-line]": _ELIMINATION_ALONE,
    "test_mle_in_wls_fits[uneven-line]": _ELIMINATION_ALONE,
    "test_mle_in_wls_fits[even-near_tree]": _ELIMINATION_ALONE,
    "test_mle_in_wls_fits[uneven-near_tree]": _ELIMINATION_ALONE,
    "test_priors_in_mle_fits[firth]": "it is at its target, since its probes gain less from the inner loop",
    "test_reading": "it takes up to twice as long as Polars alone",
}


class Missed(AssertionError):
    pass


def at_most(target: float, figure: float) -> None:
    if not figure <= target:
        raise Missed(f"{figure:.3g}, and the target is at most {target}")


def at_least(target: float, figure: float) -> None:
    if not figure >= target:
        raise Missed(f"{figure:.3g}, and the target is at least {target}")
