"""The layout that a compiled likelihood uses, filled with random matrices."""

from dataclasses import replace

import numpy as np
import pytest

from nbfit.arrays import padded_rows
from nbfit.kernels.grams import TRAINING, VALIDATION, chi2, chi2_and_gradient
from nbfit.kernels.likelihood import compute_pdf_gradient, compute_values
from nbfit.likelihood.assembly import allocate_state, assemble_likelihood
from nbfit.likelihood.design import Affine, Operands, exact_design
from nbfit.likelihood.exact_values import combine, compute_operands
from tests.kernels.checks import assert_gradient, assert_rounded, both_precisions, rounded
from tests.kernels.reference import quadratic_forms
from tests.kernels.trainer import Theory, inverse_covariance


def with_random_forms(problem, generator):
    """The exact design, plus forms in its features and stand-ins for some of its hadronic tables."""
    design, observables = exact_design(problem), problem.observables
    size, features = design.features.matrix.shape

    def affine(count):
        return Affine(generator.normal(0, 0.1, (size, count)), generator.normal(size=count))

    def forms(count, coordinates):
        forms = generator.normal(size=(count, coordinates, coordinates))
        return forms + forms.swapaxes(1, 2)

    numbers = np.unique(observables.operands[design.kept])[-45::2]
    assert numbers[0] >= len(observables.linear)
    sizes = compute_operands(observables, np.linspace(0.5, 0.1, size)[None])[0, numbers]
    linear = Affine(affine(len(numbers)).matrix * sizes / 10, sizes)
    return replace(
        design,
        coordinates=affine(21),
        forms=forms(19, 21),
        prompt=(5, 16),
        mixing=generator.normal(size=(19, features)),
        operands=Operands(
            numbers, linear, affine(18), forms(len(numbers), 18) * sizes[:, None, None] / 200, (20, 16)
        ),
    )


def residuals(problem, design, pdf, anchor):
    def contracted(part):
        (count, size), prompt = part.prompt, np.zeros_like(part.forms)
        prompt[:count, :size, :size] = part.forms[:count, :size, :size]
        slow = quadratic_forms(part.forms - prompt, part.coordinates(pdf), part.coordinates(anchor))[0]
        return quadratic_forms(prompt, part.coordinates(pdf))[0] + slow

    mixed = contracted(design) @ design.mixing
    values = design.residual + design.basis @ (pdf @ design.features.matrix + design.features.offset + mixed)
    observables, stand_ins = problem.observables, design.operands
    forms = quadratic_forms(Theory(observables).forms, pdf, anchor)[0]
    operands = np.concatenate([observables.linear @ pdf, forms])
    operands[stand_ins.numbers] = (
        pdf @ stand_ins.linear.matrix + stand_ins.linear.offset + contracted(stand_ins)
    )
    values[design.kept] = combine(observables, operands[None])[0, design.kept] - problem.central[design.kept]
    return values


@both_precisions
@pytest.mark.parametrize("diagonal_basis", [False, True])
@pytest.mark.parametrize("on_tangents", [False, True])
def test_chi2_and_gradient(toy_setting, dtype, diagonal_basis, on_tangents):
    setting, generator = toy_setting(diagonal_basis=diagonal_basis), np.random.default_rng(0)
    problem, split, size = (
        setting.problem,
        setting.split(1),
        setting.problem.observables.linear.shape[1],
    )
    design = with_random_forms(problem, generator)
    likelihood = assemble_likelihood(problem, setting.metric, design, size, dtype)
    kernel, grams = likelihood.kernel, padded_rows(likelihood.grams.values(split), dtype)
    anchor = rounded(np.linspace(0.5, 0.1, size) * generator.uniform(0.8, 1, size), dtype)
    pdf = rounded(anchor * generator.normal(1, 0.01 * on_tangents, size), dtype)

    state, columns = allocate_state(kernel, size, 1), slice(kernel.features_start, kernel.penalties_start)
    compute_values(kernel, padded_rows(anchor[None], dtype), state, 1, True)
    if on_tangents:
        compute_values(kernel, padded_rows(pdf[None], dtype), state, 1, False)
    features, out = state.values[:, columns], np.empty(len(kernel.offset), dtype)
    assert_rounded(likelihood.grams.residuals(features[0]), residuals(problem, design, pdf, anchor), dtype)

    def expected(f, mask):
        pulls = residuals(problem, design, f, anchor) + problem.central - split.data.pseudodata
        return pulls @ inverse_covariance(problem, mask) @ pulls

    validation = chi2(kernel.grams, grams[VALIDATION], features[0])
    training = chi2_and_gradient(
        kernel.grams, grams[TRAINING], features[0], state.value_gradient[0, columns], out
    )
    assert_rounded(dtype(validation), expected(pdf, split.data.validation), dtype, ulps=1000)
    assert_rounded(dtype(training), expected(pdf, split.data.training), dtype, ulps=1000)
    compute_pdf_gradient(kernel, state, 1)
    assert_gradient(state.pdf_gradient[0], lambda f: expected(f, split.data.training), pdf, step=1e-7)
