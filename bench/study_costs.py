"""What studies cost beside plain fits of their replicas: `python -m bench.study_costs CARD FOLDER STUDY...`.

Everything runs on one thread, and the compilation of likelihoods is left out. A study's time is the whole
call, with its analysis and its page. A plain fit is `train_replicas` on the same datasets with the same
parameters, on a likelihood compiled for that runcard alone, and without evolution or a report.
For `hyperopt`, CARD needs a `hyperscan_config`; a sample of the trials gets plain fits.
"""

import argparse
import time
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np

import nbfit
from nbfit.runcard import load_runcard
from nbfit.runcard.editing import edited, pin_files
from nbfit.runcard.scan_keys import SCAN_SECTIONS
from nbfit.training import preparation

QUIET = {"threads": 1, "progress": False}
SPARE_REPLICA = 9999  # trained first, to fill the caches


def timed(call):
    """The result, its CPU seconds without compiling, and those of compiling."""
    compiling, compile_likelihood = [], preparation._compiled

    def compile_and_time(*arguments):
        start = time.process_time()
        compiled = compile_likelihood(*arguments)
        compiling.append(time.process_time() - start)
        return compiled

    with patch.object(preparation, "_compiled", compile_and_time):
        start = time.process_time()
        result = call()
        return result, time.process_time() - start - sum(compiling), sum(compiling)


def plain_fit(options, name, without, size, repeats=1, parameters=None, **sections):
    """CPU seconds for a replica of fits of `size`, with and without start-up, and the share repaired."""
    card, folder = load_runcard(options.card), options.folder / "plain" / name

    def edit(document):
        pin_files(card, document)
        document.update(sections)
        document["parameters"].update(parameters or {})
        document["fitting"]["savepseudodata"] = False
        for section in SCAN_SECTIONS:
            document.pop(section, None)

    folder.parent.mkdir(parents=True, exist_ok=True)
    (path := folder.with_name(f"{name}.yml")).write_bytes(edited(card, edit))
    train = partial(nbfit.train_replicas, path, without=without, output=folder, **QUIET)
    train([SPARE_REPLICA])
    start_up = timed(partial(train, [SPARE_REPLICA]))[1]
    runs = [timed(partial(train, range(1 + i * size, 1 + (i + 1) * size))) for i in range(repeats)]
    seconds = np.mean([seconds for _, seconds, _ in runs])
    return seconds / size, (seconds - start_up) / size, np.mean([run.restarts > 0 for run, *_ in runs])


def closure(options, output):
    yield (run := timed(partial(nbfit.closure, options.card, options.fits, output=output, **QUIET)))
    result, truth = run[0], load_runcard(options.card).datacuts.t0pdfset
    test = {"fakedata": True, "fakepdf": truth, "fakenoise": True, "filterseed": 0}
    yield [plain_fit(options, "closure", result.held_out, result.replicas, 4, closuretest=test)]


def future(options, output):
    yield (run := timed(partial(nbfit.future, options.card, options.replicas, output=output, **QUIET)))
    groups = run[0].groups
    unseen = [[name for era in groups if era not in fit.seen for name in groups[era]] for fit in run[0].fits]
    yield [plain_fit(options, f"future_{i}", names, options.replicas) for i, names in enumerate(unseen)]


def impact(options, output):
    names = [entry.dataset for entry in load_runcard(options.card).dataset_inputs]
    names = names[:: len(names) // options.sample + 1]
    yield timed(partial(nbfit.impact, options.card, options.replicas, datasets=names, output=output, **QUIET))
    yield [plain_fit(options, f"impact_{i}", one, options.replicas) for i, one in enumerate([(), *names])]


def hyperopt(options, output):
    size = options.fold_replicas
    yield (run := timed(partial(nbfit.hyperopt, options.card, options.trials, size, output=output, **QUIET)))

    def effort(trial):
        widths = trial.parameters["nodes_per_layer"]
        return trial.parameters["epochs"] * np.dot(widths[1:], widths[:-1])

    # The middle trial of each share, from the cheapest to the dearest, on one fold after another.
    shares, folds = np.array_split(sorted(run[0].ranking, key=effort), options.sample), run[0].folds
    yield [
        plain_fit(
            *(options, f"trial_{(trial := share[len(share) // 2]).number}"),
            [name for name in folds[i % len(folds)].scored if name not in folds[i % len(folds)].fitted],
            *(size, 4, trial.changes),
        )
        for i, share in enumerate(shares)
    ]


STUDIES = {"closure": closure, "future": future, "impact": impact, "hyperopt": hyperopt}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("card", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("studies", nargs="+", choices=STUDIES)
    parser.add_argument("--fits", type=int, default=25, help="of the closure test")
    parser.add_argument("--replicas", type=int, default=100, help="of each future and impact fit")
    parser.add_argument("--trials", type=int, default=64)
    parser.add_argument("--fold-replicas", type=int, default=4)
    parser.add_argument("--sample", type=int, default=8, help="how many trials, or datasets to leave out")
    arguments = parser.parse_args()
    for study in arguments.studies:
        if (output := arguments.folder / study).exists():
            raise SystemExit(f"{output} exists, and a resumed study cannot be timed; give another folder")
        steps = STUDIES[study](arguments, output)
        result, seconds, compiling = next(steps)
        each = seconds / result.tally.trained
        print(
            f"{study}: {result.tally}; {seconds:.0f} s and {compiling:.0f} s of compiling; "
            f"{each:.3f} s for a replica, {result.tally.repaired / result.tally.trained:.1%} repaired",
            flush=True,
        )
        whole, training, repaired = np.mean(next(steps), axis=0)
        print(
            f"  plain fits: {whole:.3f} s for a replica, {training:.3f} s without start-up, {repaired:.1%} "
            f"repaired; the study takes {each / whole:.2f} and {each / training:.2f} times as long",
            flush=True,
        )
