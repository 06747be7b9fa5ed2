"""Targets for speed. A known miss is an expected failure that keeps its target; a wrong answer is never expected."""

KNOWN_MISSES: dict[str, str] = {}


class Missed(AssertionError):
    pass


def at_most(target: float, figure: float) -> None:
    if not figure <= target:
        raise Missed(f"{figure:.3g}, and the target is at most {target}")


def at_least(target: float, figure: float) -> None:
    if not figure >= target:
        raise Missed(f"{figure:.3g}, and the target is at least {target}")
