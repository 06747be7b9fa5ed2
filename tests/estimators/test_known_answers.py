"""Small inputs whose answers can be worked out by hand."""

import itertools
import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

from fastbtl import Comparisons, ConvergenceError, DataError, DataWarning, fit, simulate
from tests.conftest import allows
from tests.oracles import by_item

LN2 = np.log(2)
every_method = pytest.mark.parametrize("method", ["lsq", "wls", "mle"])


def gaps(result):
    return -np.diff(result.scores)


@every_method
def test_one_pair(method):
    result = fit(["A"], ["B"], [2], [1], method=method)
    assert_allclose(result.scores, [LN2 / 2, -LN2 / 2])
    assert_allclose(result.strengths, [2 / 3, 1 / 3])
    assert result.predict("A", "B") == pytest.approx(2 / 3)
    assert_allclose(result.elo(anchor="B"), [1000 + 400 * np.log10(2), 1000])


@allows("one-sided")
@every_method
def test_a_cycle_ties_everyone(method):
    result = fit(list("ABC"), list("BCA"), method=method)
    assert_allclose(result.scores, 0, atol=1e-12)
    assert_array_equal(result.rank, 1)


def test_a_chain_of_single_wins():
    with pytest.warns(DataWarning, match='compresses.*method="mle"'):
        assert_allclose(gaps(fit(["A", "B"], ["B", "C"], method="lsq")), LN2)
    with pytest.warns(DataWarning, match="unbeaten: 'A'; winless: 'C'.*weak prior"):
        result = fit(["A", "B"], ["B", "C"])
    assert (result.method, result.prior) == ("mle", 0.25)
    assert 0.25 * result.scores[0] == pytest.approx(1 - result.predict("A", "B"))
    with pytest.raises(DataError, match="does not exist"):
        fit(["A", "B"], ["B", "C"], method="mle", prior=0)


def test_a_group_that_never_loses_to_the_rest_has_no_maximum():
    with pytest.raises(DataError, match="group that is unbeaten: 'A', 'B', 'C'"):
        fit(list("ABCDEFA"), list("BCAEFDD"), method="mle", prior=0)


def test_a_newcomer_does_not_shrink_a_round_robin():
    a, b = np.triu_indices(10, 1)
    league = Comparisons.from_counts(*simulate.play(a, b, np.linspace(-1, 1, 10), 30).counts)
    with pytest.warns(DataWarning, match="winless: 99"):
        joined = fit(league + Comparisons.from_games([3], [99]), method="mle")
    assert np.ptp(joined.scores[:10]) == pytest.approx(np.ptp(fit(league, method="mle").scores), rel=0.02)


@every_method
def test_draws_only(method):
    assert_allclose(fit(Comparisons.from_games(["A", "B"], ["B", "C"], [0.5, 0.5]), method=method).scores, [0, 0, 0])


def test_reversed_rows_are_one_pair():
    assert_allclose(gaps(fit(["A", "B"], ["B", "A"], [2, 3], [1, 4])), np.log(6 / 4))


@every_method
def test_items_that_never_play(method):
    result = fit(Comparisons.from_counts([0], [1], [2], [1], items=range(50)), method=method)
    assert_allclose(result.scores, [LN2 / 2, -LN2 / 2] + 48 * [np.nan])
    assert_array_equal(result.rank, [1, 2] + 48 * [0])
    assert_array_equal(result.component, [0, 0] + 48 * [-1])
    assert np.isnan(result.stderr()).sum() == 48
    assert result.to_frame()["item"].to_list() == list(range(50))


@every_method
def test_two_components(method):
    with pytest.warns(DataWarning, match="2 disconnected components"):
        result = fit(["A", "C"], ["B", "D"], [2, 3], [1, 1], method=method)
    assert_allclose(result.scores, np.log([2, 1 / 2, 3, 1 / 3]) / 2)
    assert_allclose(result.strengths, [2 / 3, 1 / 3, 3 / 4, 1 / 4])
    assert_array_equal(result.component, [0, 0, 1, 1])
    assert np.isnan(result.predict("A", "C"))
    assert np.isnan(result.difference("A", "C")).all()


@allows("does not exist", "one-sided")
@every_method
def test_renaming_shuffling_and_swapping(method):
    first = by_item(fit(["A", "B", "A"], ["B", "C", "C"], method=method))
    second = by_item(fit(["C", "B", "B"], ["Z", "C", "Z"], [0, 1, 0], [1, 0, 1], method=method))
    assert_allclose([second[name] for name in "ZBC"], list(first.values()), atol=1e-9)


@pytest.mark.parametrize("method", ["lsq", "wls", "mle", "rank_centrality", "asr"])
def test_a_steep_chain(method):
    result = fit(*simulate.lattice(400), np.full(399, 10), np.ones(399), method=method)
    assert np.ptp(result.scores) == pytest.approx(399 * np.log(10), abs=1e-6)
    assert result.strengths[0] == pytest.approx(0.9)
    assert np.isfinite(result.strengths).all()


@every_method
@pytest.mark.parametrize("preconditioner", ["auto", "amg", "jacobi", "direct"])
def test_a_star(method, preconditioner):
    leaves, ones = np.arange(1, 50_001), np.ones(50_000)
    scores = fit(leaves, 0 * leaves, 2 * ones, ones, method=method, preconditioner=preconditioner).scores
    assert_allclose(scores[1:] - scores[0], LN2)


@every_method
def test_a_chain_of_very_uneven_links(method):
    scale = np.resize([1e12, 1], 4999)
    assert_allclose(gaps(fit(*simulate.lattice(5000), 2 * scale, scale, method=method)), LN2, atol=1e-6)


@allows("one-sided")
@pytest.mark.parametrize(("wins", "ratio"), [(0.1, 2), (1, 2), (5, 10)])
def test_one_sided_pairs(wins, ratio):
    assert_allclose(gaps(fit(["A"], ["B"], [wins], [0], method="lsq")), np.log(ratio))


@every_method
def test_standard_errors_of_gaps(method):
    assert fit(["A"], ["B"], [10], [10], method=method).difference("A", "B")[1] == pytest.approx(np.sqrt(1 / 5))
    result = fit(["A", "B"], ["B", "C"], [100, 1], [100, 1], method=method)
    assert result.difference("A", "B") == pytest.approx((0, np.sqrt(1 / 50)))
    assert_allclose(result.stderr(reference="A"), np.sqrt([0, 1 / 50, 1 / 50 + 2]))


def test_equal_scores_share_a_rank():
    assert_array_equal(fit(list("AABC"), list("BCDD"), [2] * 4, [1] * 4).rank, [1, 2, 2, 4])


@allows("does not exist")
@pytest.mark.parametrize("container", [list, np.array])
def test_huge_ids_stay_distinct(container):
    result = fit(container([10**12, 2**53, 2**53 + 1]), container([-1, 2**53 + 1, -1]))
    assert result.items.tolist() == [-1, 10**12, 2**53, 2**53 + 1]


@allows("disconnected", "does not exist")
def test_signed_ids_beside_unsigned_ones():
    result = fit(np.array([-1, 2**53]), np.array([2**63 + 1, 2**53 + 1], np.uint64))
    assert result.items.tolist() == [-1, 2**53, 2**53 + 1, 2**63 + 1]


def test_many_sparse_ids():
    a, b, *wins = simulate.comparisons("random", 100_000).counts
    assert_array_equal(fit(a * 10**9 - 7, b * 10**9 - 7, *wins).scores, fit(a, b, *wins).scores)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((["A", None], ["B", "C"]), "row 1: the label in a is missing"),
        ((["A", "B"], ["B", ""]), "row 1: the label in b is missing"),
        ((np.array([1, np.nan]), [2, 3]), "row 1: the label in a is missing"),
        (([1, 1.5], [2, 3]), "row 1: the label in a is 1.5"),
        ((np.array([1, 2**24 + 1], np.float32), [2, 3]), "row 1: .*neither an exact integer"),
        (([1, "B"], [2, 3]), "mix integers"),
        (([1, 2], [2, 3], [1, -1], [1, 1]), "row 1: wins_a is negative"),
        (([1, 2], [2, 3], [1, 1], [np.nan, 1]), "row 0: wins_b is missing"),
        (([1, 2], [2, 3], [1, np.inf], [1, 1]), "row 1: wins_a is infinite"),
        (([1, 2], [2, 3], [1, "x"], [1, 1]), "row 1: wins_a is 'x'"),
        (([1, 2], [2]), "row 1: unequal lengths"),
        (([1, 2], [2, 3], [1], [1, 1]), "unequal lengths: wins_a"),
        (([], []), "no games"),
        (([1], [2], [0], [0]), "no games"),
        (([1], [1]), "no games"),
        ((np.array([[1, 2], [2, 1]]),), "from_pairs.*from_matrix"),
        ((np.array([[0, -1], [2, 0]]),), "row 0, column 1 is negative"),
        (({"a": 1},), "cannot read a dict"),
    ],
)
def test_bad_input_names_the_row_and_the_cause(arguments, message):
    with pytest.raises(DataError, match=message):
        fit(*arguments)


@pytest.mark.parametrize(
    "options",
    [{"method": "elo"}, {"prior": -1}, {"rtol": 0}, {"preconditioner": "ilu"}, {"threads": 0}, {"max_iter": -1}],
)
def test_bad_options_are_named(options):
    with pytest.raises(DataError, match=next(iter(options))):
        fit([0], [1], **options)


def test_ambiguous_outcomes_are_refused():
    with pytest.raises(DataError, match=r"row 2: .*ambiguous"):
        Comparisons.from_games(list("ABC"), list("BCA"), [0, 1, 2])
    with pytest.raises(DataError, match="row 2: unknown outcome 'forfeit'"):
        Comparisons.from_games(list("ABC"), list("BCA"), ["win", "loss", "forfeit"])


@allows("does not exist")
def test_an_unknown_item_is_named():
    with pytest.raises(DataError, match="unknown item 'Q'"):
        fit(["A"], ["B"]).predict(["A", "Q"], "B")


def test_every_way_to_give_the_same_games():
    wins = np.array([[0, 2, 1], [1, 0, 3], [0, 1, 0]])
    games = [(i, j) for i, j in itertools.product(range(3), repeat=2) for _ in range(wins[i, j])]
    winners, losers = np.transpose(games)
    forms = [
        wins,
        sp.csr_array(wins),
        Comparisons.from_pairs(games),
        Comparisons.from_games(losers, winners, winner=winners),
        Comparisons.from_games(losers, winners, ["loss"] * len(games)),
        Comparisons.from_games(*np.nonzero(wins), weights=wins[wins > 0]),
        Comparisons.from_counts([0, 0, 1], [1, 2, 2], [1, 1, 2], [0, 0, 0], ties=[2, 0, 2]),
        Comparisons.from_pairs(games[:3]) + Comparisons.from_pairs(games[3:]),
    ]
    for form in forms:
        assert_allclose(fit(form).scores, fit(winners, losers).scores)


def test_warnings_for_dropped_rows_and_ignored_weights():
    with pytest.warns(DataWarning, match="dropped 2 self-comparisons"):
        fit([0, 1, 1], [1, 1, 1], [1, 1, 1], [1, 1, 1])
    with pytest.warns(DataWarning, match="counts each pair once"):
        fit(Comparisons.from_games([0, 1], [1, 0], weights=[1, 2]), method="lsq")


@every_method
def test_a_missed_tolerance_raises(method):
    with pytest.raises(ConvergenceError, match="max_iter"):
        fit(*simulate.comparisons("grid2d", 5000).counts, method=method, max_iter=2)


def test_results_are_immutable_picklable_and_safe_to_show():
    result = fit(["<b>$x$</b>", "\x1b[31m"], ["\x1b[31m", "C"], [2, 2], [1, 1], method="mle")
    copy = pickle.loads(pickle.dumps(result))
    assert_array_equal(copy.stderr(), result.stderr())
    with pytest.raises(ValueError, match="read-only"):
        copy.scores[0] = 1
    with pytest.raises(AttributeError):
        result.scores = None
    assert "\x1b" not in repr(result)
    assert "&lt;b&gt;" in result._repr_html_()
    assert result.to_frame("pandas")["item"].tolist() == ["<b>$x$</b>", "\x1b[31m", "C"]
