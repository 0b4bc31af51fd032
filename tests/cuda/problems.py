"""A fit that is small enough for the simulator, with every kind of point."""

from dataclasses import replace

import numpy as np

from nbfit.benchmark.shapes import Shapes, made_up_setting
from nbfit.likelihood.design import Affine, Design, Operands, exact_design
from nbfit.model.input_map import build_input_map
from nbfit.problem.definition import MINUS_ABS, RATIO, SINGLE, SMALL_X_PENALTY, Penalty
from nbfit.settings import Schedule
from nbfit.training.ladder import Recipe

DIS, HADRONIC, STEP = 12, 4, 8.0
N_DATA = DIS + HADRONIC
# Operands are shared between points, on both sides of an operation.
DERIVED = {1: (RATIO, 1, 2), 3: (MINUS_ABS, 2, 12), 12: (RATIO, 12, 13), 14: (MINUS_ABS, 14, 13)}
PENALTY_OPERANDS = [4, 5, 15, 6, 7, *range(12), 0, 1, 2]


def tiny_setting(model=None, **training):
    """In float64, with thresholds at which early steps are accepted, unless `training` says otherwise."""
    setting = made_up_setting(Shapes(DIS, HADRONIC, nodes=6, hidden=(4, 3)))
    problem, settings = setting.problem, setting.settings
    points = [DERIVED.get(i, (SINGLE, i, i)) for i in range(N_DATA)]
    points = np.array(points + [(SINGLE, i, i) for i in PENALTY_OPERANDS])
    kinds = ("a", "positivity", 0, 3), ("b", "positivity", 3, 5), (SMALL_X_PENALTY, "integrability", 5, 20)
    problem = replace(
        problem,
        observables=replace(problem.observables, operation=points[:, 0], operands=points[:, 1:]),
        penalties=tuple(
            Penalty(name, kind, N_DATA + i, N_DATA + j, np.arange(j - i)) for name, kind, i, j in kinds
        ),
        central=np.linspace(-1, 1, N_DATA),
    )
    defaults = {
        "schedules": (Schedule(2.0, 1.5), Schedule(3.0, 1.2), Schedule(0.5, 1.1)),
        "double_precision": True,
        "threshold_chi2": 1e6,
        "positivity_threshold": 1e6,
        "epochs": 2,
    }
    settings = replace(
        settings,
        model=replace(settings.model, **(model or {})),
        training=replace(settings.training, **defaults | training),
    )
    return replace(
        setting, problem=problem, settings=settings, input_map=build_input_map(settings.model, problem)
    )


def exact_recipe(setting):
    return Recipe(exact_design(setting.problem), 1, STEP)


def compiled_recipe(setting):
    """Every part of a compiled likelihood, filled at random: both devices must still agree on it."""
    normal, size = np.random.default_rng(3).normal, setting.problem.observables.linear.shape[1]
    kept = np.array(list(DERIVED))
    expanded = ~np.isin(np.arange(N_DATA), kept)

    def affine(count):
        return Affine(normal(0, 0.2, (size, count)), normal(size=count))

    def forms(count, width):
        halves = normal(0, 0.2, (count, width, width))
        return halves + halves.transpose(0, 2, 1)

    design = Design(
        coordinates=affine(5),
        forms=forms(2, 5),
        features=affine(6),
        mixing=normal(size=(2, 6)),
        basis=normal(size=(N_DATA, 6)) * expanded[:, None],
        residual=normal(size=N_DATA) * expanded,
        kept=kept,
        operands=Operands(np.array([12, 13]), affine(2), affine(3), forms(2, 3)),
    )
    return Recipe(design, 1, STEP, watched=N_DATA + np.r_[0, 2, 4:14])
