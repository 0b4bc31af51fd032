"""Data options, through whole fits."""

import numpy as np
import pandas as pd
import pytest

import nbfit
from nbfit.likelihood.exact_values import pdf_vectors, predict
from nbfit.problem.prepare import prepare_problem
from nbfit.runcard import load_runcard
from tests.problem.reference import fitting_chi2
from tests.toy.variations import SEVEN_POINT, add_variations

TOP = "ATLAS_TTBAR_7TEV_TOT_X-SEC"


def exact_chi2(card, replicas):
    problem = prepare_problem(load_runcard(card))
    predictions = predict(problem.observables, pdf_vectors(problem.observables, replicas.on_tables))
    n = len(problem.central)
    return [fitting_chi2(problem, row[:n]) / n for row in predictions]


def test_a_fit_warns_as_check_does_and_leaves_out_a_dataset_that_is_all_cut(toy, tmp_path, capsys):
    rules = [*toy.settings["added_filter_rules"], {"dataset": TOP, "rule": "idat > 0"}]
    card = toy.card(tmp_path, added_filter_rules=rules, debug=True)
    fit = nbfit.fit(card, 2, output=tmp_path / "fit", threads=1)
    said = [line for line in capsys.readouterr().err.splitlines() if line.startswith("warning: ")]
    assert said == [f"warning: {line}" for line in nbfit.check(card).warnings]
    assert f"{TOP} is left out" in said[1]
    assert TOP not in fit.chi2.datasets and fit.members.chi2.max() < 2
    without = toy.card(tmp_path, "without", dataset_inputs=toy.settings["dataset_inputs"][:-1])
    np.testing.assert_allclose(fit.replicas.chi2, exact_chi2(without, fit.replicas), rtol=1e-9)


@pytest.mark.parametrize("diagonal", [False, True])
def test_one_point_datasets_alone(toy, tmp_path, diagonal):
    entries = [toy.settings["dataset_inputs"][i] for i in (6, 7, 8, 9)]
    rules = [{"dataset": entry["dataset"], "rule": "idat == 0"} for entry in entries]
    card = toy.card(tmp_path, dataset_inputs=entries, added_filter_rules=rules, diagonal_basis=diagonal)
    replicas = nbfit.train_replicas(card, range(1, 9), output=tmp_path / "fit", threads=1, progress=False)
    assert not replicas.diverged.any() and np.isfinite(replicas.validation_chi2).all()
    np.testing.assert_allclose(replicas.chi2, exact_chi2(card, replicas), rtol=1e-9)


def test_nnpdf41_data_options_and_shuffled_datasets(toy, tmp_path):
    add_variations(toy)
    options = {
        "diagonal_basis": True,
        "theorycovmatconfig": SEVEN_POINT,
        "resample_negative_pseudodata": True,
    }
    card = toy.card(tmp_path, **options)
    fit = nbfit.fit(card, 2, output=tmp_path / "fit", threads=1, progress=False)
    assert fit.replicas.likelihood_error.max() <= 0.1 and np.median(fit.replicas.chi2) < 2

    entries = np.random.default_rng(0).permutation(toy.settings["dataset_inputs"]).tolist()
    shuffled = toy.card(tmp_path, "shuffled", dataset_inputs=entries, **options)
    np.testing.assert_allclose(fit.replicas.chi2, exact_chi2(shuffled, fit.replicas), rtol=1e-9)

    rotation, theory = sorted((fit.folder / "tables").iterdir())
    assert theory.name == "datacuts_theory_theorycovmatconfig_theory_covmat_custom.csv"
    rotation = pd.read_csv(rotation, sep="\t", index_col=0).to_numpy()[:, 1:]
    table = fit.folder / "nnfit" / "replica_1" / "datacuts_theory_fitting_pseudodata_table.csv"
    pseudodata = np.linalg.solve(rotation, pd.read_csv(table, sep="\t", index_col=0)["replica 1"])
    central = prepare_problem(load_runcard(card)).central
    assert pseudodata.min() > 0 and np.median(abs(pseudodata / central - 1)) < 0.1
