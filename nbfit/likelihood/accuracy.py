"""Measuring designs against the exact predictions."""

import numpy as np

from nbfit.arrays import Floats
from nbfit.likelihood.design import Design
from nbfit.likelihood.exact_values import combine, compute_operands, whiten
from nbfit.problem.definition import Problem


class Probes:
    """(n, size) PDF vectors, for which the tables are contracted once however many designs are tried."""

    def __init__(self, problem: Problem, pdfs: Floats) -> None:
        self._problem, self._pdfs = problem, pdfs
        self._operands = compute_operands(problem.observables, pdfs)
        self._exact = combine(problem.observables, self._operands)[:, : len(problem.central)]

    def errors(self, design: Design) -> Floats:
        """(n,) whitened lengths."""
        errors = design.residuals(self._pdfs) + self._problem.central - self._exact
        errors[:, design.kept] = 0
        return np.asarray(np.linalg.norm(whiten(self._problem, (errors + self.at_kept(design)).T), axis=0))

    def at_kept(self, design: Design) -> Floats:
        """(n, n_data) the errors that the design's stand-ins cause, and zero at the other points."""
        errors = np.zeros(self._exact.shape)
        if design.operands:
            operands = self._operands.copy()
            operands[:, design.operands.numbers] = design.operands(self._pdfs)
            compiled = combine(self._problem.observables, operands)
            errors[:, design.kept] = compiled[:, design.kept] - self._exact[:, design.kept]
        return errors
