"""A likelihood as plain float64 matrices, and the exact one in that form."""

from dataclasses import dataclass

import numpy as np

from nbfit.arrays import Floats, Ints
from nbfit.likelihood.exact_values import is_linear, unwhiten, whiten
from nbfit.problem.definition import Problem

ROUNDING = 1e-13  # singular values this far below the largest are zero to float64

# How many forms and coordinates need contracting every epoch; the rest may follow tangents. None for all.
Corner = tuple[int, int] | None


@dataclass(frozen=True)
class Affine:
    """The values `f @ matrix + offset`."""

    matrix: Floats  # (size, n)
    offset: Floats  # (n,)

    def __call__(self, pdfs: Floats) -> Floats:
        return np.asarray(pdfs @ self.matrix + self.offset)


@dataclass(frozen=True)
class Operands:
    """Stand-ins for some hadronic tables: `linear` plus a form in coordinates of their own."""

    numbers: Ints  # (n,) ascending, among the problem's operands
    linear: Affine
    coordinates: Affine
    forms: Floats  # (n, n_coordinates, n_coordinates) symmetric
    prompt: Corner = None

    def __call__(self, pdfs: Floats) -> Floats:
        return np.asarray(self.linear(pdfs) + contracted(self.forms, self.coordinates(pdfs)))


@dataclass(frozen=True)
class Design:
    """The residuals T - D are `residual + basis @ (features + q @ mixing)`, where q holds the forms in z.

    The kept points and the penalty points are instead computed from their own FK tables, or from `operands`.
    """

    coordinates: Affine  # z
    forms: Floats  # (n_forms, n_coordinates, n_coordinates) symmetric
    features: Affine
    mixing: Floats  # (n_forms, n_features)
    basis: Floats  # (n_data, n_features), zero at the kept points
    residual: Floats  # (n_data,), likewise
    kept: Ints  # (n_kept,) data points
    operands: Operands | None = None
    prompt: Corner = None

    def residuals(self, pdfs: Floats) -> Floats:
        """(n, n_data) for (n, size) PDF vectors; zero at the kept points."""
        forms = contracted(self.forms, self.coordinates(pdfs))
        return np.asarray(self.residual + (self.features(pdfs) + forms @ self.mixing) @ self.basis.T)


def contracted(forms: Floats, vectors: Floats) -> Floats:
    """(n, n_forms) values of (n_forms, k, k) forms at (n, k) vectors."""
    return np.asarray(np.sum(vectors @ forms * vectors, axis=2).T)


def exact_design(problem: Problem) -> Design:
    """DIS points span at most `size` directions, which become features; all other points are kept."""
    observables, n_data = problem.observables, len(problem.central)
    linear = is_linear(observables)[:n_data]
    size = observables.linear.shape[1]
    table = np.zeros((n_data, size))
    table[linear] = observables.linear[observables.operands[:n_data][linear, 0]]
    whitened = whiten(problem, table)
    directions, singular, _ = np.linalg.svd(whitened, full_matrices=False)
    directions = directions[:, singular > ROUNDING * singular[0]]
    basis = np.where(linear[:, None], unwhiten(problem, directions), 0)
    # Features measured from the data keep float32 accurate: their squares add up to at most χ².
    data = np.where(linear, problem.central, 0)
    features = Affine(whitened.T @ directions, -whiten(problem, data) @ directions)
    return Design(
        coordinates=Affine(np.zeros((size, 0)), np.zeros(0)),
        forms=np.zeros((0, 0, 0)),
        features=features,
        mixing=np.zeros((0, basis.shape[1])),
        basis=basis,
        residual=-data - basis @ features.offset,
        kept=np.flatnonzero(~linear),
    )
