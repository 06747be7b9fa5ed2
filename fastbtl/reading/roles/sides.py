"""Check that the columns which the user named for a and for b agree with the sides that were found in the header.

A user who names only the result does not know which side was taken as a. A result that is named for the other side
may be a slip, or may be meant to let the lower score win, so it is refused until the sides are named too.
"""

from fastbtl.errors import DataError
from fastbtl.reading.request import Request
from fastbtl.reading.roles.header import Header, key, words_of
from fastbtl.reading.roles.layouts import RESULTS, order_of
from fastbtl.support.wording import option, spelled

_PAIRED_ROLES = (("score_a", "score_b"), ("wins_a", "wins_b"), ("name_a", "name_b"))


def require_matching_sides(request: Request, header: Header) -> None:
    """Refuse a pair of columns, such as both sides' points, whose first seems to belong to b."""
    for role_a, role_b in _PAIRED_ROLES:
        for_a = getattr(request, role_a)
        for_b = getattr(request, role_b)
        is_named_by_user = for_a is not None and role_a not in request.guessed
        if is_named_by_user and _seem_swapped(for_a, for_b, request, header):
            raise side_in_doubt(request, f"{option(role_a)} is {for_a!r}, so it is unclear which side is a")


def _seem_swapped(for_a: str, for_b: str, request: Request, header: Header) -> bool:
    """Judge by the columns' names or, if those say nothing, by their order in the table."""
    order = order_of(for_a, for_b)
    if order == request.order:
        return False
    if order.is_reversed or is_named_after_b(for_a, request) or _is_known_result(for_b, for_a):
        return True
    if request.order.kind == "lettered" or _is_known_result(for_a, for_b):
        return False
    b_comes_first = header.path_to(for_b) < header.path_to(for_a)
    return b_comes_first != request.b_comes_first


def _is_known_result(for_a: str, for_b: str) -> bool:
    """Tell whether a layout has these two columns in this order, as with FTHG and FTAG."""
    keys = [key(for_a), key(for_b)]
    return any([key(name) for name in result.roles.values()][:2] == keys for result in RESULTS)


def is_named_after_b(name: str, request: Request) -> bool:
    """Tell whether a column's name has a word that is peculiar to b's column, and none that is peculiar to a's."""
    words = set(words_of(name).split())
    words_of_a = set(words_of(str(request.a)).split())
    words_of_b = set(words_of(str(request.b)).split())
    return bool(words & (words_of_b - words_of_a)) and not words & (words_of_a - words_of_b)


def side_in_doubt(request: Request, cause: str) -> DataError:
    """Make the error for a column that could be about either side, with the options that settle it each way."""
    return DataError(
        f"{cause}. If {request.b!r}, pass {spelled(a=request.b, b=request.a)}; "
        f"if {request.a!r}, pass {spelled(a=request.a, b=request.b)}"
    )
