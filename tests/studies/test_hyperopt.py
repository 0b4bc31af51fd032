import gc
import json
import shutil

import pytest
import yaml

import nbfit
from nbfit.data.package import package_folder
from nbfit.errors import InputError
from nbfit.launch import Launch
from nbfit.problem.prepare import prepare_problem
from nbfit.runcard import load_runcard
from nbfit.runcard.scan_keys import read_scan
from nbfit.studies.hyperopt import running
from nbfit.studies.hyperopt.folds import list_folds
from nbfit.studies.hyperopt.space import propose, with_changes
from nbfit.studies.study import Study
from nbfit.training.ladder import Compiled, Ladder
from nbfit.training.rung import Rung
from tests.report.pages import ParsedPage
from tests.studies.cards import CDF, CMS, SLAC_D, run_on_two_ranks, small_card
from tests.training.recipes import crippled

SPACE = {
    "stopping": {"min_epochs": 300, "max_epochs": 500, "min_patience": 0.1, "max_patience": 0.4},
    "positivity": {"min_initial": 10, "max_initial": 200},
    "optimizer": [
        {"optimizer_name": "Nadam", "learning_rate": {"min": 0.005, "max": 0.03, "sampling": "log"}},
        {"optimizer_name": "Adam", "learning_rate": 0.01, "clipnorm": {"min": 1e-5, "max": 1e-4}},
    ],
    "architecture": {"n_layers": [1, 2], "min_units": 6, "max_units": 12, "activations": ["tanh", "elu"]},
}
KFOLD = {"partitions": [{"datasets": [SLAC_D]}, {"datasets": [CDF]}], "loss_type": "logp", "threshold": 1e4}


def scan_card(toy, folder, **overrides):
    return small_card(toy, folder, **({"hyperscan_config": SPACE, "kfold": KFOLD} | overrides))


def test_a_killed_and_extended_scan_equals_one_on_two_ranks(toy, tmp_path, monkeypatch):
    space = SPACE | {
        "architecture": SPACE["architecture"]
        | {"min_feature_scaling_points": 8, "max_feature_scaling_points": 16}
    }
    scaled = {"input": "ecdf", "threshold_chi2": 100}
    card = scan_card(toy, tmp_path, hyperscan_config=space, parameters=scaled)
    folder, stored, keep = tmp_path / "out", [], Study.keep
    options = {"replicas": 2, "generation": 3, "output": folder, "progress": False}

    def killed(study, job, assessed):
        if len(stored) == 8:
            raise OSError("the disk is full")
        stored.append(job)
        keep(study, job, assessed)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="disk is full"):
        patch.setattr(Study, "keep", killed)
        nbfit.hyperopt(card, 4, **options)
    nbfit.hyperopt(card, 4, **options)
    result = nbfit.hyperopt(card, 6, **options)
    assert len({str(one.parameters["nodes_per_layer"]) for one in result.trials}) > 2
    assert len(list(folder.glob("state/*/likelihood-*"))) == len(result.folds) == 2
    assert len({one.loss for one in result.ranking}) > 3 and not list((folder / "fits").iterdir())
    assert nbfit.hyperopt(card, 2, **options) == result

    run_on_two_ranks("hyperopt", card, "--trials", 6, "-n", 2, "--generation", 3, "-o", tmp_path / "ranks")
    ours, theirs = (json.loads((one / "hyperopt.json").read_text()) for one in (folder, tmp_path / "ranks"))
    assert ours["trials"] == theirs["trials"]

    best = load_runcard(folder / "best.yml")
    assert best.parameters.model_dump(mode="json", by_alias=True) == result.ranking[0].parameters
    assert not any("kfold" in note for note in best.notes)
    reader = yaml.safe_load(card.read_text())
    reader["parameters"] = scaled
    reader["trial_specs"] = {"hyperscan": str(folder), "thermalization": 0, "number_of_trials": 2}
    (tmp_path / "reader.yml").write_text(yaml.safe_dump(reader))
    for read, trial in zip(load_runcard(tmp_path / "reader.yml").trials, result.ranking[:2], strict=True):
        for key in ("nodes_per_layer", "activation_per_layer", "optimizer", "epochs", "positivity"):
            assert read.model_dump(mode="json")[key] == trial.parameters[key]
    assert ParsedPage(folder).table("trials")[0]["Trial"] == str(result.ranking[0].number)
    with pytest.raises(InputError, match=r"kfold.loss_type changed"):
        nbfit.hyperopt(
            scan_card(
                toy,
                tmp_path,
                hyperscan_config=space,
                parameters=scaled,
                kfold=KFOLD | {"loss_type": "chi2p"},
            ),
            6,
            **options,
        )


def test_held_out_values_change_the_score_but_not_the_weights(toy, tmp_path, monkeypatch):
    card, weights, keep = (
        scan_card(toy, tmp_path, kfold=KFOLD | {"partitions": [{"datasets": [CDF]}]}),
        {},
        Study.keep,
    )

    def recorded(study, job, assessed):
        weights.setdefault(study.folder.name, {})[job] = assessed.replica.weights.tobytes()
        keep(study, job, assessed)

    monkeypatch.setattr(Study, "keep", recorded)
    before = nbfit.hyperopt(card, 2, 2, output=tmp_path / "before", progress=False)

    own = shutil.copytree(
        package_folder() / "commondata" / "CDF_Z0_1P96TEV", tmp_path / "data" / "CDF_Z0_1P96TEV"
    )
    for path in own.glob("data*.yaml"):
        path.write_text(
            yaml.safe_dump(
                {"data_central": [1.2 * v for v in yaml.safe_load(path.read_text())["data_central"]]}
            )
        )
    profile = tmp_path / "profile.yaml"
    profile.write_text(yaml.safe_dump({"nnpdf_share": str(toy.share), "data_path": [str(own.parent)]}))
    monkeypatch.setenv("NNPDF_PROFILE_PATH", str(profile))
    after = nbfit.hyperopt(card, 2, 2, output=tmp_path / "after", progress=False)
    assert len(weights["before"]) == 4 and weights["before"] == weights["after"]
    assert after.trials[0].loss != before.trials[0].loss


def test_equal_trials_get_equal_losses_and_leave_nothing_behind(toy, tmp_path, monkeypatch):
    space = {"architecture": {"min_units": 7, "max_units": 8}}
    card, rungs, generation = (
        scan_card(toy, tmp_path, hyperscan_config=space),
        [],
        running._Search.next_generation,
    )

    def counted(*arguments):
        trials = generation(*arguments)
        gc.collect()
        rungs.append(sum(isinstance(one, Rung) for one in gc.get_objects()))
        return trials

    monkeypatch.setattr(running._Search, "next_generation", counted)
    result = nbfit.hyperopt(card, 6, 2, generation=3, output=tmp_path / "out", exact=True, progress=False)
    losses = {(one.parameters["nodes_per_layer"][0], one.loss) for one in result.trials}
    assert len(losses) == len({loss for _, loss in losses}) == 2
    assert rungs[0] == rungs[1]


def test_a_trial_that_the_first_rung_did_not_suit_skips_it_in_later_folds(toy, tmp_path, monkeypatch):
    ladder, train, levels = Study.ladder, Launch.train, []

    def spoilt(study, campaign):
        own = ladder(study, campaign)
        first, *others = own.compiled.recipes
        return Ladder(own.setting, Compiled((crippled(first) if is_spoilt else first, *others)))

    def recorded(launch, label, ladder, jobs, work):
        levels.append({work.first_level(job) for job in jobs})
        train(launch, label, ladder, jobs, work)

    monkeypatch.setattr(Study, "ladder", spoilt)
    monkeypatch.setattr(Launch, "train", recorded)
    card = scan_card(toy, tmp_path, parameters={"threshold_chi2": 100})
    for is_spoilt in (True, False):
        nbfit.hyperopt(card, 1, 8, output=tmp_path / str(is_spoilt), progress=False)
    assert levels == [{0}, {1}, {0}, {0}]


def test_all_initializers_are_those_of_n3fit(toy, tmp_path):
    def read(names):
        card = scan_card(toy, tmp_path, hyperscan_config={"architecture": {"initializers": names}})
        return read_scan(load_runcard(card)).hyperscan_config.architecture.initializers

    assert read("ALL") == ("glorot_normal", "glorot_uniform", "random_uniform")
    assert read(["spread"]) == ("spread",)


def test_proposals_stay_in_range_and_close_in_on_the_least_loss(toy, tmp_path):
    card = load_runcard(scan_card(toy, tmp_path))
    space, history, epochs = read_scan(card).hyperscan_config, [], []
    for _ in range(6):
        for proposal, changes in propose(card, space, history, 8):
            parameters = with_changes(card, changes).parameters
            assert 300 <= parameters.epochs <= 500 and 10 <= parameters.positivity.initial <= 200
            assert round(parameters.stopping_patience, 9) in (0.1, 0.16, 0.22, 0.28, 0.34, 0.4)
            assert parameters.activation_per_layer[-1] == "linear" and parameters.nodes_per_layer[-1] == 8
            epochs.append(parameters.epochs)
            history.append((proposal, None if parameters.epochs > 450 else parameters.epochs))
    assert sum(epochs[-16:]) / 16 < 370
    assert propose(card, space, history[:16], 3) == propose(card, space, history[:16], 8)[:3]


def test_even_folds_always_fit_one_dataset_of_each_process(toy, tmp_path):
    problem = prepare_problem(load_runcard(toy.card(tmp_path)))
    names = [dataset.name for dataset in problem.datasets]
    folds = list_folds(problem, names, (), 2)
    scored = [name for fold in folds for name in fold.scored]
    always = [dataset.process for dataset in problem.datasets if dataset.name not in scored]
    assert sorted(always) == sorted({dataset.process for dataset in problem.datasets})
    assert len(scored) == len(set(scored)) and "HERA_NC_318GEV_EAVG_CHARM-SIGMARED" not in scored
    assert all(sorted(fold.fitted + fold.scored) == sorted(names) for fold in folds)


@pytest.mark.parametrize(
    ("keys", "options", "message"),
    [
        ({"hyperscan_config": {}}, {}, "varies nothing"),
        ({"hyperscan_config": {"stoping": {}}}, {}, "stoping: unknown key; did you mean stopping"),
        ({"hyperscan_config": {"stopping": {"min_epochs": 9}}}, {}, "needs max_epochs"),
        ({"hyperscan_config": {"stopping": {"min_epochs": 9, "max_epochs": 2}}}, {}, "swap them"),
        (
            {"hyperscan_config": {"architecture": {"activations": ["tanh", "tahn"]}}},
            {},
            "'tahn' is not supported",
        ),
        ({"hyperscan_config": {"architecture": {"n_layers": [2]}}}, {}, "needs min_units"),
        (
            {"hyperscan_config": {"optimizer": [{"optimizer_name": "Adam", "clipnorm": "x"}]}},
            {},
            "not a number",
        ),
        ({"kfold": {"partitions": [{"datasets": [CMS[:-1]]}]}}, {}, f"did you mean {CMS}"),
        ({"kfold": {"partitions": [{"datasets": ["*"]}]}}, {}, "no points to fit"),
        ({"kfold": None}, {"folds": 9}, "too few for 9 folds"),
        ({"load": "first.weights.h5"}, {}, "fixes the networks"),
        ({}, {"folds": 2}, "leave out --folds"),
        ({}, {"replicas": 1}, "raise -n"),
    ],
)
def test_a_bad_scan_is_refused_before_anything_is_written(toy, tmp_path, keys, options, message):
    with pytest.raises(InputError, match=message):
        nbfit.hyperopt(
            scan_card(toy, tmp_path, **keys), 2, output=tmp_path / "out", progress=False, **options
        )
    assert not (tmp_path / "out").exists()


def test_a_scan_in_which_all_fail_says_why_and_names_no_best(toy, tmp_path):
    card = scan_card(toy, tmp_path, kfold=KFOLD | {"loss_type": "chi2", "threshold": 1e-3})
    with pytest.raises(InputError, match=r"all 1 trials failed.*fold 1 exceeds"):
        nbfit.hyperopt(card, 1, 2, output=tmp_path / "out", exact=True, progress=False)
    assert not (tmp_path / "out" / "best.yml").exists()
