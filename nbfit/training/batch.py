"""A batch of replicas in training: slots to fill, advance and empty."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from nbfit.arrays import Floats, aligned_zeros, padded_rows
from nbfit.kernels.epochs import PERIOD, Batch, Task, TrainingState, advance
from nbfit.kernels.optimizers import N_MOMENTS, OPTIMIZERS, Optimizer
from nbfit.kernels.pdf import set_exponents
from nbfit.kernels.stopping import DIVERGED, FIRST_BEST_LOSS, PROGRESS, RUNNING, Stopping
from nbfit.likelihood import assembly as likelihood_assembly
from nbfit.likelihood.metric import Split
from nbfit.model.assembly import allocate_scratch, allocate_state, assemble_dropout, assemble_model
from nbfit.model.parameters import Weights, exponent_bounds, plan_layout
from nbfit.settings import ModelSettings, TrainingSettings
from nbfit.training.penalties import assemble_penalties
from nbfit.training.rung import Rung
from nbfit.training.setting import Setting


@dataclass(frozen=True)
class Trained:
    """A replica as it leaves its slot."""

    replica: int
    split: Split
    weights: Weights  # the best ones, or the last if no step was accepted
    epochs: int
    best_epoch: int  # -1 if no step was accepted
    diverged: bool
    history: Floats  # (epochs // PERIOD, 3), see `kernels.epochs`
    snapshots: Floats  # (n, size) the PDF every PERIOD epochs, if asked for
    residuals: Floats  # (n_data,) T - D at these weights, as training saw it


def assemble_optimizer(model: ModelSettings, training: TrainingSettings, dtype: DTypeLike) -> Optimizer:
    return Optimizer(
        OPTIMIZERS.index(training.optimizer),
        float(training.learning_rate),
        float(training.clipnorm),
        plan_layout(model).tensors,
        padded_rows(exponent_bounds(model), dtype),
    )


def assemble_stopping(training: TrainingSettings) -> Stopping:
    return Stopping(
        training.epochs, training.patience, float(training.stopping_delta), float(training.threshold_chi2)
    )


def first_progress(split: Split) -> tuple[float, ...]:
    """A record of PROGRESS."""
    return RUNNING, 0, -1, FIRST_BEST_LOSS, split.data.training.sum(), split.data.validation.sum(), np.nan


class ReplicaBatch:
    def __init__(self, setting: Setting, rung: Rung, slots: int, snapshots: bool = False) -> None:
        problem, settings, likelihood = setting.problem, setting.settings, rung.likelihood
        rule = rung.suited_to(setting).rule
        self.slots = slots
        self._grams, self._layout = likelihood.grams, plan_layout(settings.model)
        self._occupants: list[tuple[int, Split]] = []
        kernel, training, observables = likelihood.kernel, settings.training, problem.observables
        dtype, size, periods = kernel.offset.dtype, observables.linear.shape[1], training.epochs // PERIOD
        model = assemble_model(settings.model, rule, len(observables.x), observables.n_functions, dtype)
        self.task = Task(
            model,
            kernel,
            assemble_penalties(problem, training, dtype, rung.watched),
            assemble_optimizer(settings.model, training, dtype),
            assemble_stopping(training),
            assemble_dropout(settings.model),
        )
        self.state = Batch(
            allocate_state(settings.model, model, setting.input_map(rule.points), slots),
            TrainingState(
                progress=np.zeros(slots, PROGRESS),
                grams=aligned_zeros((slots, 2, len(likelihood.grams.whole)), dtype),
                multipliers=aligned_zeros((slots, len(self.task.penalties.initial)), dtype),
                moments=aligned_zeros((slots, N_MOMENTS, self._layout.size), dtype),
                products=np.zeros((slots, 3)),
                best_parameters=aligned_zeros((slots, self._layout.size), dtype),
                best_features=aligned_zeros((slots, likelihood.grams.n_features), dtype),
                history=np.zeros((slots, periods, 3)),
                snapshots=aligned_zeros((slots, periods * snapshots, size), dtype),
                seeds=np.zeros(slots, np.int64),
                recent=aligned_zeros((slots, size), dtype),
                recent_weights=np.zeros(slots),
            ),
            likelihood_assembly.allocate_state(kernel, size, slots),
            allocate_scratch(settings.model, model),
            aligned_zeros((self._layout.size,), dtype),
            aligned_zeros((len(kernel.offset),), dtype),
        )

    def __len__(self) -> int:
        return len(self._occupants)

    def add(self, replica: int, split: Split, weights: Weights) -> None:
        slot, training, data = len(self), self.state.training, split.data
        self._occupants.append((replica, split))
        training.progress[slot] = first_progress(split)
        training.grams[slot] = self._grams.values(split)
        training.multipliers[slot] = self.task.penalties.initial
        training.moments[slot], training.products[slot], training.seeds[slot] = 0, 1, data.network_seed
        self.state.pdf.parameters[slot] = self._layout.flatten(weights)
        set_exponents(self.task.model, self.state.pdf, self.state.scratch, slot)

    def advance(self, epochs: int) -> list[Trained]:
        """Train for about `epochs` at most, and take out the replicas that have finished."""
        advance(self.task, self.state, len(self), max(1, epochs // self.task.likelihood.cycle))
        finished = np.flatnonzero(self.state.training.progress["status"][: len(self)] != RUNNING)
        return [self._remove(slot) for slot in finished[::-1].tolist()]

    def epochs_run(self) -> int:
        """By the replicas now in the batch."""
        return int(self.state.training.progress["epoch"][: len(self)].sum())

    def _remove(self, slot: int) -> Trained:
        pdf, training = self.state.pdf, self.state.training
        status, epochs, best_epoch, *_ = training.progress[slot].item()
        periods = (epochs - (status == DIVERGED)) // PERIOD if epochs else 0
        trained = Trained(
            *self._occupants[slot],
            weights=self._layout.view(training.best_parameters[slot].astype(float)),
            epochs=epochs,
            best_epoch=best_epoch,
            diverged=status == DIVERGED,
            history=training.history[slot, :periods].copy(),
            snapshots=training.snapshots[slot, :periods].astype(float),
            residuals=self._grams.residuals(training.best_features[slot].astype(float)),
        )
        # The kernels train the leading slots, so the last replica moves into the gap.
        last = len(self) - 1
        for array in (*pdf, *training):
            array[slot] = array[last]
        self._occupants[slot] = self._occupants[last]
        self._occupants.pop()
        return trained
