"""Laying a design out for the kernels."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from nbfit.arrays import Floats, Ints, aligned_zeros, padded, padded_rows
from nbfit.kernels.likelihood import Forms, Likelihood, LikelihoodState, Tangents
from nbfit.kernels.panels import column_span, count_matrices
from nbfit.likelihood.design import Design
from nbfit.likelihood.exact_values import symmetric_form
from nbfit.likelihood.grams import GramPlan, plan_grams
from nbfit.likelihood.metric import Metric
from nbfit.likelihood.values import ValuePlan, plan_values
from nbfit.locations import cache_folder
from nbfit.problem.definition import Observables, Problem
from nbfit.problem.forms import pack
from nbfit.records import cached, code_digest, digest

_PACKING_CODE = ("arrays.py", "likelihood/assembly.py", "problem/forms.py")


@dataclass(frozen=True)
class TrainingLikelihood:
    kernel: Likelihood
    grams: GramPlan


def assemble_likelihood(
    problem: Problem,
    metric: Metric,
    design: Design,
    live: int,
    dtype: DTypeLike,
    cycle: int = 1,
    watched: Ints | None = None,
    shared: bool = False,
) -> TrainingLikelihood:
    """See `plan_values`. If `shared`, the hadronic tables are mapped from the cache, once for a node."""
    plan = plan_values(problem, design, live, watched)
    grams, layout = plan_grams(metric, plan.design_matrix)
    prompt, slow, mixing = _split_forms(plan, design)
    kernel = Likelihood(
        linear=pack([plan.linear.matrix, plan.linear.matrix.T], dtype),
        offset=padded_rows(plan.linear.offset, dtype),
        reduced_forms=pack_forms(prompt, dtype),
        slow_forms=pack_forms(slow, dtype),
        mixing=pack([mixing, mixing.T], dtype),
        forms=_hadronic_tables(problem.observables, plan.forms, live, dtype, shared),
        derived=plan.derived,
        features_start=plan.features_start,
        penalties_start=plan.penalties_start,
        operands_start=plan.operands_start,
        forms_start=plan.forms_start,
        grams=layout,
        cycle=cycle,
    )
    return TrainingLikelihood(kernel, grams)


def _hadronic_tables(
    observables: Observables, operands: Ints, live: int, dtype: DTypeLike, shared: bool
) -> Forms:
    def build() -> Forms:
        return pack_forms((symmetric_form(observables, one)[:live, :live] for one in operands), dtype)

    if not shared:
        return build()
    layout = len(observables.linear), live, np.dtype(dtype).name, code_digest(_PACKING_CODE)
    key = digest(observables.quadratic, operands, layout)
    return cached(cache_folder("likelihoods") / f"tables-{key}.h5", Forms, build)


def _split_forms(plan: ValuePlan, design: Design) -> tuple[list[Floats], list[Floats], Floats]:
    """The forms in z to contract every epoch, the slow remainder, and the mixing matrix for both."""
    n_own, stand_ins = len(design.forms), design.operands
    prompt, slow = dict[int, Floats](), dict[int, Floats]()
    for row, form in enumerate(plan.reduced_forms):
        # The stand-ins' forms are in the trailing coordinates.
        part, first = (stand_ins, n_own) if stand_ins and row >= n_own else (design, 0)
        if part.prompt is None:
            prompt[row] = form
            continue
        (count, size), start = part.prompt, len(form) - part.forms.shape[1]
        slow[row] = form.copy()
        if row - first < count:
            prompt[row] = form[: start + size, : start + size]
            slow[row][: start + size, : start + size] = 0
    padding = np.zeros((padded(len(prompt)) - len(prompt), plan.mixing.shape[1]))
    mixing = np.vstack([plan.mixing[list(prompt)], padding, plan.mixing[list(slow)]])
    return list(prompt.values()), list(slow.values()), mixing


def pack_forms(matrices: Iterable[Floats], dtype: DTypeLike) -> Forms:
    stack = pack(matrices, dtype)
    spans = [column_span(stack, form) for form in range(count_matrices(stack))]
    return Forms(stack, np.array(spans, np.int64).reshape(-1, 2))


def allocate_state(likelihood: Likelihood, size: int, slots: int) -> LikelihoodState:
    def zeros(*shape: int) -> Floats:
        return aligned_zeros((slots, *shape), likelihood.offset.dtype)

    def tangents(forms: Forms, length: int) -> Tangents:
        return Tangents(zeros(len(forms.spans), length), zeros(padded(len(forms.spans))))

    n_reduced = len(likelihood.reduced_forms.spans)
    return LikelihoodState(
        values=zeros(len(likelihood.offset)),
        value_gradient=zeros(len(likelihood.offset)),
        reduced=zeros(padded(n_reduced) + padded(len(likelihood.slow_forms.spans))),
        reduced_products=zeros(n_reduced, likelihood.features_start),
        slow_tangents=tangents(likelihood.slow_forms, likelihood.features_start),
        tangents=tangents(likelihood.forms, size),
        pdf_gradient=zeros(size),
    )
