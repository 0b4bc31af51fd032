"""Redo arXiv:2111.02954: `python -m bench.feature_scaling CARD FOLDER [--parts ...] [--models ...]`.

CARD is a fit with the NNPDF4.0 model. The other models are made from it: `x-only` feeds the network x alone,
`prefactor-free` is that of `nbfit init --paper`, and `tuned` is the best trial of the part `tuning`, or
without that part the model of `nbfit init --tuned`.
Each part resumes, and writes its tables to FOLDER/PART.md, ready for docs/feature-scaling.md.
"""

import argparse
import json
import time
from functools import partial
from pathlib import Path

import numpy as np
from ruamel.yaml import YAML

import nbfit
from nbfit.demo import PAPER_RUNCARD, TUNED_RUNCARD
from nbfit.model.bases import GLUON
from nbfit.output.selection import select
from nbfit.problem.prepare import prepare_problem
from nbfit.problem.variation import points_of
from nbfit.records import file_digest
from nbfit.report.page import Page
from nbfit.runcard import load_runcard
from nbfit.runcard.editing import edited, pin_files
from nbfit.studies.closure.estimators import MAIN_SHARE
from nbfit.studies.curves import LABELS, member_curves, replica_curves
from nbfit.studies.figures import BAND_X, draw_bands
from nbfit.studies.scores import DataGroup, score
from nbfit.studies.study import predictions_of
from nbfit.theory.lhagrid import read_member
from nbfit.theory.search import find_pdf

STANDARD, X_ONLY, FREE, TUNED = MODELS = ("NNPDF4.0", "x-only", "prefactor-free", "tuned")
LARGE_X = np.linspace(0.6, 0.99, 40)
REGIONS = {
    "x < 1e-4": np.geomspace(1e-6, 1e-4, 9),
    "1e-3 < x < 0.6": np.geomspace(1e-3, 0.6, 25),
    "x > 0.6": LARGE_X[:32],
}

PAPER_CHI2 = {STANDARD: "1.16", X_ONLY: "1.20", FREE: "1.17", TUNED: "1.17"}
# For each group of data: its points, and the pre-HERA, pre-LHC and full fits.
PAPER_FUTURE = {
    STANDARD: {
        "pre-HERA": ["2076", "0.87 (0.91)", "0.94 (1.01)", "1.01 (1.06)"],
        "pre-LHC": ["1273", "1.22 (26.1)*", "1.18 (1.21)", "1.17 (1.20)"],
        "later": ["1269", "1.28 (22.6)*", "1.28 (2.15)*", "1.23 (1.29)"],
    },
    FREE: {
        "pre-HERA": ["2076", "0.87 (0.92)", "0.91 (1.03)", "0.98 (1.08)"],
        "pre-LHC": ["1273", "1.35 (5.61)*", "1.17 (1.27)", "1.18 (1.20)"],
        "later": ["1269", "1.29 (7.23)*", "1.22 (4.72)*", "1.21 (1.29)"],
    },
}
PAPER_CLOSURE = {
    STANDARD: ["−0.009", "0.71 ± 0.02", "1.03 ± 0.05", "0.68 ± 0.02", "0.67 ± 0.03"],
    FREE: ["−0.002", "0.70 ± 0.02", "1.03 ± 0.04", "0.69 ± 0.02", "0.67 ± 0.02"],
}


def card_of(model, options, scan=False):
    """Write the model's runcard, and return its path."""
    if model == TUNED and (best := options.folder / "tuning" / "best.yml").exists():
        return best
    card = load_runcard(options.card)
    free = YAML().load(TUNED_RUNCARD if model == TUNED else options.free_model)

    def edit(document):
        pin_files(card, document)
        if model == X_ONLY:
            document["parameters"]["input"] = "x"
        if model in (FREE, TUNED):
            document.update({section: free[section] for section in ("parameters", "fitting")})
        if scan:
            document.update(YAML().load(options.scan))
        document["fitting"]["savepseudodata"] = False

    path = options.folder / "cards" / f"{model}{'-scan' * scan}.yml"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(edited(card, edit))
    return path


def folder_of(kind, model, options):
    """A longer scan may find another best trial, whose fits then start afresh."""
    version = f"_{file_digest(card_of(model, options))[:6]}" if model == TUNED else ""
    return options.folder / f"{kind}_{model}{version}"


def table(heading, rows):
    lines = [heading, ["---"] * len(heading), *rows]
    return "\n".join(
        "| " + " | ".join(str(cell).replace("*", r"\*") for cell in line) + " |" for line in lines
    )


def cpu_per_replica(folder, warm_up, run):
    """Of the first run in `folder`, after `warm_up` has compiled. Both return their count of replicas."""
    record = folder / "cpu.json"
    if not folder.exists():
        before, started = warm_up(), time.process_time()
        if count := run() - before:
            record.write_text(json.dumps((time.process_time() - started) / count))
    return json.loads(record.read_text()) if record.exists() else np.nan


def fit_of(model, options):
    """The model's problem, all of its replicas, and the CPU seconds of each."""
    card, folder = card_of(model, options), folder_of("fit", model, options)

    def train(count):
        return nbfit.train_replicas(card, range(1, count + 1), output=folder, threads=options.threads)

    seconds = cpu_per_replica(folder, lambda: len(train(1)), lambda: len(train(options.replicas)))
    return prepare_problem(load_runcard(card)), train(options.replicas), seconds


def fits(options, models=None):
    columns, members = {}, {}
    for model in models or options.models:
        problem, replicas, seconds = fit_of(model, options)
        members[model] = accepted = replicas[select(replicas).accepted]
        if len(accepted) < 2:
            raise SystemExit(f"only {len(accepted)} replicas of {model} pass the vetoes; raise --replicas")
        predictions, column = predictions_of(problem, accepted), {}
        for process in (*dict.fromkeys(dataset.process for dataset in problem.datasets), "Total"):
            names = [dataset.name for dataset in problem.datasets if process in (dataset.process, "Total")]
            found = score(
                DataGroup(problem.experimental.total, points_of(problem, names)), predictions, problem.central
            )
            column[f"{process} ({found.points} points)"] = f"{found.chi2:.3f}"
        gluon = np.median(replica_curves(accepted, np.array([1e-7, 1e-5, 1e-3]))[..., GLUON], axis=0)
        error, repaired = (
            accepted.chi2.std(ddof=1) / len(accepted) ** 0.5,
            np.count_nonzero(replicas.restarts),
        )
        columns[model] = column | {
            "Total in the paper (4618 points)": PAPER_CHI2[model],
            "Mean χ²/N of the replicas, t0": f"{accepted.chi2.mean():.3f} ± {error:.3f}",
            "Median xg at x = 1e-7, 1e-5, 1e-3": ", ".join(f"{value:.2f}" for value in gluon),
            "Replicas trained, accepted, repaired": f"{len(replicas)}, {len(accepted)}, {repaired}",
            "CPU seconds for a replica": f"{seconds:.2f}",
        }
    yield table(
        ["χ²/N", *columns], [[row, *(one[row] for one in columns.values())] for row in columns[model]]
    )
    if STANDARD in members and len(members) > 1:
        yield "Bands against the NNPDF4.0 model's, as medians over x and the eight flavours:"
        rows = [
            [model, *(band_distance(members[STANDARD], one, x) for x in REGIONS.values())]
            for model, one in members.items()
            if model != STANDARD
        ]
        yield table(["Distance in σ; ratio of widths", *REGIONS], rows)
    with Page(options.folder / "bands", "Models compared", f"{options.replicas} replicas trained") as page:
        for name, x in (("all_x", BAND_X), ("large_x", LARGE_X)):
            curves = {model: replica_curves(one, x) for model, one in members.items()}
            curves |= {
                pdf: member_curves(read_member(find_pdf(pdf)), x, problem.q0)[None]
                for pdf in options.external
            }
            page.figure(name, partial(draw_bands, x, curves, name == "all_x"), "Medians and 68% bands at Q0.")


def band_distance(reference, other, x):
    ours, theirs = (replica_curves(one, x)[..., : len(LABELS)] for one in (reference, other))
    distance = abs(ours.mean(axis=0) - theirs.mean(axis=0)) / np.hypot(ours.std(axis=0), theirs.std(axis=0))
    return f"{np.median(distance):.2f}; {np.median(theirs.std(axis=0) / ours.std(axis=0)):.2f}"


def tuning(options):
    scan = nbfit.hyperopt(
        card_of(FREE, options, scan=True),
        *(options.trials, options.fold_replicas),
        folds=options.folds,
        output=options.folder / "tuning",
        threads=options.threads,
    )
    yield (
        f"{len(scan.trials)} trials, of which {len(scan.trials) - len(scan.ranking)} failed, on "
        f"{len(scan.folds)} folds of {scan.replicas} replicas ({scan.tally}). Trial 0 is the untuned model."
    )
    heading, *rows = scan.summary()
    yield table(heading, rows)
    yield f"The best trial sets `{json.dumps(scan.ranking[0].changes)}`."
    yield from fits(options, [STANDARD, TUNED])


def tested_models(options):
    """Each with the model of the paper that it corresponds to."""
    return {model: STANDARD if model == STANDARD else FREE for model in options.models if model != X_ONLY}


def future(options):
    for model, in_paper in tested_models(options).items():
        folder = folder_of("future", model, options)
        result = nbfit.future(
            card_of(model, options), options.replicas, output=folder, threads=options.threads
        )
        heading, *rows = result.summary()
        paper = [[f"{group}, paper", *cells] for group, cells in PAPER_FUTURE[in_paper].items()]
        yield f"{model} model, {result.replicas} replicas in each fit ({result.tally}):"
        yield table(heading, [*rows, *paper])


def closure(options):
    """As in the paper, Δχ² and ξ in PDF space come from fits to all data, the rest from held-out data."""
    for model, in_paper in tested_models(options).items():
        columns = {}
        for title, hold_out in (("All data fitted", "none"), ("Newer data held out", None))[
            options.skip_full :
        ]:
            folder = folder_of(f"closure_{hold_out or 'newer'}", model, options)
            run = partial(
                nbfit.closure,
                card_of(model, options),
                truth=options.truth,
                member=options.member,
                hold_out=hold_out,
                output=folder,
                threads=options.threads,
            )
            size = (options.fits, options.closure_replicas)
            results = []

            def trained(*size, run=run, results=results):
                results.append(run(*size))
                return results[-1].tally.trained

            seconds = cpu_per_replica(folder, partial(trained, 1, 2), partial(trained, *size))
            columns[title] = closure_column(result := results[-1] if results else run(*size), seconds)
        paper = PAPER_CLOSURE[in_paper]
        rows = [
            [row, *(one[row] for one in columns.values()), paper[i] if i < len(paper) else ""]
            for i, row in enumerate(columns[title])
        ]
        yield (
            f"{model} model, {result.fits} fits of {result.replicas} replicas, with {result.truth} as the "
            f"truth. At that size a faithful fit has R_bv = {result.faithful_ratio:.2f} and "
            f"ξ = {result.faithful_xi:.2f}."
        )
        yield table(["", *columns, "Paper"], rows)


def closure_column(result, seconds):
    inside, outside = result.in_sample, result.out_of_sample
    held_out = ["", "", "", ""]
    if outside:
        held_out = [
            f"{one:.2f}"
            for one in (outside.ratio, outside.xi, outside.xi_expected, outside.pca[MAIN_SHARE].bias_ratio)
        ]
    return {
        "Δχ², normalised": f"{inside.delta_chi2_normalised:.3f}",
        "ξ in PDF space": f"{result.pdf_xi:.2f}",
        **dict(
            zip(
                (
                    "R_bv, out of sample",
                    "ξ, out of sample",
                    "ξ expected from that R_bv",
                    "R_b, out of sample",
                ),
                held_out,
                strict=True,
            )
        ),
        "R_bv, in sample": f"{inside.ratio:.2f}",
        "ξ, in sample": f"{inside.xi:.2f}",
        "R_b, in sample": f"{inside.pca[MAIN_SHARE].bias_ratio:.2f}",
        "Points in and out of sample": f"{inside.points}, {outside.points if outside else 0}",
        "Replicas": str(result.tally),
        "CPU seconds for a replica": f"{seconds:.2f}",
    }


PARTS = {"tuning": tuning, "fits": fits, "future": future, "closure": closure}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("card", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=["fits", "future", "closure"])
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS[:3])
    parser.add_argument("--free-model", type=Path, default=PAPER_RUNCARD, help="a runcard with that model")
    parser.add_argument("--scan", type=Path, default=Path(__file__).with_name("feature_scaling_scan.yml"))
    parser.add_argument("--replicas", type=int, default=100, help="of each plain fit and future fit")
    parser.add_argument("--fits", type=int, default=25, help="of each closure test")
    parser.add_argument("--closure-replicas", type=int, default=40)
    parser.add_argument("--skip-full", action="store_true", help="no closure test with all data fitted")
    parser.add_argument("--truth", help="the closure tests' PDF set, in place of t0pdfset")
    parser.add_argument("--member", type=int, default=0)
    parser.add_argument("--trials", type=int, default=40)
    parser.add_argument("--folds", type=int, help="if the scan lists no partitions")
    parser.add_argument("--fold-replicas", type=int, default=4)
    parser.add_argument("--external", nargs="*", default=[], help="PDF sets to draw beside the bands")
    parser.add_argument("--threads", type=int)
    arguments = parser.parse_args()
    for part in arguments.parts:
        text = "\n\n".join(PARTS[part](arguments)) + "\n"
        (arguments.folder / f"{part}.md").write_text(text, "utf-8")
        print(text, flush=True)
