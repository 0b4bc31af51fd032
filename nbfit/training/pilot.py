"""Pilot replicas, which show where a runcard's replicas go. They are a fixed function of the runcard."""

import math
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from nbfit.kernels.epochs import TRAINING_LOSS
from nbfit.likelihood.accuracy import Probes
from nbfit.likelihood.compiler import Compiler, Samples
from nbfit.likelihood.design import exact_design
from nbfit.model.evaluation import PdfEvaluator
from nbfit.model.parameters import Weights, plan_layout
from nbfit.training.batch import ReplicaBatch, Trained
from nbfit.training.first_weights import pilot_weights
from nbfit.training.rung import Rung, assemble_rung
from nbfit.training.setting import Setting

SCOUTS, SCOUT_EPOCHS, SCOUT_CYCLE = 16, 1000, 16  # short runs on the tables, to see where the pilots will go
LEG_EPOCHS, MOST_LEGS = 4000, 4
ROUGH_ERROR = 1.0  # whitened; pilots on a worse likelihood would end where no replica does
FEWEST_PILOTS, MOST_PILOTS = 24, 64
PILOT_BUDGET = 3.7e9  # in epochs times weights, with the likelihood counted as LIKELIHOOD_WEIGHTS
LIKELIHOOD_WEIGHTS = 2500
TOLERANCE, CYCLE, STEP = 0.08, 64, 1.2  # of the pilots' rung
SLOTS = 16
LATE = 30  # the last snapshots of a pilot stand for finished replicas

Starts = Mapping[int, Weights | None]  # replicas' numbers, and the weights of those that go on from earlier


def train_pilots(setting: Setting, threads: int) -> list[Trained]:
    """Whole replicas with their snapshots, trained on a rough likelihood. Few or none if they diverge."""
    rung = _rough_rung(setting, threads)
    if rung is None:
        return []
    trials = setting.settings.all_trials
    cost = np.mean(
        [one.training.epochs * (plan_layout(one.model).size + LIKELIHOOD_WEIGHTS) for one in trials]
    )
    count = int(np.clip(PILOT_BUDGET / cost, FEWEST_PILOTS, MOST_PILOTS))
    return _train(setting, rung, dict.fromkeys(range(1, count + 1)), threads)


def _rough_rung(setting: Setting, threads: int) -> Rung | None:
    """Scouts start on the tables, and go on in legs until a compression holds where it leads them."""
    problem, stride = setting.problem, len(setting.settings.all_trials)

    def leg(rung: Rung, starts: Starts, epochs: int) -> list[Trained]:
        first = setting.settings.of_replica(stride)
        training = replace(first.training, epochs=min(epochs, first.training.epochs), patience=epochs)
        brief = replace(setting, settings=replace(first, training=training, trials=()))
        return sorted(_train(brief, rung, starts, threads), key=pilot_chi2)

    rung = assemble_rung(setting, exact_design(problem), SCOUT_CYCLE, STEP)
    of_first_trial = range(stride, (SCOUTS + 1) * stride, stride)
    scouts = leg(rung, dict.fromkeys(of_first_trial), SCOUT_EPOCHS)[: SCOUTS // 2]
    for _ in range(MOST_LEGS):
        if len(scouts) < 2:
            return None
        compiler = Compiler(problem, pilot_samples(scouts), TOLERANCE, TOLERANCE)
        design = compiler.with_operands(compiler.design(TOLERANCE), TOLERANCE)
        rung = assemble_rung(setting, design, CYCLE, STEP)
        scouts = leg(rung, {scout.replica: scout.weights for scout in scouts}, LEG_EPOCHS)
        if not scouts or np.median(Probes(problem, pilot_samples(scouts).late).errors(design)) < ROUGH_ERROR:
            break
    return rung


def pilot_chi2(pilot: Trained) -> float:
    return pilot.split.chi2(pilot.residuals, pilot.residuals)[0].central


def pilot_samples(pilots: list[Trained]) -> Samples:
    """Thinned snapshots. Before the third, a replica is too far off to tell of later ones."""
    ends, beginnings, steps = [], [], []
    for pilot in pilots:
        count = len(pilot.snapshots)
        middle = max(count - LATE, count // 2)
        # Training has bursts of oscillation, and no best step is taken during one.
        losses = pilot.history[middle:, TRAINING_LOSS]
        ends.append(pilot.snapshots[middle:][np.argsort(losses, kind="stable")[: LATE // 2 : 2]])
        calmest = np.argsort(np.maximum(losses[1:], losses[:-1]), kind="stable")[: LATE // 4]
        # A pilot with one late snapshot stands for a move all the way there.
        steps.append(np.diff(pilot.snapshots[middle:], axis=0)[calmest] if len(calmest) else ends[-1])
        beginnings.append(pilot.snapshots[min(2, middle) : middle + 1 : 1 + middle // 30])
    return Samples(np.vstack(ends), np.vstack(beginnings), np.vstack(steps))


def _train(setting: Setting, rung: Rung, starts: Starts, threads: int) -> list[Trained]:
    """These replicas, in order, without those that diverged or left no snapshot."""
    n_trials = len(setting.settings.all_trials)
    alike = [some for trial in range(n_trials) if (some := [n for n in starts if n % n_trials == trial])]
    parts = math.ceil(threads / len(alike))
    shares = [some[first::parts] for some in alike for first in range(min(parts, len(some)))]

    def train_some(waiting: list[int]) -> list[Trained]:
        own, trained = setting.varied(setting.settings.of_replica(waiting[0])), []
        batch = ReplicaBatch(own, rung, min(SLOTS, len(waiting)), snapshots=True)
        evaluator = PdfEvaluator(own.settings.model, own.input_map, np.ones(1))
        while waiting or len(batch):
            while waiting and len(batch) < batch.slots:
                split = setting.split(number := waiting.pop())
                seed = split.data.network_seed
                batch.add(
                    number, split, starts[number] or pilot_weights(own.settings, evaluator, number, seed)
                )
            trained += batch.advance(SCOUT_EPOCHS)
        return trained

    with ThreadPoolExecutor(threads) as pool:
        trained = [one for some in pool.map(train_some, shares) for one in some]
    usable = (one for one in trained if len(one.snapshots) and not one.diverged)
    return sorted(usable, key=lambda one: one.replica)
