"""Runs on two ranks are killed at random moments and resumed, until they finish."""

import os
import random
import signal
import subprocess
import sys
import time
import uuid
from contextlib import suppress
from pathlib import Path

import pytest

from tests.cluster.folders import (
    MEMBERS,
    THOROUGH,
    assert_same,
    cache_of_kernels,
    contents,
    finished_replicas,
    thorough_only,
)
from tests.commands import MPIRUN, NBFIT, environment, needs_mpi

pytestmark = [needs_mpi, pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")]

KILLS = 50 if THOROUGH else 3
LONGEST_END = 30  # seconds after a kill


class Job:
    """Its processes carry a mark in their environment, so that orphans can be found too."""

    def __init__(self, arguments, place):
        self._mark, cache = uuid.uuid4().hex, place / "cache"
        variables = environment(NBFIT_CACHE=cache if cache.exists() else cache_of_kernels(cache))
        variables |= {"JOB_MARK": self._mark, "NBFIT_REPORT": str(int(THOROUGH))}
        command = [MPIRUN, "-n", "2", *NBFIT, *map(str, arguments), "-o", "toy"]
        with (place / "log").open("a") as log:
            self.launcher = subprocess.Popen(command, cwd=place, env=variables, stdout=log, stderr=log)

    def processes(self, marker=b""):
        found = []
        for folder in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                variables = (folder / "environ").read_bytes()
                if self._mark.encode() in variables and marker in (folder / "cmdline").read_bytes():
                    found.append(int(folder.name))
        return found

    def kill(self, turn, generator):
        """One rank, everything, or as a scheduler does at a job's time limit."""
        ranks = [pid for pid in self.processes(b"nbfit") if pid != self.launcher.pid]
        victims, sent = [
            (generator.sample(ranks, min(1, len(ranks))), signal.SIGKILL),
            (self.processes(), signal.SIGKILL),
            (self.processes(), signal.SIGTERM),
        ][turn % 3]
        for pid in victims:
            with suppress(ProcessLookupError):
                os.kill(pid, sent)
        deadline = time.monotonic() + LONGEST_END
        self.launcher.wait(LONGEST_END)
        while left := self.processes():
            if time.monotonic() > deadline:
                for pid in left:
                    os.kill(pid, signal.SIGKILL)
                pytest.fail(f"{len(left)} processes outlived the kill")
            time.sleep(0.05)


def seconds_of(arguments, place):
    start = time.monotonic()
    assert Job(arguments, place).launcher.wait(900) == 0, (place / "log").read_text()
    return time.monotonic() - start


@pytest.mark.parametrize(
    "command",
    [("fit", "-n", MEMBERS), pytest.param(("closure", "--fits", 4, "-n", MEMBERS // 4), marks=thorough_only)],
)
@pytest.mark.usefixtures("undisturbed")  # which fills the caches, so that the timed run is like the others
def test_no_kill_loses_a_replica_or_changes_the_result(card, tmp_path, command):
    arguments, generator, kills = (command[0], card, *command[1:]), random.Random(0), 0
    whole = seconds_of(arguments, tmp_path / "undisturbed")
    expected = contents(tmp_path / "undisturbed" / "toy")
    while kills < KILLS:
        place, finished, job = tmp_path / f"after_{kills}", {}, None
        while job is None or job.launcher.returncode:
            job = Job(arguments, place)
            try:
                # A resumed run has less to do.
                moment = whole * generator.uniform(0.05, 0.4 if (place / "toy").exists() else 0.9)
                status = job.launcher.wait(moment if kills < KILLS else 900)
                assert status == 0, (place / "log").read_text()
            except subprocess.TimeoutExpired:
                job.kill(kills, generator)
                job, kills = None, kills + 1
            assert finished.items() <= finished_replicas(place).items()
            finished = finished_replicas(place)
        assert_same(place / "toy", expected)
