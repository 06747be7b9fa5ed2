"""The predictor: the sum of terms that gives the gap in a game."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from fastbtl.compute.arrays import Floats, Ints
from fastbtl.data.rows import Rows
from fastbtl.model.context import Context
from fastbtl.model.contrast import Contrast
from fastbtl.model.design import Design
from fastbtl.model.priors.gaussian import Gaussian, independent
from fastbtl.model.sparse_rows import SparseRows
from fastbtl.model.stand_in import stand_in_for
from fastbtl.model.teams import Matchups
from fastbtl.model.terms.covariates import Covariates
from fastbtl.model.terms.features import Features
from fastbtl.model.terms.scores import ScorePrior, Scores
from fastbtl.model.terms.term import Term
from fastbtl.model.terms.varying import VaryingScores

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class Predictor:
    """Its `terms` lie one after another in theta: the scores' `nodes`, any `further` terms, and the `coefficients`.

    The nodes and the further terms are the inner unknowns, which may be many. The coefficients, of the covariates and
    of the features, and the likelihood's parameter, which ends theta, are the border.
    """

    def __init__(
        self, nodes: Scores, further: Sequence[Term], covariates: Covariates, features: Features, *, has_teams: bool
    ) -> None:
        self.nodes = nodes
        self.further = further
        self.covariates = covariates
        self.features = features
        self.has_teams = has_teams
        self.coefficients = covariates, features
        self.terms: list[Term] = [nodes, *further, *self.coefficients]
        self.inner_size = nodes.size + sum(term.size for term in further)
        self.size = self.inner_size + covariates.size + features.size

    @property
    def is_laplacian(self) -> bool:
        """Whether every game joins just two inner unknowns, so that their Hessian is a Laplacian."""
        return self.inner_size == self.nodes.size and not self.has_teams

    @property
    def has_one_unknown_an_item(self) -> bool:
        return self.is_laplacian and not isinstance(self.nodes, VaryingScores) and not self.features.size

    @property
    def prior_sets_level(self) -> bool:
        """Whether the scores are left uncentred, as they are in any fit with more than plain scores and covariates."""
        return bool(self.further) or not self.has_one_unknown_an_item

    def by_name(self, border: Floats) -> dict[str, float]:
        """Name the coefficients among the values of the border, or their errors, in the units that the user gave."""
        of_covariates, of_features, _ = np.split(border, [self.covariates.size, self.size - self.inner_size])
        return self.covariates.by_name(of_covariates) | self.features.by_name(of_features)

    @property
    def reads_day(self) -> bool:
        return any(term.reads_day for term in self.terms)

    def block_of(self, term: Term) -> slice:
        """Return a term's part of theta."""
        start = sum(earlier.size for earlier in self.terms[: self.terms.index(term)])
        return slice(start, start + term.size)

    def term(self, name: str) -> Term:
        return next(term for term in self.terms if term.name == name)

    def under(self, score_prior: ScorePrior, scales: Mapping[str, float]) -> "Predictor":
        """Return the same unknowns under another prior. A term that is not in `scales` keeps its own."""
        nodes = self.nodes.under(score_prior).rescaled(scales.get(self.nodes.name, self.nodes.scale))
        further = [term.rescaled(scales.get(term.name, term.scale)) for term in self.further]
        return Predictor(nodes, further, *self.coefficients, has_teams=self.has_teams)

    @cached_property
    def prior(self) -> Gaussian:
        """The prior of the inner unknowns."""
        return independent([term.prior() for term in (self.nodes, *self.further) if term.size])

    def owners(self) -> Ints:
        """Return the item that each inner unknown belongs to, or -1."""
        of_further = (np.full(term.size, -1) if term.owner is None else term.owner for term in self.further)
        return np.concatenate([self.nodes.item, *of_further], dtype=np.int64)

    def scores(self, items: Ints, context: Context) -> Contrast:
        """Return these items' scores. The first entry of each is one of its item's nodes."""
        of_others = [(term, term.scores(items, context)) for term in (*self.further, self.features)]
        return self._sum(self.nodes.scores(items, context), of_others)

    def advantage(self, a: Ints, b: Ints, context: Context, *, with_covariates: bool = True) -> Contrast:
        """Return what a's side has in these games beyond its lead in score. A team is given by its first member."""
        terms = [*self.further, self.covariates] if with_covariates else self.further
        return self._sum(Contrast.unseen(np.zeros(len(a))), [(term, term.advantage(a, b, context)) for term in terms])

    def _sum(self, total: Contrast, parts: list[tuple[Term, Contrast | None]]) -> Contrast:
        for term, part in parts:
            if part is not None:
                total += part.moved(self.block_of(term).start)
        return total

    def variance_of_stranger(self, context: Context) -> Floats | float:
        """Return what the terms add to the variance of the overall score of an item that the fit never saw."""
        return sum(term.variance_of_stranger(context) for term in self.terms)

    def design(self, rows: Rows) -> Design:
        """Return Z for the rows that the terms were built from. It has a row for every two sides that meet."""
        if self.is_laplacian:
            edges = self.nodes.edges(rows)
            return Design(edges, self._border(rows, len(edges.a)))
        matchups = Matchups(rows)
        inner = SparseRows(matchups.gaps_between_nodes(self.nodes.of_members(rows), self.inner_size))
        stand_in = stand_in_for(inner, self.nodes.size) if self.has_teams else None
        if self.inner_size > self.nodes.size:
            inner = SparseRows(inner.matrix + self._further_gaps(rows, matchups))
        edges = self.nodes.edges(rows) if stand_in is None else stand_in.edges
        return Design(edges, self._border(rows, len(inner)), inner, stand_in)

    def _border(self, rows: Rows, meetings: int) -> Floats:
        border = np.empty((self.size - self.inner_size, meetings))
        self.covariates.fill(border[: self.covariates.size], rows)
        self.features.fill(border[self.covariates.size :], rows)
        return border

    def _further_gaps(self, rows: Rows, matchups: Matchups) -> "csr_array":
        context = Context.of_games(rows.columns)
        if not self.reads_day:  # a prediction will have none either
            context = context._replace(day=None)
        members = matchups.sides.member.astype(np.int64)  # terms may do signed arithmetic on them
        of_members = context.select(rows.participants.lineup_of_member)
        nothing = Contrast.unseen(np.zeros(len(members)))
        scores = self._sum(nothing, [(term, term.scores(members, of_members)) for term in self.further])
        gaps = matchups.gaps_between(scores.as_matrix(self.inner_size))
        if all(term.is_symmetric for term in self.further):
            return gaps
        a, b = np.array([rows.games.edges.a, rows.games.edges.b], np.int64)
        return gaps + self.advantage(a, b, context, with_covariates=False).as_matrix(self.inner_size)
