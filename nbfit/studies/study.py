"""What every study does: claim a folder, and have ensembles of replicas trained in it."""

import itertools
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

from nbfit.arrays import Floats
from nbfit.data.measurements import Measurement
from nbfit.data.replicas import ReplicaData
from nbfit.errors import InputError
from nbfit.launch import Launch
from nbfit.likelihood.exact_values import pdf_vectors, predict
from nbfit.mpi import World
from nbfit.output.folder import FitFolder
from nbfit.output.manifest import claim_folder
from nbfit.output.replica_files import record_file
from nbfit.output.selection import select
from nbfit.problem.definition import Problem
from nbfit.problem.variation import load_data, vary
from nbfit.records import digest
from nbfit.runcard import Runcard, fit_settings
from nbfit.settings import Trial
from nbfit.training.certificate import Assessed
from nbfit.training.first_weights import require_files
from nbfit.training.ladder import Ladder
from nbfit.training.preparation import prepare_ladder, with_own_eigenbasis
from nbfit.training.results import Replicas
from nbfit.training.setting import Setting, prepare_setting
from nbfit.training.trainer import Work

MOST_REPLICAS = 9999  # in one ensemble
_OWN_NAMES = ("fits", "state", "index.html", "figures", "tables")
_PREDICTED_AT_ONCE = 64  # replicas that share a pass over the tables and still fit in the CPU's cache

Result = TypeVar("Result")
Draw = Callable[[Setting, int], ReplicaData]  # the data of a replica, by its number
Job = tuple[str, int]  # an ensemble's name and a replica's number


@dataclass(frozen=True)
class Campaign:
    """Ensembles that train on one likelihood."""

    name: str  # as progress shows it
    folder: str
    problem: Callable[[], Problem]  # only called if a replica is missing
    draws: Mapping[str, Draw]  # by the name of each ensemble, which is also that of its folder
    pilots: Draw | None = None  # if they are not to draw as a plain fit does
    compiled_for: "Campaign | None" = None  # one with the same data, whose likelihood serves
    family: Sequence[Runcard] = ()  # if given, pilots take the parameters of these in turn


@dataclass(frozen=True)
class Tally:
    """Counts of replicas."""

    trained: int = 0
    vetoed: int = 0
    repaired: int = 0

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(*(getattr(self, one.name) + getattr(other, one.name) for one in fields(self)))

    def __str__(self) -> str:
        return f"{self.trained} trained, {self.vetoed} vetoed, {self.repaired} repaired"


@dataclass(frozen=True)
class Ensemble:
    store: FitFolder
    members: list[int]  # the replicas that pass the vetoes
    tally: Tally
    reasons: str  # why the others do not

    def read(self) -> Replicas:
        return self.store.read(self.members)


@dataclass(frozen=True)
class _Drawn(Setting):
    drawing: Draw

    def draw(self, replica: int) -> ReplicaData:
        return self.drawing(self, replica)


@dataclass(frozen=True)
class Study:
    """Every rank calls each method, except where one says otherwise."""

    launch: Launch
    folder: Path
    exact: bool

    @cached_property
    def data(self) -> list[Measurement]:
        return load_data(self.launch.card, self.launch.problem)

    def subset(self, keep: Collection[str], t0: Floats | None = None) -> Problem:
        """For training only: χ² is quoted from the whole problem. Any rank can call this alone."""
        problem = self.launch.problem
        if t0 is None and len(keep) == len(problem.datasets):
            return problem
        return vary(self.launch.card, problem, self.data, keep=keep, t0=t0, quoted=False)

    def store(self, name: str) -> FitFolder:
        return FitFolder(self.folder / "fits" / name, name)

    def complete(
        self, campaigns: Sequence[Campaign], wanted: int, top_up: bool = True
    ) -> dict[str, Ensemble]:
        """Every ensemble, with `wanted` accepted replicas; without `top_up`, with that many trained ones."""
        world, first = self.launch.world, range(1, wanted + 1)
        self.compile(campaigns, lambda campaign: bool(self.missing(dict.fromkeys(campaign.draws, first))))
        ensembles: dict[str, Ensemble] = {}
        for campaign in campaigns:
            ladder = cache(partial(self.ladder, campaign))
            tried, most = dict.fromkeys(campaign.draws, wanted), 3 * wanted + 10
            while tried:
                self._train(campaign, ladder, {name: range(1, count + 1) for name, count in tried.items()})
                ensembles |= world.from_root(partial(self._vetoed, tried, wanted))
                short = [name for name in tried if top_up and len(ensembles[name].members) < wanted]
                if hopeless := [ensembles[name] for name in short if tried[name] == most]:
                    raise too_few(hopeless[0], wanted)
                tried = {
                    name: min(tried[name] + wanted - len(ensembles[name].members), most) for name in short
                }
        return ensembles

    def compile(self, campaigns: Sequence[Campaign], is_needed: Callable[[Campaign], bool]) -> None:
        """Share the compilation of several likelihoods among the ranks, instead of leaving it to the root."""
        world, own = self.launch.world, [one for one in campaigns if not one.compiled_for]
        if world.size == 1 or self.exact:
            return
        pending = list(itertools.compress(own, world.from_root(lambda: list(map(is_needed, own)))))

        def compile_share() -> None:
            for campaign in pending[world.rank :: world.size]:
                self.ladder(campaign, World())

        if len(pending) > 1:
            world.together(compile_share)

    def ladder(self, campaign: Campaign, world: World | None = None) -> Ladder:
        launch, world = self.launch, world or self.launch.world
        setting = self._setting(campaign, world)
        if campaign.compiled_for:
            return Ladder(setting, self.ladder(campaign.compiled_for, world).compiled, world.node_size > 1)
        state = None if self.exact else self.state(campaign)
        return prepare_ladder(world, setting, state, launch.threads, launch.progress)

    def state(self, campaign: Campaign) -> Path:
        """Holds what a resumed campaign reuses. It can be rebuilt."""
        return self.folder / "state" / campaign.folder

    def missing(self, numbers: Mapping[str, Sequence[int]]) -> list[Job]:
        """On the root: which of each ensemble's replicas are yet to be trained."""
        return [(name, number) for name, some in numbers.items() for number in self.store(name).missing(some)]

    def keep(self, job: Job, assessed: Assessed) -> None:
        """Store a replica, from the rank that trained it."""
        store, number = self.store(job[0]), job[1]
        store.replica(number).parent.mkdir(parents=True, exist_ok=True)
        store.write(number, record_file(assessed.replica))

    def conclude(self, reduction: Callable[[], Result]) -> Result:
        """Run `reduction` on the root, and give its result to all."""
        with threadpool_limits(1):  # BLAS rounds differently on more threads
            return self.launch.world.from_root(reduction)

    def _setting(self, campaign: Campaign, world: World) -> Setting:
        problem, state = world.together(campaign.problem), self.state(campaign)
        assert problem is not None
        state.mkdir(parents=True, exist_ok=True)
        settings = fit_settings(self.launch.card, problem)
        if family := [fit_settings(card, problem) for card in campaign.family]:
            settings = replace(settings, trials=tuple(Trial(one.model, one.training) for one in family))
        setting = prepare_setting(
            world.in_turn(lambda: with_own_eigenbasis(problem, state)), settings, keep=False
        )
        if campaign.pilots is None:
            return setting
        key = digest(setting.key, campaign.pilots(setting, 1))
        return _Drawn(**{**vars(setting), "key": key}, drawing=campaign.pilots)

    def _train(self, campaign: Campaign, ladder: Callable[[], Ladder], numbers: Mapping[str, range]) -> None:
        if jobs := self.launch.world.from_root(lambda: self.missing(numbers)):
            start = self.launch
            numbered = sorted({number for _, number in jobs})
            start.world.from_root(lambda: require_files(fit_settings(start.card, start.problem), numbered))
            setting = ladder().setting
            work = Work(
                lambda job: (job[1], campaign.draws[job[0]](setting, job[1])),
                self.keep,
                lambda job: setting.settings.of_replica(job[1]),
            )
            start.train(f"Training {campaign.name}", ladder(), jobs, work)

    def _vetoed(self, tried: Mapping[str, int], wanted: int) -> dict[str, Ensemble]:
        ensembles = {}
        for name, count in tried.items():
            replicas = self.store(name).read(range(1, count + 1))
            selection = select(replicas)
            accepted, reasons = (
                replicas.number[selection.accepted],
                Counter(filter(None, selection.reasons())),
            )
            ensembles[name] = Ensemble(
                self.store(name),
                accepted[:wanted].tolist(),
                Tally(count, count - len(accepted), int(np.count_nonzero(replicas.restarts))),
                "; ".join(f"{times} times: {reason}" for reason, times in reasons.most_common()),
            )
        return ensembles


def plain_draw(setting: Setting, replica: int) -> ReplicaData:
    return setting.draw(replica)


def open_study(
    launch: Launch,
    kind: str,
    output: str | Path | None,
    exact: bool,
    options: Mapping[str, Any],
    own_names: Sequence[str] = (),
) -> Study:
    """Start a study, or continue the one in its folder. `options` are those that decide its replicas."""
    folder = Path(f"{launch.card.name}_{kind}" if output is None else output).expanduser()
    options, names = {"study": kind, **options}, (f"{kind}.json", *_OWN_NAMES, *own_names)
    launch.world.from_root(lambda: claim_folder(folder, launch.card, launch.problem, exact, options, names))
    return Study(launch, folder, exact)


def check_count(option: str, value: int, least: int, most: int = MOST_REPLICAS) -> None:
    if not least <= value <= most:
        raise InputError(f"{option} must lie between {least} and {most}, not {value}")


def predictions_of(problem: Problem, replicas: Replicas) -> Floats:
    """(n, n_data) for replicas that were trained on `problem` or on a variation of it."""
    pdfs = pdf_vectors(problem.observables, replicas.on_tables)
    batches = np.split(pdfs, range(_PREDICTED_AT_ONCE, len(pdfs), _PREDICTED_AT_ONCE))
    return np.vstack([predict(problem.observables, batch) for batch in batches])[:, : len(problem.central)]


def too_few(ensemble: Ensemble, wanted: int) -> InputError:
    return InputError(
        f"only {len(ensemble.members)} of {ensemble.tally.trained} replicas pass the vetoes, and {wanted} "
        f"were asked for ({ensemble.reasons}). They are kept in {ensemble.store.path}; ask for fewer, or "
        "change the runcard's training parameters"
    )
