"""Laying a problem's positivity and integrability points out for the kernels."""

import numpy as np
from numpy.typing import DTypeLike

from nbfit.arrays import Floats, Ints, padded_rows
from nbfit.kernels.penalties import Penalties
from nbfit.problem.definition import SMALL_X_PENALTY, Problem
from nbfit.settings import TrainingSettings

# For the penalty of models without a prefactor; rows are V, V3, V8, T3 and T8, and columns SMALL_X.
# The share of its multiplier. Only the valence must vanish, and stiffness keeps the optimiser from the data.
SMALL_X_WEIGHTS = np.array([[1, 0.3, 0.1]] * 3 + [[0.03] * 3] * 2)
# What |xf| should stay below at the best step. Evolution carries about xV(1e-9) quarks out of the set, and
# at the other points the bound leaves under 1% of each valence integral below 1e-7.
SMALL_X_BOUNDS = np.array([[1e-3, 6e-3, 6e-3], [1e-3, 2e-3, 2e-3], [1e-3, 6e-3, 6e-3], *[[np.inf] * 3] * 2])


def assemble_penalties(
    problem: Problem, training: TrainingSettings, dtype: DTypeLike, watched: Ints | None = None
) -> Penalties:
    """For the `watched` points, by default all. They are numbered as predictions are, after the data."""
    n_data = len(problem.central)
    sizes = np.array([penalty.stop - penalty.start for penalty in problem.penalties], np.int64)
    rows = np.arange(sizes.sum()) if watched is None else watched - n_data
    sets = np.repeat(np.arange(len(sizes)), sizes)[rows]
    is_positivity = np.array([penalty.kind == "positivity" for penalty in problem.penalties], bool)

    def per_point(values: object, factors: Floats | float = 1.0) -> Floats:
        return padded_rows(np.asarray(values, float)[sets] * factors, dtype)

    weights, bounds = np.ones(sizes.sum()), np.full(sizes.sum(), np.inf)
    for penalty in problem.penalties:
        if penalty.name == SMALL_X_PENALTY:
            own = slice(penalty.start - n_data, penalty.stop - n_data)
            weights[own], bounds[own] = SMALL_X_WEIGHTS.flat, SMALL_X_BOUNDS.flat
    return Penalties(
        is_positivity=per_point(is_positivity),
        initial=per_point([schedule.initial for schedule in training.schedules], weights[rows]),
        growth=per_point([schedule.growth for schedule in training.schedules]),
        inverse_bounds=padded_rows(1 / bounds[rows], dtype),
        positivity_sets=np.searchsorted(sets, np.arange(is_positivity.sum() + 1)),
        threshold=float(training.positivity_threshold),
    )
