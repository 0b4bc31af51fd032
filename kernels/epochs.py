"""The training loop: whole epochs for a batch of replicas, with no Python and no allocation."""

import math
from typing import NamedTuple

from nbfit.arrays import Floats, Ints, Records
from nbfit.kernels.dropout import Dropout, drop_nodes
from nbfit.kernels.grams import TRAINING, VALIDATION, chi2, chi2_and_gradient
from nbfit.kernels.jit import inlined, kernel
from nbfit.kernels.likelihood import (
    Likelihood,
    LikelihoodState,
    compute_pdf_gradient,
    compute_values,
)
from nbfit.kernels.optimizers import Optimizer, optimizer_step
from nbfit.kernels.pdf import PdfModel, PdfScratch, PdfState, pdf_backward, pdf_forward, set_exponents
from nbfit.kernels.penalties import (
    Penalties,
    excess_penalty,
    grow_multipliers,
    judge_positivity,
    training_penalty,
)
from nbfit.kernels.products import add_scaled, clear, copy
from nbfit.kernels.stopping import DIVERGED, RUNNING, STOPPED, Stopping, accept_step, is_finished

PERIOD = 100  # epochs between rows of the history, and between steps of the multipliers
TRAINING_LOSS, VALIDATION_LOSS, VALIDATION_CHI2 = range(3)  # columns of the history


class Task(NamedTuple):
    """What all replicas share."""

    model: PdfModel
    likelihood: Likelihood
    penalties: Penalties
    optimizer: Optimizer
    stopping: Stopping
    dropout: Dropout


class TrainingState(NamedTuple):
    """One row for each replica in a batch."""

    progress: Records  # (slots,) of `stopping.PROGRESS`
    grams: Floats  # (slots, 2, n) see `kernels.grams`
    multipliers: Floats  # (slots, n_penalty_points)
    moments: Floats  # (slots, N_MOMENTS, n_parameters)
    products: Floats  # (slots, 3), see `optimizer_step`
    best_parameters: Floats  # (slots, n_parameters)
    best_features: Floats  # (slots, n_features) as training saw them, for the certificate
    history: Floats  # (slots, epochs // PERIOD, 3)
    snapshots: Floats  # (slots, n, size) the PDF at the first n rows of the history
    seeds: Ints  # (slots,) of the dropout masks
    recent: Floats  # (slots, size) see `_remember`
    recent_weights: Floats  # (slots,) float64


class Batch(NamedTuple):
    pdf: PdfState
    training: TrainingState
    likelihood: LikelihoodState
    scratch: PdfScratch
    gradient: Floats  # (n_parameters,)
    work: Floats  # (n_values,)


@kernel
def advance(task: Task, batch: Batch, count: int, cycles: int) -> None:
    """Train the first `count` slots for `cycles` cycles, or to the end of the cycle in which one finishes.

    The result for a replica does not depend on its slot, its neighbours or how its cycles are cut into calls.
    """
    model, pdf, training, scratch = task.model, batch.pdf, batch.training, batch.scratch
    for slot in range(count):
        pdf_forward(model, pdf, scratch, slot)
    all_running = True
    for epoch in range(cycles * task.likelihood.cycle):
        if epoch % task.likelihood.cycle == 0 and not all_running:
            return
        phase = epoch % task.likelihood.cycle
        if task.likelihood.cycle > 1 and phase == 0:
            _renew_tangents(task, batch, count)
        # With dropout, the whole network is judged, and a second pass gives the gradient of the masked one.
        for masked in range(1 + (task.dropout.rate > 0)):
            if masked:
                _drop_out(task, batch, count)
            compute_values(task.likelihood, pdf.pdf, batch.likelihood, count, task.likelihood.cycle == 1)
            for slot in range(count):
                if training.progress[slot]["status"] == RUNNING:
                    _assess(task, batch, slot, not masked)
                    if not masked and task.likelihood.cycle > 1 and phase >= task.likelihood.cycle // 2:
                        _remember(batch, slot)
        compute_pdf_gradient(task.likelihood, batch.likelihood, count)
        # Stepping a replica and evaluating it again back to back loads its network into cache only once.
        for slot in range(count):
            progress = training.progress[slot]
            if progress["status"] != RUNNING:
                all_running = False
                continue
            pdf_backward(model, pdf, scratch, slot, batch.likelihood.pdf_gradient[slot], batch.gradient)
            parameters, moments = pdf.parameters[slot], training.moments[slot]
            optimizer_step(task.optimizer, batch.gradient, parameters, moments, training.products[slot])
            progress["epoch"] += 1
            if model.any_trainable:
                set_exponents(model, pdf, scratch, slot)
            pdf_forward(model, pdf, scratch, slot)


@inlined
def _renew_tangents(task: Task, batch: Batch, count: int) -> None:
    """Contract the forms at the mean PDF of the last half cycle."""
    training = batch.training
    for slot in range(count):
        if training.progress[slot]["epoch"] == 0:
            copy(batch.pdf.pdf[slot], training.recent[slot])
        training.recent_weights[slot] = 0
    compute_values(task.likelihood, training.recent, batch.likelihood, count, True)


@inlined
def _remember(batch: Batch, slot: int) -> None:
    """Add this epoch's PDF to the mean, with less weight the larger its loss.

    Training oscillates in bursts, and tangents from the peak of one would mislead the quiet steps after it.
    """
    training, pdf = batch.training, batch.pdf.pdf[slot]
    weight, recent = (1 + abs(training.progress[slot]["training_loss"])) ** -2, training.recent[slot]
    training.recent_weights[slot] += weight
    share = weight / training.recent_weights[slot]
    add_scaled(-share, recent, recent, 0, len(recent))
    add_scaled(share, pdf, recent, 0, len(recent))


@inlined
def _drop_out(task: Task, batch: Batch, count: int) -> None:
    """Replace each running replica's PDF by that of its network with this epoch's mask."""
    model, pdf, points = task.model, batch.pdf, task.model.logs.shape[1]
    later_layers = PdfModel(model.layers[task.dropout.layer + 1 :], *model[1:])
    for slot in range(count):
        progress, seed = batch.training.progress[slot], batch.training.seeds[slot]
        if progress["status"] == RUNNING:
            nodes, slopes = pdf.nodes[slot], pdf.slopes[slot]
            drop_nodes(task.dropout, model.layers, nodes, slopes, points, seed, progress["epoch"])
            pdf_forward(later_layers, pdf, batch.scratch, slot)


@inlined
def _keep(task: Task, batch: Batch, slot: int) -> None:
    """Make the last step the replica's result."""
    features = batch.likelihood.values[slot, task.likelihood.features_start : task.likelihood.penalties_start]
    copy(batch.pdf.parameters[slot], batch.training.best_parameters[slot])
    copy(features, batch.training.best_features[slot])


@inlined
def _assess(task: Task, batch: Batch, slot: int, judge: bool) -> None:
    """Fill the gradient of a replica's training loss with respect to its values, and judge its last step."""
    likelihood, penalties, training = task.likelihood, task.penalties, batch.training
    progress, multipliers = training.progress[slot], training.multipliers[slot]
    values, gradient = batch.likelihood.values, batch.likelihood.value_gradient[slot]
    start, middle, stop = likelihood.features_start, likelihood.penalties_start, likelihood.operands_start
    features, predictions, grams = values[slot, start:middle], values[slot, middle:stop], training.grams[slot]

    epoch = progress["epoch"]
    ends_period = judge and epoch > 0 and epoch % PERIOD == 0
    if ends_period:
        grow_multipliers(penalties, multipliers)
    clear(gradient, 0, len(gradient))
    training_chi2 = chi2_and_gradient(
        likelihood.grams, grams[TRAINING], features, gradient[start:middle], batch.work
    )
    loss = training_loss = training_chi2 + training_penalty(
        penalties, multipliers, predictions, gradient[middle:stop]
    )
    if judge:
        progress["training_loss"] = training_loss
    if not math.isfinite(training_loss):
        progress["status"] = DIVERGED
        _keep(task, batch, slot)
        return
    if epoch == 0 or not judge:
        return

    validates = progress["n_validation"] > 0
    passes, penalty = judge_positivity(
        penalties, penalties.initial if validates else multipliers, predictions, batch.work
    )
    # Most steps fail positivity, and then the validation χ² decides nothing.
    if passes or ends_period:
        if validates:
            validation_chi2 = chi2(likelihood.grams, grams[VALIDATION], features)
            loss, per_point = validation_chi2 + penalty, validation_chi2 / progress["n_validation"]
        else:
            per_point = training_chi2 / progress["n_training"]
        loss += excess_penalty(penalties, predictions)
        if passes and accept_step(task.stopping, progress, per_point, loss):
            _keep(task, batch, slot)
        if ends_period:
            row = epoch // PERIOD - 1
            history = training.history[slot, row]
            history[TRAINING_LOSS], history[VALIDATION_LOSS], history[VALIDATION_CHI2] = (
                training_loss,
                loss,
                per_point,
            )
            if row < training.snapshots.shape[1]:
                copy(batch.pdf.pdf[slot], training.snapshots[slot, row])
    if is_finished(task.stopping, progress):
        progress["status"] = STOPPED
        if progress["best_epoch"] < 0:
            _keep(task, batch, slot)
