"""Compressing the likelihood to the directions in which replicas differ. docs/method.md has the formulas."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from nbfit.arrays import BLOCK, Floats, Ints
from nbfit.likelihood.accuracy import Probes
from nbfit.likelihood.design import Affine, Corner, Design, Operands, contracted
from nbfit.likelihood.exact_values import symmetric_form, unwhiten, whiten
from nbfit.likelihood.expansion import Expansion
from nbfit.likelihood.subspaces import (
    QUANTILE,
    form_coordinates,
    principal_directions,
    rank,
    square_root,
    typical_length,
)
from nbfit.problem.definition import Problem

DRAWS = 384  # random PDFs that show which combinations of data the second-order term moves
# The other approximations' tolerances over that of the features, set by what each saves in an epoch.
FORMS_SHARE, COORDINATES_SHARE, EXPANSION_SHARE, OPERANDS_SHARE = 1.3, 1.5, 0.5, 0.8
TANGENTS_QUANTILE, TANGENTS_ERROR = 0.75, 0.03  # over the pilots' steps, unless the tolerance is larger
CHEAP_CORNER = 16 * 32**2  # values of the forms that cost too little to be left to tangents
WIDENING, ROUGHNESS = 2.0, 0.8  # see `_spread`; replicas have longer tails than a few pilots show


@dataclass(frozen=True)
class Samples:
    """PDFs that pilot replicas passed through, each (n, size)."""

    late: Floats  # as finished replicas look
    early: Floats  # on the way there
    steps: Floats  # changes over a hundred epochs, between quiet steps late in training


class Compiler:
    """Decomposes the likelihood once, for designs with tolerances between `coarsest` and `finest`.

    A tolerance is the whitened error that limiting the number of features may cause, root mean square.
    With `rough`, the designs also hold for PDFs with narrow bumps that no sample has.
    """

    def __init__(
        self, problem: Problem, samples: Samples, coarsest: float, finest: float, rough: bool = False
    ) -> None:
        self._problem, self._samples, centre = problem, samples, samples.late.mean(axis=0)
        self._expansion = expansion = Expansion(problem, centre)
        self._missed = expansion.terms(samples.late)[1]
        self._whitened_missed = whiten(problem, self._missed.T)
        jacobian = whiten(problem, expansion.jacobian)
        self._spread = spread = _spread(samples, centre, jacobian, problem.observables.n_functions, rough)
        self._precision = np.empty(len(problem.central))
        for block in problem.blocks:
            self._precision[block.points] = np.sum(block.whitening**2, axis=0)
        order = np.argsort(-self._precision * np.quantile(self._missed**2, QUANTILE, axis=0), kind="stable")
        self._most_missed = order[expansion.is_approximate[order]]

        draws = centre + np.random.default_rng(0).standard_normal((DRAWS, len(centre))) @ spread.T
        quadratic = expansion.terms(draws)[0].T / np.sqrt(DRAWS)
        # The points that every design keeps have the largest terms, and would use up the forms.
        self._always_kept = self._kept(coarsest)
        quadratic[self._always_kept] = 0
        directions, self._form_variances = principal_directions(whiten(problem, quadratic))
        self._form_directions = directions[:, : rank(self._form_variances, FORMS_SHARE * finest)]
        weights = _whiten_transposed(problem, self._form_directions).T
        weights[:, self._always_kept] = 0
        curvature = expansion.curvature(weights)
        self._coordinates, axes, self._coordinate_variances = form_coordinates(curvature, spread)
        axes = axes[:, : rank(self._coordinate_variances, COORDINATES_SHARE * finest)]
        self._forms = axes.T @ curvature @ axes

    def design(self, tolerance: float) -> Design:
        """One whose kept points use their own tables."""
        problem, expansion = self._problem, self._expansion
        kept = np.union1d(self._kept(tolerance), self._always_kept)
        expanded = np.ones(len(problem.central))
        expanded[kept] = 0

        def without_kept(columns: Floats) -> Floats:
            return whiten(problem, columns * expanded[:, None])

        n_forms = rank(self._form_variances, FORMS_SHARE * tolerance)
        n_coordinates = rank(self._coordinate_variances, COORDINATES_SHARE * tolerance) if n_forms else 0
        linear = without_kept(expansion.jacobian)
        quadratic = without_kept(unwhiten(problem, self._form_directions[:, :n_forms]))
        directions, variances = principal_directions(
            np.hstack([linear @ self._spread, quadratic * np.sqrt(self._form_variances[:n_forms])])
        )
        directions = directions[:, : rank(variances, tolerance, beside=1 + len(kept))]
        # Any rotation of the features serves, and this one leaves a triangle of their matrix empty.
        used = linear.any(axis=0)
        rotation, trapezoid = np.linalg.qr(directions.T @ linear[:, used], mode="complete")
        directions, features = directions @ rotation, np.zeros((linear.shape[1], len(rotation)))
        features[used] = trapezoid.T
        coordinates, forms = (
            self._coordinates[:, :n_coordinates],
            self._forms[:n_forms, :n_coordinates, :n_coordinates],
        )
        counts = range(0, n_forms + 1, BLOCK // 2)
        return Design(
            coordinates=self._centred(coordinates),
            forms=forms,
            features=self._centred(features),
            mixing=quadratic.T @ directions,
            basis=unwhiten(problem, directions) * expanded[:, None],
            residual=(expansion.values - problem.central) * expanded,
            kept=kept,
            prompt=_prompt(forms, self._samples.steps @ coordinates, counts, tolerance),
        )

    def with_operands(self, design: Design, tolerance: float) -> Design:
        """Add stand-ins for the kept points' hadronic tables, with as few coordinates as will do."""
        problem, expansion, observables = self._problem, self._expansion, self._problem.observables
        numbers = np.unique(observables.operands[design.kept])
        numbers = numbers[numbers >= len(observables.linear)]
        if not len(numbers):
            return design
        curvature = np.array([symmetric_form(observables, number) for number in numbers])
        pulls = np.zeros((1, len(problem.central)))
        pulls[0, design.kept] = self._precision[design.kept]
        weights = np.sqrt(expansion.on_operands(pulls, power=2)[numbers])
        coordinates, axes, _ = form_coordinates(curvature * weights[:, None], self._spread)
        values, slopes = expansion.operands[numbers], expansion.slopes[numbers].T
        linear = Affine(slopes, values - expansion.centre @ slopes)
        probes = Probes(problem, self._samples.late)
        for count in range(BLOCK, axes.shape[1] + BLOCK, BLOCK):
            forms = axes[:, :count].T @ curvature @ axes[:, :count]
            compressed = Operands(numbers, linear, self._centred(coordinates[:, :count]), forms)
            errors = probes.at_kept(replace(design, operands=compressed))
            if typical_length(whiten(problem, errors.T)) <= OPERANDS_SHARE * tolerance:
                steps = self._samples.steps @ compressed.coordinates.matrix
                prompt = _prompt(forms * weights[:, None], steps, [len(forms)], tolerance)
                return replace(design, operands=replace(compressed, prompt=prompt))
        return design

    def _centred(self, matrix: Floats) -> Affine:
        return Affine(matrix, -self._expansion.centre @ matrix)

    def _kept(self, tolerance: float) -> Ints:
        """The points that the expansion misses most, as few as leave the rest within the tolerance."""
        order = self._most_missed
        missed, count = self._whitened_missed.copy(), 0
        while count < len(order) and typical_length(missed) > EXPANSION_SHARE * tolerance:
            point, count = order[count], count + 1
            for block in self._problem.blocks:
                for column in np.flatnonzero(block.points == point):
                    missed[block.points] -= np.outer(block.whitening[:, column], self._missed[:, point])
        return np.sort(order[:count])


def _prompt(forms: Floats, steps: Floats, counts: Iterable[int], tolerance: float) -> Corner:
    """The smallest corner of the forms without which their tangents hold over (n, k) steps in z."""
    missed = contracted(forms, steps)
    corners = itertools.product(counts, range(0, forms.shape[1] + 1, BLOCK))
    for values, count, size in sorted((count * size**2, count, size) for count, size in corners):
        if values > forms.size / 2:
            break
        if values < CHEAP_CORNER:
            continue
        rest = missed.copy()
        rest[:, :count] -= contracted(forms[:count, :size, :size], steps[:, :size])
        if np.quantile(np.linalg.norm(rest, axis=1), TANGENTS_QUANTILE) <= max(TANGENTS_ERROR, tolerance):
            return count, size
    return None


def _spread(samples: Samples, centre: Floats, jacobian: Floats, n_functions: int, rough: bool) -> Floats:
    """L, where LLᵀ is the covariance of finished replicas, widened to directions that the pilots missed.

    The widening lets each flavour vary on its own WIDENING times as much as it did during training, and if
    `rough` each value by ROUGHNESS times its own spread, as far as the data allow.
    """
    late, early = (steps.T @ steps / len(steps) for steps in (samples.late - centre, samples.early - centre))
    function = np.arange(len(centre)) % n_functions
    smooth = WIDENING**2 * (late + early) * (function[:, None] == function)
    prior = square_root(smooth + rough * ROUGHNESS**2 * np.diag(np.diag(late)))
    pulls = jacobian @ prior
    return square_root(late + prior @ np.linalg.solve(np.eye(len(centre)) + pulls.T @ pulls, prior.T))


def _whiten_transposed(problem: Problem, columns: Floats) -> Floats:
    result = np.empty(columns.shape)
    for block in problem.blocks:
        result[block.points] = block.whitening.T @ columns[block.points]
    return result
