import numpy as np
import pytest

from nbfit.kernels.dropout import Dropout, drop_nodes
from nbfit.model.parameters import plan_layout
from tests.kernels import reference
from tests.kernels.test_epochs import LENIENT, bits, exact_rung, first_weights, train
from tests.kernels.trainer import Trainer, anchor_of
from tests.model.models import model_settings


def mask(rate, seed, epoch, nodes=50, points=64):
    layout = plan_layout(model_settings("x", hidden=(nodes, 3)))
    values, slopes = np.ones((2, layout.n_rows * points))
    drop_nodes(Dropout(rate, 0), layout.layers, values, slopes, points, seed, epoch)
    assert (values == slopes).all()
    before, factors, after = np.split(values.reshape(-1, points), [2, 2 + nodes])
    assert (before == 1).all() and (after == 1).all()
    return factors


@pytest.mark.parametrize("rate", [0.01, 0.3, 0.9])
def test_masks_are_independent_and_keep_the_mean(rate):
    masks = np.array([[mask(rate, seed, epoch) for epoch in range(12)] for seed in range(12)])
    assert np.unique(masks) == pytest.approx([0, 1 / (1 - rate)])
    noise = (masks - 1) / np.sqrt(rate / (1 - rate))
    assert abs(noise.mean()) < 4 / np.sqrt(noise.size)
    for axis in range(4):
        assert abs((noise * np.roll(noise, 1, axis)).mean()) < 4 / np.sqrt(noise.size)


@pytest.mark.parametrize("activation", ["tanh", "linear"])
@pytest.mark.parametrize("cycle", [1, 5])
def test_masked_networks_are_trained_and_whole_ones_judged(toy_setting, activation, cycle):
    parameters = {
        "nodes_per_layer": [6, 9, 7, 8],
        "activation_per_layer": ["tanh", activation, "tanh", "linear"],
        "optimizer": {"learning_rate": 1e-3},
        "dropout": 0.2,
        "epochs": 100,
        "threshold_chi2": 1e-3,
    }
    setting = toy_setting(double_precision=True, parameters=parameters)
    rung, data, weights = exact_rung(setting, cycle), setting.draw(1), first_weights(setting, 1)
    trainer, layout = Trainer(setting, rung.rule, data), plan_layout(setting.settings.model)
    training, points = setting.settings.training, len(rung.rule.points)
    optimizer = reference.WeightsOptimizer("Nadam", 1e-3, training.clipnorm, -np.inf, np.inf)
    path = []
    for epoch in range(100):
        anchor = anchor_of(path or [trainer.assess(weights)], cycle)
        path.append(trainer.assess(weights, epoch, anchor))
        factors = mask(0.2, data.network_seed, epoch, 9, -(-points // 16) * 16)[:, :points]
        trainer.model.masks = {1: np.column_stack([factors, np.ones(9)])}
        weights = optimizer.step(weights, trainer.assess(weights, epoch, anchor).gradient)
        trainer.model.masks = None
    trained, whole = train(setting, rung, [1])[1], trainer.assess(weights, 100, anchor_of(path, cycle))
    assert layout.flatten(trained.weights) == pytest.approx(layout.flatten(weights), abs=1e-7)
    assert trained.history[0] == pytest.approx(
        [whole.training_loss, whole.validation_loss, whole.validation_chi2], rel=1e-6
    )


def test_dropout_does_not_tie_a_replica_to_its_batch_or_to_pauses(toy_setting):
    setting = toy_setting(parameters=LENIENT | {"epochs": 200, "stopping_patience": 0.02, "dropout": 0.05})
    rung, replicas = exact_rung(setting, 4), range(1, 9)
    alone = {replica: bits(trained) for replica, trained in train(setting, rung, replicas).items()}
    assert len({epochs for epochs, _, _ in alone.values()}) > 2
    batched = train(setting, rung, reversed(replicas), 3, 9)
    assert {replica: bits(trained) for replica, trained in batched.items()} == alone
