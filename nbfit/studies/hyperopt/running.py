"""`nbfit hyperopt`."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter, ValidationError

from nbfit.errors import InputError
from nbfit.files import remove
from nbfit.launch import launch
from nbfit.output.json_files import write_json
from nbfit.output.selection import select
from nbfit.records import digest
from nbfit.runcard import Runcard, fit_settings
from nbfit.runcard.scan_keys import SCAN_SECTIONS, Scan, read_scan
from nbfit.studies.hyperopt.folds import Fold, list_folds
from nbfit.studies.hyperopt.losses import FoldJudge, trial_loss
from nbfit.studies.hyperopt.outputs import BEST_CARD, write_outputs
from nbfit.studies.hyperopt.results import Hyperopt, Trial
from nbfit.studies.hyperopt.space import check_space, propose, with_changes
from nbfit.studies.study import Campaign, Study, Tally, check_count, open_study
from nbfit.training.ladder import Ladder
from nbfit.training.trainer import Work

DEFAULT_REPLICAS, DEFAULT_GENERATION = 8, 8
MOST_TRIALS = 100_000
UNSUITED = 0.25  # repairs so far, as a share of one fold's replicas
PILOT_TRIALS = 11  # random ones, whose pilots shape the likelihood together with those of the runcard

_TRIAL = TypeAdapter(Trial)


def hyperopt(
    card: str | Path,
    trials: int,
    replicas: int = DEFAULT_REPLICAS,
    *,
    folds: int | None = None,
    generation: int = DEFAULT_GENERATION,
    output: str | Path | None = None,
    exact: bool = False,
    threads: int | None = None,
    device: str = "cpu",
    progress: bool = True,
) -> Hyperopt:
    """Search the runcard's `hyperscan_config` for the parameters that best predict held-out datasets.

    The same call resumes, and more trials extend. The last four parameters are those of `fit`.

    Parameters
    ----------
    trials
        How many in all. The first is the runcard as it stands.
    replicas
        For each fold of each trial.
    folds
        How many even folds to make, if the runcard has no `kfold.partitions`. By default four.
    generation
        How many trials are proposed, and trained, together.
    """
    check_count("--trials", trials, 1, MOST_TRIALS)
    check_count("-n", replicas, 1)
    check_count("--folds", 1 if folds is None else folds, 1)
    check_count("--generation", generation, 1)
    start = launch(card, threads, progress, device=device, reads=SCAN_SECTIONS)
    scan = read_scan(start.card)
    check_space(start.card, scan.hyperscan_config)
    if replicas < 2 and scan.kfold.loss_type in ("chi2p", "logp", "phi2"):
        raise InputError(
            f"loss_type {scan.kfold.loss_type} needs the spread of replicas; raise -n to 2 or more"
        )
    for note in scan.notes:
        start.progress.say(f"note: {note}")
    listed = [entry.dataset for entry in start.card.dataset_inputs]
    split = list_folds(start.problem, listed, scan.kfold.partitions, folds)
    options = scan.model_dump(mode="json", exclude_defaults=True)
    options |= {"-n": replicas, "--folds": len(split), "--generation": generation}
    study = open_study(start, "hyperopt", output, exact, options, (BEST_CARD, "trials"))

    search, done = _Search(study, scan, split, replicas), list[Trial]()
    # Trials that the folder already has are never left out of its results.
    total = max(trials, start.world.from_root(search.count_stored))
    while len(done) < total:
        done += search.next_generation(done, min(generation, total - len(done)))
    result = Hyperopt(
        *(study.folder, scan.kfold.loss_type, replicas, tuple(split), tuple(done)),
        sum((trial.tally for trial in done), Tally()),
    )
    study.conclude(lambda: write_outputs(start.card, result))
    if not result.ranking:
        raise InputError(
            f"all {total} trials failed, the last because {done[-1].failure}; "
            f"see {study.folder / 'index.html'}, and ask for more trials or change the ranges"
        )
    return result


class _Search:
    """Holds one likelihood for each fold, and nothing of finished trials."""

    def __init__(self, study: Study, scan: Scan, folds: Sequence[Fold], replicas: int) -> None:
        self._study, self._scan, self._folds, self._numbers = study, scan, folds, range(1, replicas + 1)
        self._card, self._world = study.launch.card, study.launch.world

    def count_stored(self) -> int:
        numbers = [path.stem for path in self._study.folder.glob("trials/*.json")]
        return max((int(number) + 1 for number in numbers if number.isdecimal()), default=0)

    def next_generation(self, earlier: Sequence[Trial], count: int) -> list[Trial]:
        study = self._study
        trials = study.conclude(lambda: self._stored_or_proposed(earlier, count))
        for k in range(len(self._folds)):
            if running := [one for one in trials if len(one.folds) == k and not one.failure]:
                self._train(running, k)
                judged = study.conclude(partial(self._judge, running, k))
                trials = [judged.get(one.number, one) for one in trials]
                if k == len(self._folds) - 1:
                    losses = [one.loss for one in (*earlier, *trials) if one.loss is not None]
                    study.launch.progress.say(
                        f"Best loss of {len(earlier) + count} trials: {min(losses, default=math.inf):.4g}"
                    )
        return trials

    @cached_property
    def _ladders(self) -> list[Ladder]:
        """Every trial trains on these."""
        study, proposals = self._study, propose(self._card, self._scan.hyperscan_config, [], PILOT_TRIALS)
        family = [self._card, *(with_changes(self._card, changes) for _, changes in proposals)]
        campaigns = [
            Campaign(f"fold {k}", f"fold_{k}", partial(study.subset, fold.fitted), {}, family=family)
            for k, fold in enumerate(self._folds, 1)
        ]
        study.compile(campaigns, lambda _: True)
        return [study.ladder(campaign) for campaign in campaigns]

    @cached_property
    def _judges(self) -> list[FoldJudge]:
        return [FoldJudge(self._study.launch.problem, fold, self._scan.kfold) for fold in self._folds]

    def _stored_or_proposed(self, earlier: Sequence[Trial], count: int) -> list[Trial]:
        first = len(earlier)
        stored = [self._read(number) for number in range(first, first + count)]
        if all(stored):
            return list(filter(None, stored))
        own: list[tuple[dict[str, object], dict[str, object]]] = [] if earlier else [({}, {})]
        history = [(one.proposal, one.loss) for one in earlier[1:]]
        proposals = own + propose(self._card, self._scan.hyperscan_config, history, count - len(own))
        trials = []
        for number, (old, (proposal, changes)) in enumerate(zip(stored, proposals, strict=True), first):
            parameters = with_changes(self._card, changes).parameters.model_dump(mode="json", by_alias=True)
            trials.append(old or Trial(number, proposal, changes, parameters, (), None, "", Tally()))
        return trials

    def _train(self, trials: Sequence[Trial], k: int) -> None:
        """Replica r of a fold has the same pseudodata, split and network seed in every trial."""
        study, cards = self._study, {_store_name(one, k): self._card_of(one) for one in trials}
        jobs = self._world.from_root(lambda: study.missing(dict.fromkeys(cards, self._numbers)))
        if not jobs:
            return
        ladder = self._ladders[k]
        setting = ladder.setting
        settings = {name: fit_settings(card, setting.problem) for name, card in cards.items()}
        label = f"Trials {trials[0].number} to {trials[-1].number}, fold {k + 1}"
        # A trial's earlier folds are its pilots: if the first rung did not suit it there, it skips that.
        finer = {_store_name(one, k) for one in trials if one.tally.repaired >= UNSUITED * len(self._numbers)}
        work = Work(
            lambda job: (job[1], setting.draw(job[1])),
            study.keep,
            lambda job: settings[job[0]],
            first_level=lambda job: int(job[0] in finer),
            discards_failures=True,
        )
        study.launch.train(label, ladder, jobs, work)

    def _judge(self, trials: Sequence[Trial], k: int) -> dict[int, Trial]:
        """Score one more fold of each trial, store that, and drop the replicas."""
        judged, folding = {}, self._scan.kfold
        for trial in trials:
            store = self._study.store(_store_name(trial, k))
            replicas = store.read(self._numbers)
            vetoed, repaired = (
                np.count_nonzero(~select(replicas).accepted),
                np.count_nonzero(replicas.restarts),
            )
            trial = replace(trial, tally=trial.tally + Tally(len(replicas), int(vetoed), int(repaired)))
            fold = self._judges[k](replicas, self._card_of(trial).parameters)
            if fold is None:
                failure = (
                    f"most replicas of fold {k + 1} had no step that passed positivity and threshold_chi2"
                )
                trial = replace(trial, failure=failure)
            else:
                trial = replace(trial, folds=(*trial.folds, fold))
                if fold.loss > folding.threshold:
                    trial = replace(trial, failure=f"the loss of fold {k + 1} exceeds kfold.threshold")
                elif len(trial.folds) == len(self._folds):
                    loss = trial_loss(trial.folds, folding)
                    trial = (
                        replace(trial, loss=loss)
                        if math.isfinite(loss)
                        else replace(trial, failure="its loss is infinite")
                    )
            write_json(self._path(trial.number), trial)
            remove(store.path)
            judged[trial.number] = trial
        return judged

    def _card_of(self, trial: Trial) -> Runcard:
        return with_changes(self._card, trial.changes)

    def _path(self, number: int) -> Path:
        return self._study.folder / "trials" / f"{number}.json"

    def _read(self, number: int) -> Trial | None:
        """None if it is missing or damaged."""
        try:
            return _TRIAL.validate_json(self._path(number).read_bytes())
        except (FileNotFoundError, ValidationError):
            return None


def _store_name(trial: Trial, k: int) -> str:
    """Another version of optuna may propose otherwise, so the name tells which proposal it was."""
    return f"trial_{trial.number}_fold_{k + 1}_{digest(repr(trial.changes))[:8]}"
