"""The bundled demo as a user gets it: no hoppet, no eko and nothing downloaded."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

import nbfit
from nbfit.demo import RUNCARD
from nbfit.predictions import predict
from nbfit.problem.prepare import prepare_problem
from nbfit.runcard import load_runcard
from nbfit.theory.search import BUNDLED_SHARE

# The largest relative difference that each group's approximations explain, by the start of its name.
TOLERANCES = {
    "NMC_NC_NOTFIXED_EM": 0.01,
    "NMC_NC_NOTFIXED_P": 0.06,  # massless charm in F_L, as at HERA
    "SLAC": 0.03,
    "BCDMS": 0.03,
    "HERA_CC": 0.015,  # no Cabibbo mixing
    "HERA_NC": 0.06,  # massless charm and bottom
    "CHORUS": 0.15,  # massless charm
    "DYE866": 0.02,  # NLO against NNLO, as for the Z
    "CDF": 0.08,
}


@pytest.fixture(scope="module")
def problem():
    return prepare_problem(load_runcard(RUNCARD))


def test_card_uses_the_prefactor_free_model_and_has_no_idle_keys():
    card = load_runcard(RUNCARD)
    assert (card.parameters.input, card.parameters.prefactor) == ("ecdf", "none")
    assert card.notes == ()


def test_cuts_leave_enough_points_and_every_dataset(problem):
    assert len(problem.central) >= 1500
    assert problem.notes == ()
    assert {penalty.kind for penalty in problem.penalties} == {"positivity", "integrability"}


def test_tables_share_one_small_grid(problem):
    assert len(np.unique(problem.table_nodes)) <= 45


def test_bundled_files_are_small():
    assert sum(path.stat().st_size for path in BUNDLED_SHARE.rglob("*") if path.is_file()) < 16e6


def test_t0_set_describes_the_data():
    total = predict(RUNCARD, load_runcard(RUNCARD).datacuts.t0pdfset).chi2.total
    assert total.experimental / total.n_points < 1.5


def test_predictions_agree_with_nnpdf_theory(realdata):
    reference = json.loads((realdata / "reference" / "validphys_global.json").read_text())
    for name, ours in predict(RUNCARD, reference["pdf"]).datasets.items():
        theirs = reference["datasets"][name]
        by_point = dict(zip(theirs["kept"], theirs["prediction"], strict=True))
        expected = [by_point[point] for point in ours.kept]
        if name.endswith("ASY"):
            assert_allclose(ours.values, expected, rtol=0, atol=0.015, err_msg=name)
        else:
            (tolerance,) = (value for start, value in TOLERANCES.items() if name.startswith(start))
            assert_allclose(ours.values, expected, rtol=tolerance, err_msg=name)


@pytest.mark.parametrize(
    ("option", "widths"), [("paper", (59, 49, 48, 42, 8)), ("tuned", (44, 23, 29, 40, 8))]
)
def test_the_other_cards_fit_the_same_data(tmp_path, option, widths):
    card = load_runcard(nbfit.init(tmp_path / "card.yml", **{option: True}))
    assert (card.parameters.nodes_per_layer, card.parameters.prefactor, card.notes) == (widths, "none", ())
    assert card.dataset_inputs == load_runcard(RUNCARD).dataset_inputs
