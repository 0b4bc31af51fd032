"""A replica's loss and its whole training in plain float64 NumPy."""

from dataclasses import dataclass

import numpy as np

from nbfit.model.parameters import Weights, exponent_ranges
from nbfit.problem.definition import MINUS_ABS, RATIO, SMALL_X_PENALTY
from nbfit.problem.forms import unpack
from tests.kernels import reference
from tests.model.reference import Model


class Theory:
    """A problem's predictions, from dense tables."""

    def __init__(self, observables):
        self.observables, size = observables, observables.linear.shape[1]
        count = len(observables.quadratic.starts) - 1
        forms = [unpack(observables.quadratic, form, (size, size)) for form in range(count)]
        self.forms = np.reshape(forms, (count, size, size))

    def __call__(self, pdf, anchor=None):
        """All points' predictions, and a function from their gradient to that of the PDF vector."""
        observables, operation = self.observables, self.observables.operation
        quadratic, slopes = reference.quadratic_forms(self.forms, pdf, anchor)
        jacobian = np.vstack([observables.linear, slopes])
        a, b = np.concatenate([observables.linear @ pdf, quadratic])[observables.operands.T]
        divisor, subtracted = np.where(operation == RATIO, b, 1), np.sign(b) * (operation == MINUS_ABS)

        def backward(gradient):
            by_operand = (
                np.array([1 / divisor, -a / divisor**2 * (operation == RATIO) - subtracted]) * gradient
            )
            return np.bincount(observables.operands.T.ravel(), by_operand.ravel(), len(jacobian)) @ jacobian

        return a / divisor - subtracted * b, backward


def inverse_covariance(problem, mask):
    """The matrix M for which rᵀMr is the χ² of the points, or eigenmodes, in `mask`."""
    inverse = np.zeros((len(mask),) * 2)
    for block in problem.blocks:
        chosen = mask[block.modes]
        if problem.diagonal_basis:
            inverse[np.ix_(block.points, block.points)] = block.whitening[chosen].T @ block.whitening[chosen]
        else:
            points = block.points[chosen]
            inverse[np.ix_(points, points)] = np.linalg.inv(block.covariance[np.ix_(chosen, chosen)])
    return inverse


def anchor_of(steps, cycle):
    """Where the next step takes its tangents, after these assessments. None if it takes none."""
    start = len(steps) - len(steps) % cycle
    if cycle == 1 or not start:
        return steps[0].pdf if cycle > 1 else None
    recent = steps[start - cycle + cycle // 2 : start]
    weights = [(1 + abs(step.training_loss)) ** -2 for step in recent]
    return np.average([step.pdf for step in recent], axis=0, weights=weights)


@dataclass(frozen=True)
class Assessment:
    pdf: np.ndarray
    residuals: np.ndarray  # T - D
    training_loss: float
    gradient: Weights  # of the training loss
    validation_loss: float
    validation_chi2: float  # per point
    is_positive: bool


@dataclass(frozen=True)
class Result:
    weights: Weights
    epochs: int
    best_epoch: int
    residuals: np.ndarray
    periods: list[Assessment]  # after every hundredth step


class Trainer:
    """One replica, given by its `ReplicaData`. Hadronic tables are contracted every `cycle` steps."""

    def __init__(self, setting, rule, data, cycle=1):
        self.problem, self.settings, self.data, self.cycle = setting.problem, setting.settings, data, cycle
        observables = self.problem.observables
        self.model = Model(self.settings.model, setting.input_map, rule, len(observables.x))
        self.theory = Theory(observables)
        self.inverses = [inverse_covariance(self.problem, mask) for mask in (data.training, data.validation)]

    def assess(self, weights, steps=0, anchor=None):
        """The losses at `weights`, with the multipliers that hold after `steps` steps."""
        problem, training, data = self.problem, self.settings.training, self.data
        n_data, n_functions = len(problem.central), problem.observables.n_functions
        xf, model_backward = self.model(weights)
        pdf = np.zeros(problem.observables.linear.shape[1])
        pdf[: len(xf) * n_functions] = xf[:, :n_functions].ravel()
        predictions, theory_backward = self.theory(pdf, anchor)

        pulls = predictions[:n_data] - data.pseudodata
        training_chi2, validation_chi2 = (pulls @ inverse @ pulls for inverse in self.inverses)
        validates = data.validation.any()
        loss, slopes, judged = training_chi2, [2 * self.inverses[0] @ pulls], []
        for penalty, schedule in zip(problem.penalties, training.schedules, strict=True):
            formula, points = getattr(reference, penalty.kind), predictions[penalty.start : penalty.stop]
            shares = np.array([1, 0.3, 0.1] * 3 + [0.03] * 6) if penalty.name == SMALL_X_PENALTY else 1
            value, slope = formula(shares * schedule.initial * schedule.growth ** (steps // 100), points)
            loss += value
            slopes.append(slope)
            if penalty.kind == "positivity":
                judged.append(formula(schedule.initial, points)[0] if validates else value)

        xf_gradient = np.zeros_like(xf)
        pdf_gradient = theory_backward(np.concatenate(slopes))
        xf_gradient[:, :n_functions] = pdf_gradient[: len(xf) * n_functions].reshape(-1, n_functions)
        return Assessment(
            pdf,
            predictions[:n_data] - problem.central,
            loss,
            model_backward(xf_gradient),
            validation_chi2 + sum(judged) if validates else loss,
            validation_chi2 / data.validation.sum() if validates else training_chi2 / data.training.sum(),
            all(value < training.positivity_threshold for value in judged),
        )

    def train(self, weights):
        training = self.settings.training
        optimizer = reference.WeightsOptimizer(
            training.optimizer,
            training.learning_rate,
            training.clipnorm,
            *exponent_ranges(self.settings.model),
        )
        stopper = reference.Stopper(
            training.epochs, training.patience, training.stopping_delta, training.threshold_chi2
        )
        now = self.assess(weights)
        best, periods, path = None, [], [now]
        while not stopper.finished:
            weights, steps = optimizer.step(weights, now.gradient), stopper.steps + 1
            now = self.assess(weights, steps, anchor_of(path, self.cycle))
            path.append(now)
            if stopper.accepts(now.validation_chi2, now.validation_loss, now.is_positive):
                best = weights, now
            if steps % 100 == 0:
                periods.append(now)
        weights, now = best or (weights, now)
        return Result(weights, stopper.steps, stopper.best_step, now.residuals, periods)
