"""Targets for speed. A known miss is an expected failure that keeps its target; a wrong answer is never expected."""

_NO_BETTER_METHOD = "on well-connected graphs the peer does the same iterations, and does not check its error"

# By a test's name, with or without its parameters.
KNOWN_MISSES = {
    "test_race_on_real_graphs[lsq-3.5-2.2]": _NO_BETTER_METHOD,
    "test_race[lsq-3-random]": _NO_BETTER_METHOD,
    "test_race[lsq-3-power_law]": _NO_BETTER_METHOD,
    "test_race[wls-2.5-random]": _NO_BETTER_METHOD,
    "test_two_threads": "the search and the forest are serial, and the scattering passes wait on memory",
    "test_mle_beside_scikit_learn": "the lead is 6 to 8, since half of each Newton step is serial",
    "test_sixteen_right_hand_sides": "a block can outgrow the cache",
    "test_drift_in_static_fits": "each iteration passes over 26 times as many scores",
    "test_priors_in_mle_fits[firth]": "its probes gain less from the inner loop than a plain fit does",
    "test_beside_whr": "the lead is nearer 70",
    "test_models_in_logit_fits[rao_kupper]": "each Newton step needs a second solve",
}


class Missed(AssertionError):
    pass


def at_most(target: float, figure: float) -> None:
    if not figure <= target:
        raise Missed(f"{figure:.3g}, and the target is at most {target}")


def at_least(target: float, figure: float) -> None:
    if not figure >= target:
        raise Missed(f"{figure:.3g}, and the target is at least {target}")
