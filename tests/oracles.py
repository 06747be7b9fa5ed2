"""Dense answers that share no code with fastbtl."""

import numpy as np
import scipy.sparse as sp
from scipy.special import expit, log_expit


def incidence(a, b, n=None):
    rows = np.arange(len(a))
    matrix = np.zeros((len(a), n or max(max(a), max(b)) + 1))
    matrix[rows, a] += 1
    matrix[rows, b] -= 1
    return matrix


def adjacency(a, b, conductance=None, n=None):
    n = n or max(max(a), max(b)) + 1
    upper = sp.coo_array((np.ones(len(a)) if conductance is None else conductance, (a, b)), (n, n))
    return (upper + upper.T).tocsr()


def laplacian(a, b, conductance=None, n=None):
    matrix = adjacency(a, b, conductance, n)
    return (sp.diags_array(matrix.sum(axis=1)) - matrix).tocsr()


def pinv(matrix):
    return np.linalg.pinv(matrix.toarray() if sp.issparse(matrix) else matrix, rcond=1e-11, hermitian=True)


def least_squares(a, b, wins_a, wins_b, method="lsq", prior=0.0):
    """For distinct pairs."""
    won = np.where(wins_a > 0, wins_a, 0.5 * np.minimum(1, wins_b))
    lost = np.where(wins_b > 0, wins_b, 0.5 * np.minimum(1, wins_a))
    root = np.sqrt(won * lost / (won + lost)) if method == "wls" else np.ones(len(a))
    design = incidence(a, b) * root[:, None]
    n = design.shape[1]
    stacked = np.vstack([design, np.sqrt(prior) * np.eye(n)])
    return np.linalg.lstsq(stacked, np.r_[root * np.log(won / lost), np.zeros(n)], rcond=1e-10)[0]


def logistic(design, wins_a, wins_b, penalty=0.0, last_step=1e-11):
    """Coefficients and their inverse information, by plain Newton steps. The penalty is a matrix, or its diagonal."""
    theta = np.zeros(design.shape[1])
    ridge = penalty if np.ndim(penalty) == 2 else np.diag(np.broadcast_to(penalty, design.shape[1]))
    for _ in range(100):
        p = expit(design @ theta)
        inverse = pinv(design.T * ((wins_a + wins_b) * p * (1 - p)) @ design + ridge)
        step = inverse @ (design.T @ (wins_a - (wins_a + wins_b) * p) - ridge @ theta)
        theta += step / max(1, np.abs(step).max())
        if np.abs(step).max() < last_step:
            return theta, inverse
    raise AssertionError("the oracle did not converge")


def log_evidence(design, wins_a, wins_b, precision):
    """Laplace's approximation to the log of the marginal likelihood."""
    theta, covariance = logistic(design, wins_a, wins_b, precision)
    log_likelihood = wins_a @ log_expit(design @ theta) + wins_b @ log_expit(-design @ theta)
    log_determinants = np.linalg.slogdet(precision)[1] + np.linalg.slogdet(covariance)[1]
    return log_likelihood - theta @ precision @ theta / 2 + log_determinants / 2


def scores(a, b, wins_a, wins_b, method, prior=0.0):
    if method == "mle":
        return logistic(incidence(a, b), wins_a, wins_b, prior)[0]
    return least_squares(a, b, wins_a, wins_b, method, prior)


def solve_without_subtraction(a, b, conductance, rhs):
    """The centred solution on a connected graph, by elimination in extended precision with pivots that are sums."""
    weights = adjacency(a, b, conductance).toarray().astype(np.longdouble)
    x = rhs.astype(np.longdouble)
    x -= x.mean()
    for last in range(len(x) - 1, 0, -1):
        row = weights[last, :last]
        near, share = np.flatnonzero(row), row / row.sum()
        x[:last] += share * x[last]
        weights[np.ix_(near, near)] += np.outer(share[near], row[near])
    x[0] = 0
    for last in range(1, len(x)):
        row = weights[last, :last]
        x[last] = (x[last] + row @ x[:last]) / row.sum()
    return (x - x.mean()).astype(float)


def by_item(result, values=None):
    return dict(zip(result.items.tolist(), result.scores if values is None else values, strict=True))
