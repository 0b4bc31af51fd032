"""Training jobs on every rank and thread, each up the ladder until it is certified."""

import math
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

from nbfit.data.replicas import ReplicaData
from nbfit.likelihood.metric import Split
from nbfit.mpi import Feed, World, run_jobs
from nbfit.settings import FitSettings
from nbfit.training.batch import Trained
from nbfit.training.certificate import Assessed, Assessor
from nbfit.training.devices import AnyBatch, Pace, choose_pace
from nbfit.training.first_weights import first_weights
from nbfit.training.ladder import Ladder

Job = TypeVar("Job")
Result = TypeVar("Result")

ASSESSED_AT_ONCE = 8
MOST_WAITING_GROUPS = 16  # with more different settings in hand, repairs stop waiting for each other
LONGEST_WAIT = 1.0  # seconds that a finished replica waits for others, and between words of progress


@dataclass(frozen=True)
class Work(Generic[Job, Result]):
    """What jobs mean. The functions run in the worker's thread, on its rank."""

    start: Callable[[Job], tuple[int, ReplicaData]]  # the replica's number and its data
    finish: Callable[[Job, Assessed], Result]  # the result is sent to the root
    # A job's own model and training: see `Setting.varied`. It must be cheap, and also work on the root, which
    # deals jobs with equal settings together. Without it, a job takes `of_replica` of the ladder's settings.
    settings: Callable[[Job], FitSettings] | None = None
    first_level: Callable[[Job], int] = lambda _: 0  # of the ladder
    # If set, replicas without an acceptable step are only counted. One that finds none on the whole tables is
    # then not trained again: on the exact rung it would take a hundred times as long as its neighbours.
    discards_failures: bool = False


@dataclass(frozen=True)
class _Report(Generic[Result]):
    progress: float  # jobs done since the last report, counting those under way by their epochs
    results: list[Result]


def train(
    world: World,
    ladder: Ladder,
    jobs: Sequence[Job],
    work: Work[Job, Result],
    threads: int,
    on_progress: Callable[[float, list[Result]], None],
    device: str = "cpu",
) -> None:
    """Run the root's jobs. There, `on_progress` hears how far they have moved, and the new results."""
    pace = choose_pace(device, world, ladder, world.from_root(lambda: len(jobs)), threads)
    deals = _deal(jobs, work.settings, pace.slots[0]) if world.is_root else []

    def worker(feed: Feed[list[Job], _Report[Result]]) -> None:
        _Worker(ladder, work, feed, pace).run()

    with threadpool_limits(1):  # BLAS rounds differently on more threads
        run_jobs(
            world, deals, worker, pace.workers, lambda report: on_progress(report.progress, report.results)
        )


def _deal(jobs: Sequence[Job], settings: Callable[[Job], FitSettings] | None, slots: int) -> list[list[Job]]:
    """Single jobs if any can join any batch; else a batch at a time, as nearly in order as that allows."""
    alike: dict[FitSettings | None, list[int]] = defaultdict(list)
    for i, job in enumerate(jobs):
        alike[settings(job) if settings else None].append(i)
    if len(alike) < 2:
        return [[job] for job in jobs]
    parts = (np.array_split(some, math.ceil(len(some) / slots)) for some in alike.values())
    return [[jobs[i] for i in deal] for deal in sorted(part.tolist() for each in parts for part in each)]


class _Group(Generic[Job]):
    """A worker's jobs that have the same settings and first level, and so can share a batch on each rung."""

    def __init__(self, ladder: Ladder, settings: FitSettings, first_level: int, pace: Pace) -> None:
        self._ladder, self._pace, self._first = ladder, pace, first_level
        self._setting = ladder.setting.varied(settings)
        self._assess = Assessor(self._setting)
        self._batches: dict[int, AnyBatch] = {}
        self._queues: list[deque[tuple[int, Split]]] = [deque() for _ in range(ladder.exact_level + 1)]
        self._restarts: Counter[Split] = Counter()
        self.jobs: dict[Split, Job] = {}
        self.finished: list[tuple[Trained, int]] = []  # with the level of its rung

    def add(self, job: Job, number: int, data: ReplicaData) -> None:
        split = Split(self._setting.metric, self._setting.problem.central, data)
        self.jobs[split] = job
        self._queues[self._first].append((number, split))

    def on_first_rung(self) -> int:
        return len(self._queues[self._first]) + len(self._batches.get(self._first, ()))

    def under_way(self) -> float:
        """Jobs in training, counted by their epochs."""
        return (
            sum(batch.epochs_run() for batch in self._batches.values())
            / self._setting.settings.training.epochs
        )

    def advance(self, level: int, expects_more: bool) -> None:
        waiting, slots = self._queues[level], self._pace.slots[level]
        # Alone in a batch a replica costs several times as much, so repairs wait for each other.
        if (
            level > self._first
            and expects_more
            and len(waiting) < slots
            and not len(self._batches.get(level, ()))
        ):
            return
        if waiting and level not in self._batches:
            self._batches[level] = self._pace.open_batch(self._setting, level, slots)
        if level not in self._batches:
            return
        batch, settings, evaluator = self._batches[level], self._setting.settings, self._assess.shapes.pdf
        while waiting and len(batch) < batch.slots:
            number, split = waiting.popleft()
            batch.add(number, split, first_weights(settings, evaluator, number, split.data.network_seed))
        if len(batch):
            self.finished += [(trained, level) for trained in batch.advance(self._pace.epochs[level])]

    def certify(self, discards_failures: bool) -> list[tuple[Job, Assessed]]:
        """Take out the finished jobs that pass, and send the others up the ladder."""
        if not self.finished:
            return []
        finished, self.finished, passed = self.finished, [], []
        replicas = [trained for trained, _ in finished]
        restarts = [self._restarts.pop(trained.split, 0) for trained in replicas]
        for (trained, level), assessed in zip(finished, self._assess(replicas, restarts), strict=True):
            fails = level >= self._ladder.tables_level and trained.best_epoch < 0 and not trained.diverged
            higher = None if fails and discards_failures else self._ladder.next_level(level, assessed)
            if higher is None:
                passed.append((self.jobs.pop(trained.split), assessed))
            else:
                self._restarts[trained.split] = assessed.replica.restarts[0] + 1
                self._queues[higher].append((trained.replica, trained.split))
        return passed


class _Worker(Generic[Job, Result]):
    def __init__(
        self, ladder: Ladder, work: Work[Job, Result], feed: Feed[list[Job], _Report[Result]], pace: Pace
    ) -> None:
        self._ladder, self._work, self._feed, self._pace = ladder, work, feed, pace
        self._groups: dict[tuple[FitSettings, int], _Group[Job]] = {}
        self._last_deal = 1  # its size
        self._done, self._reported, self._last_report = 0, 0.0, time.monotonic()

    def run(self) -> None:
        while not self._feed.cancelled:
            self._take_jobs()
            self._groups = {key: group for key, group in self._groups.items() if group.jobs}
            groups = self._groups.values()
            if not groups:
                return
            for group in groups:
                expects_more = not self._feed.exhausted and len(groups) <= MOST_WAITING_GROUPS
                for level in range(self._ladder.exact_level + 1):
                    group.advance(level, expects_more)
            finished = sum(len(group.finished) for group in groups)
            idle = finished == sum(len(group.jobs) for group in groups)
            overdue = time.monotonic() > self._last_report + LONGEST_WAIT
            if idle or overdue or finished >= ASSESSED_AT_ONCE:
                passed = [one for group in groups for one in group.certify(self._work.discards_failures)]
                self._report([self._work.finish(*one) for one in passed])

    def _take_jobs(self) -> None:
        slots = self._pace.slots[0]
        while sum(group.on_first_rung() for group in self._groups.values()) + self._last_deal <= slots:
            deal = self._feed.take()
            if deal is None:
                return
            self._last_deal = len(deal)
            for job in deal:
                number, data = self._work.start(job)
                own = self._work.settings
                settings = own(job) if own else self._ladder.setting.settings.of_replica(number)
                key = settings, min(self._work.first_level(job), self._ladder.tables_level)
                if key not in self._groups:
                    self._groups[key] = _Group(self._ladder, *key, self._pace)
                self._groups[key].add(job, number, data)

    def _report(self, results: list[Result]) -> None:
        self._done += len(results)
        progress = self._done + sum(group.under_way() for group in self._groups.values())
        self._feed.report(_Report(progress - self._reported, results))
        self._reported, self._last_report = progress, time.monotonic()
