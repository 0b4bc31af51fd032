"""Whole epochs on the device, against the CPU's."""

from dataclasses import replace

import numpy as np
import pytest

from nbfit.errors import InputError
from nbfit.kernels.cuda.streams import upload
from nbfit.model.parameters import Weights, draw_weights, plan_layout
from nbfit.mpi import World
from nbfit.settings import Output
from nbfit.training.batch import ReplicaBatch
from nbfit.training.cuda.batch import CudaBatch
from nbfit.training.cuda.check import check_rung, relative_errors
from nbfit.training.cuda.pace import cuda_pace
from nbfit.training.cuda.rung import assemble_cuda_rung
from nbfit.training.ladder import Compiled, Ladder
from nbfit.training.rung import assemble_rung
from nbfit.training.trainer import Work, train
from tests.cuda.problems import compiled_recipe, exact_recipe, tiny_setting

NAMES = [output.name for output in tiny_setting().settings.model.outputs]
TRAINABLE = tuple(Output(name, (0.4, 0.8), (2.0, 4.0), trainable=i != 2) for i, name in enumerate(NAMES))
BARE = tuple(Output(name, (1.0, 1.0), (0.0, 0.0), trainable=False) for name in NAMES)
MODELS = {
    "trainable": {"outputs": TRAINABLE, "sum_rules": "MSR"},
    "no prefactor": {"input": "ecdf", "input_knots": 4, "prefactor": "none", "outputs": BARE},
    "per flavour": {"per_flavour": True, "widths": (2, 8), "activations": ("sigmoid", "tanh")},
    "dropout": {"dropout": 0.3},
}


def weights_of(setting, replica):
    return draw_weights(setting.settings.model, np.random.default_rng(replica))


def on_gpu(stream, setting, recipe, slots=1):
    return CudaBatch(stream, setting, assemble_cuda_rung(stream, setting, recipe), slots)


def finish(batch, setting, replicas, stride, weights=None):
    """Each replica's `Trained`, refilling slots as they come free."""
    waiting, done = list(replicas), {}
    while waiting or len(batch):
        if waiting and len(batch) < batch.slots:
            replica = waiting.pop(0)
            batch.add(
                replica, setting.split(replica), (weights or {}).get(replica) or weights_of(setting, replica)
            )
        done |= {trained.replica: trained for trained in batch.advance(stride)}
    return done


def numbers(setting, trained):
    weights = plan_layout(setting.settings.model).flatten(trained.weights)
    summary = trained.epochs, trained.best_epoch, trained.diverged
    return np.r_[summary, weights, trained.residuals, trained.history.ravel()]


def compare(stream, setting, recipe, first_epoch=0, split=None):
    """Train one replica on both devices. Starting at a later epoch reaches the end of a period sooner."""
    cpu = ReplicaBatch(setting, assemble_rung(setting, recipe.design, 1, recipe.step, recipe.watched), 1)
    gpu = on_gpu(stream, setting, recipe)
    for batch in cpu, gpu:
        batch.add(1, split or setting.split(1), weights_of(setting, 1))
    cpu.state.training.progress["epoch"] = first_epoch
    stream.write(gpu._state.progress, cpu.state.training.progress)
    (expected,) = cpu.advance(1000)
    (trained,) = gpu.advance(expected.epochs - first_epoch + 1)
    assert numbers(setting, trained) == pytest.approx(numbers(setting, expected), rel=1e-8, abs=1e-10)
    return trained


@pytest.mark.filterwarnings("ignore:overflow")  # the generator of dropout masks wraps around
@pytest.mark.parametrize("model", MODELS)
def test_each_model_takes_the_cpus_steps(stream, model):
    # Plain descent shows the gradient's size, which Adam's first steps would hide.
    setting = tiny_setting(MODELS[model], optimizer="SGD", clipnorm=1e6, learning_rate=1e-7, epochs=1)
    trained = compare(stream, setting, exact_recipe(setting))
    assert np.abs(trained.weights.layers[0] - weights_of(setting, 1).layers[0]).max() > 1e-8


@pytest.mark.parametrize("validates", [True, False])
def test_a_compiled_likelihood_across_a_period(stream, validates):
    setting = tiny_setting(epochs=101)
    split = setting.split(1)
    if not validates:
        everything = np.ones_like(split.data.training)
        data = replace(split.data, training=everything, validation=~everything)
        split = type(split)(setting.metric, setting.problem.central, data)
    trained = compare(stream, setting, compiled_recipe(setting), 99, split)
    assert len(trained.history) == 1 and trained.best_epoch >= 0


def test_patience_keeps_the_best_step(stream):
    setting = tiny_setting(epochs=50, patience=0, stopping_delta=1e8)
    trained = compare(stream, setting, exact_recipe(setting))
    assert (trained.best_epoch, trained.epochs) == (0, 2)


def test_no_step_is_accepted_that_fails_positivity(stream):
    setting = tiny_setting(epochs=1, positivity_threshold=1e-6)
    assert compare(stream, setting, exact_recipe(setting)).best_epoch == -1


def test_a_workspace_too_large_for_shared_memory(stream):
    setting, stream.shared_limit = tiny_setting(epochs=1), 4096
    compare(stream, setting, exact_recipe(setting))


def test_a_replica_does_not_depend_on_its_batch(stream):
    """Replica 2 has a neighbour that diverges, and replica 3 takes over that one's slot."""
    setting = tiny_setting(double_precision=False, epochs=1)
    recipe, sound = exact_recipe(setting), weights_of(setting, 1)
    broken = {1: Weights(tuple(np.nan * layer for layer in sound.layers), sound.exponents)}
    batch = on_gpu(stream, setting, recipe, slots=2)
    batch.add(2, setting.split(2), weights_of(setting, 2))
    together = finish(batch, setting, [1, 3], 1, broken)
    assert together[1].diverged and together[1].epochs == 0
    for replica, trained in finish(on_gpu(stream, setting, recipe), setting, [3, 2], 2).items():
        assert not trained.diverged
        assert numbers(setting, trained).tobytes() == numbers(setting, together[replica]).tobytes()


def test_single_precision_is_close_to_double(stream):
    setting = tiny_setting(double_precision=False)
    recipe = compiled_recipe(setting)
    rung = assemble_cuda_rung(stream, setting, recipe)
    errors = relative_errors(stream, setting, rung, weights_of(setting, 1), (1,))
    assert 0 < errors.max() < 1e-5


@pytest.mark.parametrize(("table", "factor"), [("forward", 1.01), ("backward", 1.01), ("backward", np.nan)])
def test_a_device_that_errs_is_refused(stream, table, factor):
    setting = tiny_setting()
    recipe = exact_recipe(setting)
    rung = assemble_cuda_rung(stream, setting, recipe)
    strips = getattr(rung, table)
    wrong = strips._replace(values=upload(stream, factor * stream.read(strips.values)))
    with pytest.raises(InputError, match=r"differs from the CPU's.*--device cpu"):
        check_rung(stream, setting, replace(rung, **{table: wrong}), 1)


def test_a_whole_fit_climbs_the_ladder_as_on_the_cpu(stream, monkeypatch):
    """The random likelihood fails its certificate, so both replicas start again on the exact one.

    They have different models, which share the tables on the device.
    """
    monkeypatch.setattr("nbfit.training.cuda.pace.COMPILED_EPOCHS", 3)
    monkeypatch.setattr("nbfit.training.cuda.pace.EXACT_EPOCHS", 3)
    monkeypatch.setattr("nbfit.training.ladder.TANGENTS_CYCLES", (1,))  # as on the GPU
    setting = tiny_setting()
    ladder = Ladder(setting, Compiled((compiled_recipe(setting),)))
    own = {
        1: setting.settings,
        2: tiny_setting({"input": "ecdf", "input_knots": 4}, optimizer="Adam").settings,
    }
    work = Work(lambda number: (number, setting.draw(number)), lambda _, assessed: assessed.replica, own.get)

    def fit(device):
        results = []
        train(World(), ladder, [1, 2], work, 2, lambda _, new: results.extend(new), device)
        return sorted(results, key=lambda replica: replica.number[0])

    for ours, expected in zip(fit("cuda"), fit("cpu"), strict=True):
        assert ours.restarts == 1
        for name, values in ours.columns().items():
            np.testing.assert_allclose(values, expected.columns()[name], rtol=1e-7, atol=1e-9, err_msg=name)


@pytest.mark.parametrize(
    ("jobs", "threads", "ranks", "expected"),
    [
        (1000, 16, 1, (16, 63, 63)),
        (5000, 1, 1, (1, 1024, 256)),
        (100, 16, 1, (2, 50, 50)),
        (3, 8, 4, (1, 1, 1)),
    ],
)
def test_workers_are_few_enough_to_fill_their_tiles(jobs, threads, ranks, expected):
    setting = tiny_setting()
    pace = cuda_pace(World(size=ranks), Ladder(setting, Compiled((compiled_recipe(setting),))), jobs, threads)
    assert (pace.workers, pace.slots[0], pace.slots[-1]) == expected
