"""The certificate and the ladder."""

from dataclasses import replace

import numpy as np
import pytest

from nbfit.likelihood.exact_values import whiten
from nbfit.model.evaluation import PdfEvaluator
from nbfit.mpi import World
from nbfit.progress import Progress
from nbfit.training import certificate
from nbfit.training.certificate import LARGEST_ERROR
from nbfit.training.ladder import TANGENTS_CYCLES, Compiled, Ladder
from nbfit.training.preparation import prepare_ladder
from nbfit.training.trainer import Work, train
from tests.kernels.trainer import Theory, inverse_covariance
from tests.training.recipes import crippled

NUMBERS = range(1, 7)


@pytest.fixture(scope="module")
def ladder(toy_setting, tmp_path_factory):
    return prepare_ladder(World(), toy_setting(), tmp_path_factory.mktemp("state"), 1, Progress(False))


def trained(ladder, numbers=NUMBERS, threads=1, **options):
    results, progress = {}, []

    def hear(done, new):
        progress.append(done)
        results.update(new)

    work = Work(lambda number: (number, ladder.setting.draw(number)), lambda *pair: pair, **options)
    train(World(), ladder, numbers, work, threads, hear)
    assert sum(progress) == pytest.approx(len(numbers))
    return [results[number] for number in numbers]


def bits(assessed):
    return [replace(one.replica, restarts=one.replica.number).to_records().tobytes() for one in assessed]


def test_reported_numbers_are_exact(ladder):
    problem, theory = ladder.setting.problem, Theory(ladder.setting.problem.observables)
    for one in trained(ladder):
        pdf = np.zeros(problem.observables.linear.shape[1])
        values = one.replica.on_tables[0, :, : problem.observables.n_functions].ravel()
        pdf[: len(values)] = values
        predictions = theory(pdf)[0][: len(problem.central)]
        assert one.replica.chi2[0] == pytest.approx(
            np.mean(whiten(problem, predictions - problem.central) ** 2)
        )
        pulls = predictions - one.data.pseudodata
        for side, mask in (("training_chi2", one.data.training), ("validation_chi2", one.data.validation)):
            expected = pulls @ inverse_covariance(problem, mask) @ pulls / mask.sum()
            assert getattr(one.replica, side)[0] == pytest.approx(expected)
        assert one.certified
        assert 0 < one.replica.likelihood_error[0] <= LARGEST_ERROR


def test_crippled_ranks_are_caught_and_repaired(ladder):
    good = ladder.recipe(1)
    repaired = trained(Ladder(ladder.setting, Compiled((crippled(ladder.recipe(0)), good))))
    assert all(one.replica.restarts[0] >= 1 for one in repaired)
    assert all(one.replica.likelihood_error[0] <= LARGEST_ERROR for one in repaired)
    # Each starts afresh: on the good rung, or on the whole tables if it ended too far away for that.
    on_good = bits(trained(Ladder(ladder.setting, Compiled((good,)))))
    on_tables = bits(trained(Ladder(ladder.setting, Compiled((crippled(good),)))))
    assert all(one in others for one, *others in zip(bits(repaired), on_good, on_tables, strict=True))
    assert set(bits(repaired)) - set(on_tables)


def test_a_repair_skips_the_rungs_that_would_miss_it_too(ladder):
    poor, good = crippled(ladder.recipe(0)), ladder.recipe(2)
    skipping = trained(Ladder(ladder.setting, Compiled((poor, crippled(good), good))))
    direct = trained(Ladder(ladder.setting, Compiled((poor, good))))
    assert bits(skipping) == bits(direct)
    assert [one.replica.restarts[0] for one in skipping] == [one.replica.restarts[0] for one in direct]


def test_only_a_failure_that_is_discarded_ends_on_the_whole_tables(ladder, monkeypatch):
    monkeypatch.setattr(certificate, "LARGEST_ERROR", 0)
    settings = ladder.setting.settings
    hopeless = replace(settings, training=replace(settings.training, threshold_chi2=0, epochs=200))
    short = Ladder(ladder.setting.varied(hopeless), Compiled((crippled(ladder.recipe(0)),)))
    (kept,), (discarded,) = (trained(short, [3], discards_failures=flag) for flag in (False, True))
    assert (kept.replica.restarts[0], discarded.replica.restarts[0]) == (3, 1)
    assert not kept.replica.positive[0] and not discarded.replica.positive[0]
    (passing,) = trained(Ladder(ladder.setting, short.compiled), [3], discards_failures=True)
    assert passing.replica.restarts[0] == 3


def test_a_job_may_start_on_a_higher_rung(ladder):
    good = Ladder(ladder.setting, Compiled((ladder.recipe(1),)))
    both = Ladder(ladder.setting, Compiled((crippled(ladder.recipe(0)), ladder.recipe(1))))
    mixed, direct = trained(both, first_level=lambda number: number % 2), trained(good)
    assert bits(mixed[::2]) == bits(direct[::2])
    extra = [
        one.replica.restarts[0] - other.replica.restarts[0] for one, other in zip(mixed, direct, strict=True)
    ]
    assert extra[::2] == [0, 0, 0] and all(one.replica.restarts[0] for one in mixed[1::2])
    exact = Ladder(ladder.setting, Compiled())
    assert bits(trained(exact, [1], first_level=lambda _: 1)) == bits(trained(exact, [1]))


def test_the_last_repairs_train_on_the_whole_tables(ladder):
    short = Ladder(ladder.setting, Compiled((crippled(ladder.recipe(0)),)))
    (repaired,) = trained(short, [3])
    assert repaired.replica.restarts[0] == 1
    assert repaired.replica.likelihood_error[0] <= LARGEST_ERROR
    assert [short.rung(level).likelihood.kernel.cycle for level in (1, 2, 3)] == [*TANGENTS_CYCLES, 1]


def test_a_replica_that_is_never_certified_ends_on_the_exact_path(ladder, monkeypatch):
    monkeypatch.setattr(certificate, "LARGEST_ERROR", 0)
    (repaired,) = trained(ladder, [3])
    assert repaired.replica.restarts[0] == ladder.exact_level
    assert repaired.replica.likelihood_error[0] < 1e-2
    assert bits([repaired]) == bits(trained(Ladder(ladder.setting, Compiled()), [3]))


def test_a_wrong_positivity_verdict_is_caught(ladder):
    """A point that training does not watch is made negative, so only the exact verdict can see it."""
    good, problem = ladder.recipe(2), ladder.setting.problem
    first = problem.penalties[0]
    linear = problem.observables.linear.copy()
    linear[problem.observables.operands[first.start, 0]] *= -1
    setting = replace(
        ladder.setting, problem=replace(problem, observables=replace(problem.observables, linear=linear))
    )
    blind = replace(good, watched=np.arange(first.start + 1, problem.penalties[-1].stop))
    control = trained(Ladder(ladder.setting, Compiled((blind,))))
    passed = next(one.replica for one in control if one.replica.positive[0] and not one.replica.restarts[0])
    blinded, seen = Ladder(setting, Compiled((blind,))), []
    next_level = blinded.next_level
    blinded.next_level = lambda level, assessed: seen.append(assessed) or next_level(level, assessed)
    (caught,) = trained(blinded, passed.number.tolist())
    assert seen[0].replica.best_epoch == passed.best_epoch
    assert seen[0].replica.likelihood_error[0] <= LARGEST_ERROR and not seen[0].certified
    assert caught.replica.restarts[0] == len(seen) - 1 and not caught.replica.positive[0]


def test_replicas_do_not_depend_on_threads_or_order(ladder):
    assert bits(trained(ladder, NUMBERS[::-1], threads=3))[::-1] == bits(trained(ladder))


def test_a_replica_that_turns_nan_tries_the_exact_path_and_harms_no_other(ladder, monkeypatch):
    healthy, draw, seed = trained(ladder), PdfEvaluator.first_weights, ladder.setting.draw(2).network_seed

    def poisoned(self, given):
        weights = draw(self, given)
        weights.layers[0][0, 0] *= np.nan if given == seed else 1
        return weights

    monkeypatch.setattr(PdfEvaluator, "first_weights", poisoned)
    first, broken, *others = trained(ladder)
    assert broken.replica.diverged[0] and not broken.replica.positive[0]
    assert broken.replica.restarts[0] == len(TANGENTS_CYCLES) + 1
    assert bits([first, *others]) == bits([healthy[0], *healthy[2:]])
