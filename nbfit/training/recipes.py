"""Choosing each compiled rung's ranks, quadrature and penalty points by their errors on pilot replicas."""

from dataclasses import dataclass
from itertools import compress

import numpy as np

from nbfit.arrays import BLOCK, Floats, Ints, padded
from nbfit.likelihood.accuracy import Probes
from nbfit.likelihood.compiler import Compiler, Samples
from nbfit.likelihood.design import Design
from nbfit.likelihood.exact_values import pdf_vectors, predict, whiten
from nbfit.likelihood.subspaces import typical_length
from nbfit.model.evaluation import Evaluation, PdfEvaluator
from nbfit.model.input_map import build_input_map
from nbfit.model.parameters import count_weights
from nbfit.model.quadrature import halving_steps, interpolating_rule
from nbfit.problem.definition import Problem
from nbfit.training.batch import Trained
from nbfit.training.ladder import Recipe
from nbfit.training.pilot import pilot_samples
from nbfit.training.rung import FINEST_STEP
from nbfit.training.setting import Setting

# Times a good pilot's χ². Stuck ones would stretch the first rung for all replicas, and lost ones any rung.
STUCK, LOST = 1.1, 1.6
HELD_OUT_EVERY = 4
TOLERANCES = (0.04, 0.034, 0.029, 0.024, 0.02, 0.016, 0.012, 0.008)  # tried in turn for the first rung
QUANTILE = 0.85  # this share of the held-out pilots' errors must lie within `Demands.design_error`
# A design of fewer values costs less than a small network, so it is refined anyway, and saves repairs.
CHEAP_SIZE, CHEAP_TOLERANCE = 192, 0.012
FIRST_CYCLE = 64  # epochs between contractions of the positivity tables
REPAIRS = ((0.4, 32), (0.125, 8))  # each later rung's tolerance over the first one's, and its cycle
WATCHED_SIGMAS = 8.0  # the first rung leaves out positivity points that stay further than this from zero


@dataclass(frozen=True)
class Demands:
    """On the first rung."""

    design_error: float
    quadrature_error: float
    rough: bool = False  # see `Compiler`


# Larger networks now and then grow bumps one or two nodes wide, which few pilots show. So may any trial.
SMALL_NETWORK = 2000  # weights
SMOOTH, FLEXIBLE = Demands(0.05, 0.035), Demands(0.04, 0.01, rough=True)


def choose_recipes(setting: Setting, pilots: list[Trained]) -> tuple[Recipe, ...]:
    """None without enough pilots: replicas then take the exact path, which reports what is wrong."""
    if len(pilots) < 2 * HELD_OUT_EVERY:
        return ()
    problem = setting.problem
    chi2 = _late_chi2(problem, pilots)
    good = np.quantile(chi2, 0.25)
    typical, fitting = (
        list(compress(pilots, chi2 <= max(most * good, np.median(chi2)))) for most in (STUCK, LOST)
    )
    is_small = count_weights(setting.settings.model) <= SMALL_NETWORK
    demands = SMOOTH if is_small and not setting.settings.trials else FLEXIBLE
    first, tolerance = _first_design(problem, typical, demands)
    watched = _watched(problem, pilot_samples(typical))
    recipes = [
        Recipe(first, FIRST_CYCLE, _Quadratures(setting, typical).coarsest(demands.quadrature_error), watched)
    ]
    compiler = Compiler(
        problem, pilot_samples(fitting), tolerance * REPAIRS[0][0], tolerance * REPAIRS[-1][0], rough=True
    )
    for share, cycle in REPAIRS:
        design = compiler.with_operands(compiler.design(share * tolerance), share * tolerance)
        recipes.append(Recipe(design, cycle, FINEST_STEP))
    return tuple(recipes)


def _late_chi2(problem: Problem, pilots: list[Trained]) -> Floats:
    """Exact, since a pilot may have fitted the errors of its rough likelihood."""
    pdfs = np.array([pilot_samples([pilot]).late[0] for pilot in pilots])
    residuals = predict(problem.observables, pdfs)[:, : len(problem.central)] - problem.central
    return np.asarray(np.sum(whiten(problem, residuals.T) ** 2, axis=0))


def _first_design(problem: Problem, pilots: list[Trained], demands: Demands) -> tuple[Design, float]:
    """The coarsest design made from some pilots that suits the others, and its tolerance."""
    held_out = Probes(problem, pilot_samples(pilots[::HELD_OUT_EVERY]).late)
    # However few they are, one of them alone does not decide.
    quantile = max(0.5, min(QUANTILE, 1 - 1.1 / len(pilots[::HELD_OUT_EVERY])))
    others = [pilot for i, pilot in enumerate(pilots) if i % HELD_OUT_EVERY]
    compiler = Compiler(problem, pilot_samples(others), TOLERANCES[0], TOLERANCES[-1], demands.rough)
    for tolerance in TOLERANCES:
        design = compiler.design(tolerance)
        size = len(design.features.offset) + len(design.coordinates.offset) + len(design.kept)
        if size < CHEAP_SIZE and tolerance > CHEAP_TOLERANCE:
            continue
        if np.quantile(held_out.errors(design), quantile) <= demands.design_error:
            break
    return compiler.with_operands(design, tolerance), tolerance


def _watched(problem: Problem, samples: Samples) -> Ints:
    """The penalty points without those of positivity that no pilot came near to failing."""
    late, early = (predict(problem.observables, pdfs) for pdfs in (samples.late, samples.early[::4]))
    near = (late.mean(axis=0) < WATCHED_SIGMAS * late.std(axis=0)) | (np.quantile(early, 0.01, axis=0) < 0)
    watched = [np.zeros(0, int)]
    for penalty in problem.penalties:
        points = np.arange(penalty.start, penalty.stop)
        watched.append(points[near[points]] if penalty.kind == "positivity" else points)
    return np.concatenate(watched)


class _Quadratures:
    """Rules that halve more and more gaps of the FK grid, first those that change the pilots' norms most."""

    def __init__(self, setting: Setting, pilots: list[Trained]) -> None:
        self._setting, self._x = setting, setting.problem.observables.x
        self._pilots = [(setting.settings.of_replica(one.replica).model, one.weights) for one in pilots[:24]]
        self._inputs = {model: (model.input, model.input_knots) for model, _ in self._pilots}
        self._maps = {key: build_input_map(model, setting.problem) for model, key in self._inputs.items()}
        self._converged = self._whitened(FINEST_STEP)
        gaps = np.arange(len(self._x) - 1)
        plain, *halved = (self._norms(halving_steps(self._x, some)) for some in (gaps[:0], *gaps[:, None]))
        self._order = np.argsort(-np.sum((halved / plain - 1) ** 2, axis=(1, 2)), kind="stable")

    def coarsest(self, tolerance: float) -> Floats:
        # The network is evaluated on whole vectors of points, so filling the last one is free.
        for count in range(padded(len(self._x)) - len(self._x), len(self._order), BLOCK):
            steps = halving_steps(self._x, self._order[:count])
            if typical_length(self._whitened(steps) - self._converged) < tolerance:
                return steps
        return np.full(len(self._order), FINEST_STEP)

    def _evaluate(self, step: float | Floats) -> list[Evaluation]:
        rules = {key: interpolating_rule(self._x, input_map, step) for key, input_map in self._maps.items()}
        evaluators = {
            model: PdfEvaluator(model, self._maps[key], self._x, rules[key])
            for model, key in self._inputs.items()
        }
        return [evaluators[model](weights) for model, weights in self._pilots]

    def _norms(self, step: Floats) -> Floats:
        return np.array([evaluation.norms for evaluation in self._evaluate(step)])

    def _whitened(self, step: float | Floats) -> Floats:
        problem = self._setting.problem
        xf = np.array([evaluation.xf for evaluation in self._evaluate(step)])
        predictions = predict(problem.observables, pdf_vectors(problem.observables, xf))
        return whiten(problem, predictions[:, : len(problem.central)].T)
