"""Problems that share another's FK tables: with fewer datasets, other central values or another t0."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from nbfit.arrays import Bools, Floats
from nbfit.data.covariance import correlation_groups, rescaled_systematics
from nbfit.data.measurements import Measurement, load_measurement
from nbfit.problem.building import list_datasets, quoted_covariance
from nbfit.problem.definition import Observables, Problem, QuotedCovariance, TheoryCovariance
from nbfit.problem.forms import Panels
from nbfit.problem.matrices import build_matrices
from nbfit.records import digest
from nbfit.runcard import Runcard
from nbfit.theory.search import data_folders


def load_data(card: Runcard, problem: Problem) -> list[Measurement]:
    """Each of `card.dataset_inputs`, with the points and the central values that `problem` has."""
    kept, folders = {dataset.name: dataset.kept for dataset in problem.datasets}, data_folders()
    uncut = (load_measurement(entry.dataset, entry.variant, folders) for entry in card.dataset_inputs)
    return recentred(
        [one.with_points(kept.get(one.name, np.empty(0, int))) for one in uncut], problem.central
    )


def points_of(problem: Problem, names: Collection[str]) -> Bools:
    """(n_data,) whether each point belongs to one of these datasets."""
    datasets = problem.datasets
    return np.repeat([one.name in names for one in datasets], [len(one.kept) for one in datasets])


def recentred(data: Sequence[Measurement], central: Floats) -> list[Measurement]:
    """The data with other (n_data,) central values. Multiplicative uncertainties keep their percentages."""
    parts = np.split(central, np.cumsum([len(one.points) for one in data])[:-1])
    return [
        replace(one, central=part, systematics=rescaled_systematics(one, part))
        for one, part in zip(data, parts, strict=True)
    ]


def vary(
    card: Runcard,
    problem: Problem,
    data: Sequence[Measurement],
    *,
    keep: Collection[str] | None = None,
    t0: Floats | None = None,
    quoted: bool = True,
) -> Problem:
    """`problem` with these data. It keeps its x-grid, its penalties and the nodes of its input maps.

    Parameters
    ----------
    data
        From `load_data`, and perhaps `recentred`.
    keep
        The datasets that remain; by default all.
    t0 : (n_data,)
        Predictions for all of `problem`, in place of those of the runcard's t0 set.
    quoted
        Whether to build the covariances for quoting χ². They take most of the time, and training needs none.
    """
    keep = [dataset.name for dataset in problem.datasets] if keep is None else keep
    points = points_of(problem, keep)
    data = [one if one.name in keep else one.with_points(np.empty(0, int)) for one in data]
    central, datasets = np.concatenate([one.central for one in data]), list_datasets(data)
    t0 = (problem.t0_predictions if t0 is None else t0)[points]
    theory = problem.theory_covariance and _theory_at(problem.theory_covariance, points)
    groups = correlation_groups(data, card.diagonal_basis or card.theorycovmatconfig.is_used)
    dropped = len(points) - len(central)
    with threadpool_limits(1):  # BLAS rounds differently on more threads
        blocks, sampler = build_matrices(card, data, groups, t0, theory)
        experimental, with_t0 = (
            quoted_covariance(data, datasets, one) if quoted else QuotedCovariance((), ())
            for one in (None, t0)
        )
        return replace(
            problem,
            key=digest(problem.key, card.data_fingerprint(), points, central, t0),
            datasets=datasets,
            penalties=tuple(
                replace(one, start=one.start - dropped, stop=one.stop - dropped) for one in problem.penalties
            ),
            observables=_observables_at(problem.observables, points) if dropped else problem.observables,
            central=central,
            t0_predictions=t0,
            t0_pdf_predictions=problem.t0_pdf_predictions[points],
            blocks=blocks,
            sampler=sampler,
            theory_covariance=theory,
            experimental=experimental,
            t0=with_t0,
        )


def _observables_at(observables: Observables, points: Bools) -> Observables:
    """Only these data points, and all penalty points. The hadronic tables' values are not copied."""
    rows = np.append(points, np.ones(len(observables.operation) - len(points), bool))
    used = np.unique(observables.operands[rows])
    n_linear, (starts, panels, values) = len(observables.linear), observables.quadratic
    has_form = np.isin(n_linear + np.arange(len(starts) - 1), used)
    sizes = np.diff(starts)
    return replace(
        observables,
        linear=observables.linear[used[used < n_linear]],
        quadratic=Panels(
            np.append(0, np.cumsum(sizes[has_form])), panels[np.repeat(has_form, sizes)], values
        ),
        operation=observables.operation[rows],
        operands=np.searchsorted(used, observables.operands[rows]),
    )


def _theory_at(theory: TheoryCovariance, points: Bools) -> TheoryCovariance:
    given = points[theory.user_points]
    return TheoryCovariance(
        theory.sources[points],
        (np.cumsum(points) - 1)[theory.user_points[given]],
        theory.user_matrix[np.ix_(given, given)],
    )
