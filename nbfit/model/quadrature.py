"""Rules for the sum-rule integrals over X_MIN < x < 1."""

from dataclasses import dataclass

import numpy as np
from scipy.special import lambertw

from nbfit.arrays import Floats, Ints
from nbfit.model.input_map import X_MIN, InputMap

STRETCH = 5.0  # the usual FK grids are even in y = ln x - STRETCH (1 - x)
STENCIL = 8  # points of the network's local interpolant
CONVERGED_STEP, CONVERGED_ORDER = 0.25, 5


@dataclass(frozen=True)
class Quadrature:
    """∫ p(x) NN(x) dx = Σ_q weights[q] p(fine[q]) Σ_i interpolation[q, i] NN(points[i])."""

    points: Floats  # (n,) first the x at which the PDF is wanted, then any others that the rule needs
    fine: Floats  # (n_fine,)
    weights: Floats  # (n_fine,)
    interpolation: Floats  # (n_fine, n)


def converged_rule(x: Floats, input_map: InputMap) -> Quadrature:
    """Evaluate the network at every Gauss node, between the knots of the input map."""
    edges = _subdivided(np.union1d(input_map.x, [X_MIN, 1.0]), CONVERGED_STEP)
    fine, weights = gauss_nodes(_graded(edges), CONVERGED_ORDER)
    points = np.concatenate([x, [1.0], fine])
    return Quadrature(points, fine, weights, np.eye(len(fine), len(points), len(x) + 1))


def interpolating_rule(x: Floats, input_map: InputMap, step: float | Floats) -> Quadrature:
    """Reuse the network's values on the FK grid `x`, with more points wherever a gap in y exceeds `step`.

    `step` may differ from gap to gap.
    A network is smooth in its input even where the input map has kinks, so it is interpolated in that.
    """
    nodes = _subdivided(x, step)
    fine, weights = gauss_nodes(_graded(np.union1d(nodes, input_map.x)), 3)
    coordinate = (lambda x: input_map(x)[0]) if input_map.is_scaling else _stretched
    interpolation = _local_lagrange(coordinate(nodes), coordinate(fine), np.searchsorted(nodes, fine) - 1)
    order = np.argsort(~np.isin(nodes, x), kind="stable")
    return Quadrature(nodes[order], fine, weights, interpolation[:, order])


def halving_steps(x: Floats, gaps: Ints) -> Floats:
    """The steps with which `interpolating_rule` halves these gaps of `x`, and no others."""
    steps = 1.5 * np.diff(_stretched(x))
    steps[gaps] /= 2
    return steps


def gauss_nodes(edges: Floats, order: int) -> tuple[Floats, Floats]:
    """Nodes and weights for ∫ dx, Gauss-Legendre in ln x between ascending edges."""
    roots, weights = np.polynomial.legendre.leggauss(order)
    half = np.diff(np.log(edges))[:, None] / 2
    x = edges[:-1, None] * np.exp(half * (1 + roots))
    return x.ravel(), (half * weights * x).ravel()


def x_of_stretched(y: Floats, stretch: float = STRETCH) -> Floats:
    """Solve y = ln x - stretch (1 - x) for x."""
    return np.asarray(lambertw(stretch * np.exp(y + stretch)).real / stretch)


def evenly_stretched(count: int) -> Floats:
    """Points from X_MIN to 1, spaced as an FK grid's are."""
    return x_of_stretched(np.linspace(_stretched(np.array(X_MIN)), 0, count))


def _stretched(x: Floats) -> Floats:
    return np.asarray(np.log(x) - STRETCH * (1 - x))


def _subdivided(x: Floats, step: float | Floats) -> Floats:
    """Ascending `x`, with its gaps cut evenly until none exceeds `step` in y."""
    y = _stretched(x)
    parts = np.ceil(np.diff(y) / step).astype(int)
    added = [np.linspace(y[i], y[i + 1], count + 1)[1:-1] for i, count in enumerate(parts)]
    return np.union1d(x, x_of_stretched(np.concatenate(added)))


def _graded(edges: Floats) -> Floats:
    """Refine the last interval towards x = 1, where (1 - x)^β is not smooth."""
    return np.union1d(edges, 1 - (1 - edges[-2]) / 4.0 ** np.arange(1, 5))


def _local_lagrange(nodes: Floats, at: Floats, intervals: Ints) -> Floats:
    """(len(at), len(nodes)) interpolation weights; `intervals` holds the node below each of `at`."""
    weights = np.zeros((len(at), len(nodes)))
    for interval in np.unique(intervals):
        stencil, rows = _stencil(nodes, interval), np.flatnonzero(intervals == interval)
        others = ~np.eye(len(stencil), dtype=bool)
        denominators = np.prod(nodes[stencil, None] - nodes[stencil], axis=1, where=others)
        offsets = np.broadcast_to((at[rows, None] - nodes[stencil])[:, None], (len(rows), *others.shape))
        weights[np.ix_(rows, stencil)] = np.prod(offsets, axis=2, where=others) / denominators
    return weights


def _stencil(nodes: Floats, interval: int) -> Ints:
    """The nodes nearest an interval, skipping those so crowded that they would amplify rounding errors."""
    low, high = nodes[interval : interval + 2]
    stencil, spacing = [interval, interval + 1], (high - low) / 2
    for candidate in np.argsort(np.abs(nodes - (low + high) / 2), kind="stable"):
        if np.abs(nodes[stencil] - nodes[candidate]).min() > spacing:
            stencil.append(candidate)
        if len(stencil) == STENCIL:
            break
    return np.array(stencil)
