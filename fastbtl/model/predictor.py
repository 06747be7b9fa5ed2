"""The predictor: the sum of terms that gives the gap in a game."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from fastbtl.compute.arrays import Floats, Ints
from fastbtl.data.rows import Rows
from fastbtl.laplacian.graph.edges import Edges
from fastbtl.model.context import Context
from fastbtl.model.contrast import Contrast
from fastbtl.model.design import Design
from fastbtl.model.priors.gaussian import Gaussian, independent
from fastbtl.model.terms.covariates import Covariates
from fastbtl.model.terms.scores import ScorePrior, Scores
from fastbtl.model.terms.term import Term
from fastbtl.model.terms.varying import VaryingScores


class Predictor:
    """Its `terms` lie one after another in theta: the scores' `nodes`, any `further` terms, and the `covariates`.

    All but the covariates are the inner unknowns, which may be many. The covariates and the likelihood's parameter,
    which ends theta, are the border.
    """

    def __init__(self, nodes: Scores, further: Sequence[Term], covariates: Covariates) -> None:
        self.nodes = nodes
        self.further = further
        self.covariates = covariates
        self.terms: list[Term] = [nodes, *further, covariates]
        self.inner_size = nodes.size + sum(term.size for term in further)
        self.size = self.inner_size + covariates.size

    @property
    def is_laplacian(self) -> bool:
        """Whether every game joins just two inner unknowns, so that their Hessian is a Laplacian."""
        return self.inner_size == self.nodes.size

    @property
    def has_one_unknown_an_item(self) -> bool:
        return self.is_laplacian and not isinstance(self.nodes, VaryingScores)

    @property
    def prior_sets_level(self) -> bool:
        """Whether the scores are left uncentred, as they are under any term but plain scores and covariates."""
        return bool(self.further) or isinstance(self.nodes, VaryingScores)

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
        return Predictor(nodes, further, self.covariates)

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
        of_further = [(term, term.scores(items, context)) for term in self.further]
        return self._sum(self.nodes.scores(items, context), of_further)

    def advantage(self, a: Ints, b: Ints, context: Context, *, with_covariates: bool = True) -> Contrast:
        """Return what a's side has in these games beyond its lead in score."""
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
        """Return Z for the games that the terms were built from."""
        context = Context.of_games(rows.columns)
        if not self.reads_day:  # a prediction will have none either
            context = context._replace(day=None)
        further = None if self.is_laplacian else self._further_gaps(rows.games.edges, context)
        covariates = self.covariates.columns(context, len(rows.games.tally))
        return Design(self.nodes.edges(rows), further, self.inner_size, covariates)

    def _further_gaps(self, games: Edges, context: Context) -> Contrast:
        a, b = np.array([games.a, games.b], np.int64)  # terms may do signed arithmetic on them
        nothing = Contrast.unseen(np.zeros(len(a)))
        of_a = self._sum(nothing, [(term, term.scores(a, context)) for term in self.further])
        of_b = self._sum(nothing, [(term, term.scores(b, context)) for term in self.further])
        return of_a - of_b + self.advantage(a, b, context, with_covariates=False)
