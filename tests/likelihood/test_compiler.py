from dataclasses import replace

import numpy as np
import pytest

from nbfit.likelihood.accuracy import Probes
from nbfit.likelihood.compiler import Compiler, _prompt
from nbfit.likelihood.design import exact_design
from nbfit.likelihood.exact_values import whiten
from nbfit.problem.definition import RATIO

TOLERANCES = (0.3, 0.03, 0.003)


@pytest.fixture(scope="module")
def designs(flown):
    problem, samples, _ = flown
    compiler = Compiler(problem, samples, TOLERANCES[0], TOLERANCES[-1])
    return [compiler.with_operands(compiler.design(tolerance), tolerance) for tolerance in TOLERANCES]


def test_probes_measure_the_whitened_length_of_all_errors(flown, designs):
    (problem, _, others), design = flown, designs[-1]
    probes, pull = Probes(problem, others.late), np.zeros(len(problem.central))
    assert probes.errors(exact_design(problem)).max() < 1e-6
    pull[np.setdiff1d(np.arange(len(pull)), design.kept)] = 0.5
    shifted = replace(design, residual=design.residual + pull * problem.central)
    expected = np.linalg.norm(whiten(problem, pull * problem.central))
    assert probes.errors(shifted) == pytest.approx(expected, abs=1.001 * probes.errors(design).max())
    stand_ins = designs[1].operands
    blunt = replace(designs[1], operands=replace(stand_ins, forms=0 * stand_ins.forms))
    assert np.median(probes.errors(blunt)) > np.median(probes.errors(designs[1]))


def test_errors_on_other_replicas_follow_the_tolerance(flown, designs):
    problem, _, others = flown
    errors = [np.median(Probes(problem, others.late).errors(design)) for design in designs]
    assert errors == sorted(errors, reverse=True)
    assert np.all(np.array(errors) < 3 * np.array(TOLERANCES))
    assert errors[0] > TOLERANCES[-1]


def test_a_looser_tolerance_gives_a_smaller_design(flown, designs):
    problem = flown[0]
    kept = [design.kept for design in designs]
    sizes = [len(design.features.offset) + len(design.kept) for design in designs]
    assert sizes[0] <= sizes[1] < sizes[2] < len(problem.central)
    assert set(kept[0]) <= set(kept[1]) <= set(kept[2])
    assert len(kept[0]) < len(kept[2])
    assert np.all(problem.observables.operation[kept[2]] == RATIO)
    assert designs[1].operands is not None


def test_a_rough_design_holds_for_a_bump_that_no_pilot_has(flown):
    problem, samples, others = flown
    bumps = np.random.default_rng(0).random(others.late.shape) < 0.02
    probes = Probes(problem, others.late + 3 * bumps * samples.late.std(axis=0))
    smooth, rough = (
        np.median(probes.errors(Compiler(problem, samples, 0.03, 0.03, flag).design(0.03)))
        for flag in (False, True)
    )
    assert rough < smooth / 2, (rough, smooth)


def test_the_prompt_corner_is_the_smallest_that_holds_most_steps():
    forms, steps = np.zeros((64, 144, 144)), np.zeros((10, 144))
    forms[:32], steps[:, :48], steps[9] = np.eye(144), 1, 1
    assert _prompt(forms, steps, range(0, 65, 8), 0.01) == (32, 48)
    steps[6:, :96] = 1
    assert _prompt(forms, steps, range(0, 65, 8), 0.01) == (32, 96)
