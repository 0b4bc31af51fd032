from dataclasses import replace

import numpy as np
import pytest

from nbfit.model.bases import GLUON, SINGLET, T3, T8, V3, V8, V
from nbfit.model.evaluation import PdfEvaluator
from nbfit.model.spreading import POINTS, SIZE
from tests.model.models import GRID, INPUTS, PREFACTORS, input_map, model_settings

DEEP = {"hidden": (20, 18, 16, 14), "activations": ("modified_tanh",) * 4 + ("linear",)}


def evaluator(settings):
    return PdfEvaluator(settings, input_map(settings), GRID)


def test_every_hidden_sum_crosses_zero_and_layers_have_one_size():
    weights = evaluator(model_settings("ecdf", "none", initializer="spread", **DEEP)).first_weights(1)
    nodes = np.linspace(-1, 1, POINTS)[:, None]
    for layer in weights.layers[:-1]:
        sums = nodes @ layer[:-1] + layer[-1]
        assert np.sqrt(np.mean(sums**2)) == pytest.approx(SIZE)
        assert abs(sums).min(axis=0) == pytest.approx(0, abs=1e-12)
        assert len(set(abs(sums).argmin(axis=0))) > 5
        nodes = abs(sums) * np.tanh(sums)


def test_a_deep_network_starts_alive():
    def singlet(initializer):
        evaluate = evaluator(model_settings("ecdf", "none", initializer=initializer, **DEEP))
        return [abs(evaluate(evaluate.first_weights(seed)).xf[:, SINGLET]).max() for seed in range(10)]

    assert max(singlet("glorot_normal")) < 1e-4 < 1e-2 < min(singlet("spread"))


@pytest.mark.parametrize("per_flavour", [False, True])
@pytest.mark.parametrize("basis", ["EVOL", "FLAVOUR", "CCBAR_ASYMM_FLAVOUR"])
@pytest.mark.parametrize("input", INPUTS)
def test_without_a_prefactor_integrable_functions_start_at_zero(input, basis, per_flavour):
    settings = replace(model_settings(input, "none", basis, initializer="spread"), per_flavour=per_flavour)
    evaluate = evaluator(settings)
    xf = evaluate(evaluate.first_weights(2)).xf
    shares = abs(xf[0]) / abs(xf).max(axis=0)
    assert shares[[V, V3, V8, T3, T8]].max() < 1e-9
    assert shares[[SINGLET, GLUON]].min() > 1e-3


@pytest.mark.parametrize("hidden", [(), (1,), (7, 5)])
@pytest.mark.parametrize("prefactor", PREFACTORS)
def test_any_network_gets_a_pdf_that_depends_on_the_seed_alone(prefactor, hidden):
    evaluate = evaluator(model_settings("ecdf", prefactor, hidden=hidden, initializer="spread"))
    first, again, other = (evaluate(evaluate.first_weights(seed)) for seed in (1, 1, 2))
    assert np.isfinite(first.xf).all() and abs(first.norms).max() < 1e6
    assert np.array_equal(first.xf, again.xf)
    assert not np.array_equal(first.xf, other.xf)
