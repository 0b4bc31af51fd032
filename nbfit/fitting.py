"""The whole job: from a runcard to a fit folder with as many accepted replicas as were asked for."""

import itertools
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from nbfit.arrays import Records
from nbfit.data.covariance_tables import covariance_tables
from nbfit.data.pseudodata_tables import pseudodata_tables
from nbfit.data.replicas import ReplicaData
from nbfit.errors import InputError
from nbfit.launch import Launch, launch
from nbfit.likelihood.exact_values import pdf_vectors, predict
from nbfit.model.parameters import split_weights
from nbfit.model.weights_files import weights_file
from nbfit.output.folder import FitFolder, open_folder
from nbfit.output.publishing import publish
from nbfit.output.replica_files import replica_files
from nbfit.output.selection import select
from nbfit.output.store import FIT_FILE, Fit, load_fit, save_fit
from nbfit.problem.chi2 import chi2_summary
from nbfit.runcard import fit_settings
from nbfit.runcard.patterns import Patterns
from nbfit.training.certificate import Assessed
from nbfit.training.first_weights import require_files
from nbfit.training.ladder import Ladder
from nbfit.training.preparation import prepare_ladder, with_own_eigenbasis
from nbfit.training.results import Replicas
from nbfit.training.setting import prepare_setting
from nbfit.training.trainer import Work

DEFAULT_MEMBERS = 100
MOST_MEMBERS = 9999  # LHAPDF numbers its files with four digits
MOST_REPLICAS = 100_000


def fit(
    card: str | Path,
    replicas: int | None = None,
    *,
    without: Patterns = (),
    output: str | Path | None = None,
    exact: bool = False,
    threads: int | None = None,
    device: str = "cpu",
    progress: bool = True,
    report: bool = True,
) -> Fit:
    """Fit a runcard, or "demo". Under an MPI launcher every rank must call this.

    Replicas that the output folder already holds are reused, so the same call resumes, and a larger number
    extends.

    Parameters
    ----------
    replicas
        How many must pass the vetoes. By default 100, or as many as the fit already has.
    without
        Datasets to take out of the runcard, as names or patterns such as "HERA_*".
    output
        The fit folder. By default it is named after the runcard, in the working directory.
    exact
        Train on the exact likelihood instead of a compiled one.
    threads
        For each process. By default all cores, or one under an MPI launcher.
    device
        Where replicas train: "cpu", or "cuda" for an NVIDIA GPU.
    progress
        Report on standard error.
    report
        End with the page `report/index.html` in the fit folder, unless NBFIT_REPORT is 0.
    """
    if replicas is not None and not 1 <= replicas <= MOST_MEMBERS:
        raise InputError(f"the number of replicas must lie between 1 and {MOST_MEMBERS}, not {replicas}")
    run = _Run(launch(card, threads, progress, without, device), output, exact)
    world = run.start.world
    wanted = world.from_root(lambda: _count_wanted(run.folder, replicas))
    tried, most = wanted, 3 * wanted + 10
    numbers, accepted = run.try_replicas(tried)
    while accepted < wanted and tried < most:
        tried = min(tried + wanted - accepted, most)
        numbers, accepted = run.try_replicas(tried)
    result = world.from_root(lambda: run.gather(numbers, wanted))
    world.from_root(lambda: run.finish(result, report and os.environ.get("NBFIT_REPORT") != "0"))
    return result


def train_replicas(
    card: str | Path,
    numbers: Iterable[int],
    *,
    without: Patterns = (),
    output: str | Path | None = None,
    exact: bool = False,
    threads: int | None = None,
    device: str = "cpu",
    progress: bool = True,
) -> Replicas:
    """Train just these replicas, as one job of an array would. `fit` takes the same options, and gathers."""
    chosen = sorted(set(itertools.islice(numbers, MOST_REPLICAS + 1)))
    if not chosen or chosen[0] < 1 or chosen[-1] > MOST_REPLICAS:
        raise InputError(f"give at least one replica, with numbers between 1 and {MOST_REPLICAS}")
    run = _Run(launch(card, threads, progress, without, device), output, exact)
    run.train(chosen)
    return run.start.world.from_root(lambda: run.folder.read(chosen))


class _Run:
    def __init__(self, start: Launch, output: str | Path | None, exact: bool) -> None:
        world, card, problem = start.world, start.card, start.problem
        settings = fit_settings(card, problem)
        target = Path(card.name if output is None else output).expanduser()
        self.start, self._exact = start, exact
        self.folder = folder = world.from_root(lambda: open_folder(target, card, problem, exact))
        self.setting = world.in_turn(
            lambda: prepare_setting(with_own_eigenbasis(problem, folder.state), settings)
        )
        self._records: dict[int, Records] = {}  # on the root, so that later rounds read no replica again

    @cached_property
    def ladder(self) -> Ladder:
        start, state = self.start, None if self._exact else self.folder.state
        return prepare_ladder(start.world, self.setting, state, start.threads, start.progress)

    def train(self, numbers: Sequence[int]) -> None:
        start = self.start
        missing = start.world.from_root(lambda: self.folder.missing(self._unread(numbers)))
        if not missing:
            return
        start.world.from_root(lambda: require_files(self.setting.settings, missing))
        work = Work(self._draw, self._store, self.setting.settings.of_replica)
        start.train("Training replicas", self.ladder, missing, work)

    def try_replicas(self, count: int) -> tuple[list[int], int]:
        """Have `count` replicas trained. Returns their numbers, and how many pass the vetoes."""
        # Whichever replicas happen to be present need not share the trials evenly.
        world, present = self.start.world, list if self.setting.settings.trials else self.folder.numbers
        numbers = world.from_root(lambda: _candidates(present(), count))
        self.train(numbers)
        return numbers, world.from_root(lambda: int(select(self._read(numbers)).accepted.sum()))

    def gather(self, numbers: Sequence[int], wanted: int) -> Fit:
        problem, replicas = self.setting.problem, self._read(numbers)
        selection = select(replicas)
        members = np.flatnonzero(selection.accepted)[:wanted]
        if len(members) < wanted:
            reasons = Counter(filter(None, selection.reasons())).most_common()
            raise InputError(
                f"only {len(members)} of {len(replicas)} replicas pass the vetoes, and {wanted} were asked "
                f"for ({'; '.join(f'{count} times: {reason}' for reason, count in reasons)}). They are kept "
                f"in {self.folder.path}; ask for fewer, or change the runcard's training parameters"
            )
        mean = pdf_vectors(problem.observables, replicas.on_tables[members].mean(axis=0, keepdims=True))
        result = Fit(
            folder=self.folder.path,
            name=self.folder.name,
            runcard=self.start.card.source,
            sources=problem.sources,
            settings=self.setting.settings,
            q0=problem.q0,
            input_map=self.setting.input_map,
            table_x=np.array(problem.observables.x),
            replicas=replicas,
            rejections=tuple(selection.reasons()),
            member_numbers=replicas.number[members],
            chi2=chi2_summary(problem, predict(problem.observables, mean)[0, : len(problem.central)]),
        )
        self.folder.add_tables(covariance_tables(self.start.card, problem))
        save_fit(result)
        return result

    def finish(self, result: Fit, report: bool) -> None:
        start = self.start
        threads = start.world.threads_alone(start.threads)
        publish(result, start.card, threads, start.progress)
        if report:
            from nbfit.report.writing import report_finished_fit  # slow to import

            report_finished_fit(result, threads, start.progress)

    def _unread(self, numbers: Sequence[int]) -> list[int]:
        return [number for number in numbers if number not in self._records]

    def _read(self, numbers: Sequence[int]) -> Replicas:
        self._records |= {number: self.folder.record(number) for number in self._unread(numbers)}
        return Replicas.from_records(np.concatenate([self._records[number] for number in numbers]))

    def _draw(self, number: int) -> tuple[int, ReplicaData]:
        return number, self.setting.draw(number)

    def _store(self, number: int, assessed: Assessed) -> int:
        problem, settings = self.setting.problem, self.setting.settings.of_replica(number)
        replica = assessed.replica
        files = replica_files(replica, self.folder.name, problem.q0, settings)
        if self.start.card.save:
            weights = split_weights(settings.model, replica.weights[0], replica.exponents[0])
            files[self.start.card.save] = weights_file(settings.model, weights)
        if self.start.card.fitting.savepseudodata:
            files |= pseudodata_tables(problem, assessed.data, number)
        self.folder.write(number, files)
        return number


def _count_wanted(folder: FitFolder, asked: int | None) -> int:
    try:
        present = len(load_fit(folder.path).member_numbers)
    except InputError:
        present = 0
    if asked is not None and asked < present:
        raise InputError(
            f"{folder.path / FIT_FILE} already has {present} members, and a finished fit is never cut down; "
            "ask for at least as many, or choose another output folder with -o"
        )
    return asked or present or DEFAULT_MEMBERS


def _candidates(present: Sequence[int], count: int) -> list[int]:
    """`count` numbers: the lowest of those present, and then the lowest of the others."""
    taken = set(present[:count])
    others = (number for number in itertools.count(1) if number not in taken)
    return sorted([*taken, *itertools.islice(others, count - len(taken))])
