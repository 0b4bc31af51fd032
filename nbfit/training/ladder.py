"""The likelihoods that a replica tries in turn until one is certified. The last is exact."""

import threading
from dataclasses import dataclass, replace

import numpy as np

from nbfit.arrays import Floats, Ints
from nbfit.likelihood.accuracy import Probes
from nbfit.likelihood.design import Design, exact_design
from nbfit.likelihood.exact_values import pdf_vectors
from nbfit.training.certificate import LARGEST_ERROR, Assessed
from nbfit.training.rung import FINEST_STEP, Rung, assemble_rung
from nbfit.training.setting import Setting

# The rungs below the exact one need no pilots, so they suit a replica that is far from all of them.
TANGENTS_CYCLES = (32, 8)


@dataclass(frozen=True)
class Recipe:
    """The arguments of `assemble_rung`."""

    design: Design
    cycle: int
    step: float | Floats
    watched: Ints | None = None


@dataclass(frozen=True)
class Compiled:
    """The rungs that do not train on the whole tables, fastest first."""

    recipes: tuple[Recipe, ...] = ()


class Ladder:
    """Assembles each rung when a replica first needs it, once for all threads."""

    def __init__(self, setting: Setting, compiled: Compiled, shares_node: bool = False) -> None:
        self.setting, self.compiled, self._shares_node = setting, compiled, shares_node
        self.tables_level = len(compiled.recipes)  # the first that trains on the whole tables
        self.exact_level = self.tables_level + (len(TANGENTS_CYCLES) if compiled.recipes else 0)
        self._rungs: dict[int, Rung] = {}
        self._locks = [threading.Lock() for _ in range(self.exact_level + 1)]

    def recipe(self, level: int) -> Recipe:
        if level < self.tables_level:
            return self.compiled.recipes[level]
        return Recipe(exact_design(self.setting.problem), self._cycle(level), FINEST_STEP)

    def rung(self, level: int) -> Rung:
        with self._locks[level]:
            if level not in self._rungs:
                self._rungs[level] = self._assemble(level)
            return self._rungs[level]

    def next_level(self, level: int, assessed: Assessed) -> int | None:
        """Where a replica that ended on this level starts again, or None if it is done."""
        replica, problem = assessed.replica, self.setting.problem
        if assessed.certified or level == self.exact_level:
            return None
        if level >= self.tables_level:
            return level + 1
        with np.errstate(all="ignore"):  # diverged replicas are full of NaN
            end = Probes(problem, pdf_vectors(problem.observables, replica.on_tables))
            higher = range(level + 1, self.tables_level)
            holding = (one for one in higher if end.errors(self.recipe(one).design)[0] <= LARGEST_ERROR)
            return next(holding, self.tables_level)

    def _cycle(self, level: int) -> int:
        return 1 if level == self.exact_level else TANGENTS_CYCLES[level - self.tables_level]

    def _assemble(self, level: int) -> Rung:
        if level > self.tables_level:
            below = self.rung(self.tables_level)
            kernel = below.likelihood.kernel._replace(cycle=self._cycle(level))
            return replace(below, likelihood=replace(below.likelihood, kernel=kernel))
        recipe, shared = self.recipe(level), self._shares_node and level == self.tables_level
        return assemble_rung(self.setting, recipe.design, recipe.cycle, recipe.step, recipe.watched, shared)
