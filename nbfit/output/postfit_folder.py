"""The evolved files of a fit folder, laid out as evolven3fit and postfit leave them."""

import os
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from nbfit.arrays import Bools
from nbfit.files import atomic, replaced_folder, write_synced, write_whole
from nbfit.lhapdf import Block, PdfSet
from nbfit.lhapdf.writing import in_threads, info_text, member_name, write_member


def write_evolved(
    folder: Path,
    name: str,
    pdfs: PdfSet,
    numbers: Sequence[int],
    accepted: Sequence[int],
    records: Mapping[str, bytes],
    threads: int | None = None,
) -> None:
    """Write each replica's grid under nnfit/, then replace postfit/ whole.

    `numbers` are the replica numbers of the members of `pdfs`, and `accepted` those that make the set, in
    its order. `records` are further files for postfit/.
    """
    grids = {number: folder / "nnfit" / f"replica_{number}" / f"{name}.dat" for number in numbers}

    def write_replica(index: int) -> None:
        with atomic(grids[numbers[index]]) as partial:
            write_member(partial, pdfs, index, {"PdfType": "replica", "FromMCReplica": numbers[index]})

    in_threads(write_replica, len(numbers), threads)
    # NNPDF's postfit fills in the number of members.
    write_whole(folder / "nnfit" / f"{name}.info", info_text(pdfs, "REPLACE_NREP"))

    with replaced_folder(folder / "postfit") as postfit:
        members = postfit / name
        members.mkdir()
        write_synced(members / f"{name}.info", [info_text(pdfs, len(accepted) + 1)])
        mean = _mean(pdfs, np.isin(numbers, accepted))
        write_member(members / member_name(name, 0), mean, 0, {"PdfType": "central"})
        for member, number in enumerate(accepted, 1):
            (postfit / f"replica_{member}").symlink_to(f"../nnfit/replica_{number}")
            _share_content(grids[number], members / member_name(name, member))
        for file, content in records.items():
            write_synced(postfit / file, [content])


def is_complete(folder: Path, name: str, accepted: Sequence[int]) -> bool:
    """Whether no file of the set has gone or been cut short. Its members all end with a `---` line."""
    postfit = folder / "postfit"
    grids = [postfit / name / member_name(name, member) for member in range(len(accepted) + 1)]
    grids += [postfit / f"replica_{member}" / f"{name}.dat" for member in range(1, len(accepted) + 1)]
    infos = (postfit / name / f"{name}.info", folder / "nnfit" / f"{name}.info")
    return all(path.is_file() for path in (*infos, *grids)) and all(map(_is_whole, grids))


def _is_whole(grid: Path) -> bool:
    with grid.open("rb") as stream:
        stream.seek(max(grid.stat().st_size - 5, 0))
        return stream.read() == b"\n---\n"


def _mean(pdfs: PdfSet, chosen: Bools) -> PdfSet:
    where = np.reshape(chosen, (-1, 1, 1, 1))
    means = (Block(block.q, block.xf.mean(axis=0, keepdims=True, where=where)) for block in pdfs.blocks)
    return replace(pdfs, blocks=tuple(means))


def _share_content(source: Path, target: Path) -> None:
    """A hard link takes no room, and unlike a symbolic one survives when the set is copied elsewhere."""
    try:
        os.link(source, target)
    except OSError:  # AFS and EOS have none between folders
        shutil.copyfile(source, target)
        with target.open("r+b") as stream:
            os.fsync(stream.fileno())
