"""Runs a workload's contenders in turn, compares their outputs and takes their figures."""

import math
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from itertools import zip_longest
from pathlib import Path

from . import inputs
from .cases import LOCAL_PEERS
from .model import MIB, Contender, Result, Sample, Workload
from .setup import quoted
from .shell import BASH, Failure, remove, shell


def race(
    workload: Workload, contenders: Sequence[Contender], runs: int, folder: Path, watch: bool
) -> Result:
    """Contenders take turns, so that a change in the machine's load reaches them all."""
    for wanted in workload.inputs:
        inputs.make(wanted)
        read_into_cache(wanted.files())
    result = Result(workload, {contender.name: [] for contender in contenders})
    with tempfile.TemporaryDirectory(dir=folder, prefix="run-") as name:
        work = Path(name)
        reference = ""
        for run in range(runs):
            for contender in contenders:
                samples = result.samples[contender.name]
                if len(samples) < run or (run > 0 and is_far_behind(contender, result)):
                    continue
                try:
                    samples.append(measure(contender, work, watch))
                except Failure as failure:
                    if not contender.may_fail:
                        raise
                    print(failure, file=sys.stderr)
                    continue
                if run == 0 and contender.compared:
                    if reference:
                        compare(work, reference, contender.name, contender.tolerance)
                    else:
                        reference = contender.name
                        (work / "out").rename(work / "reference")
            remove(work / "reference")
    return result


def is_far_behind(contender: Contender, result: Result) -> bool:
    """Only the fastest of the local peers counts, so the others need not use up more time."""
    peers = [each.name for each in result.workload.contenders if each.name in LOCAL_PEERS]
    firsts = {name: result.samples[name][0].seconds for name in peers if result.samples.get(name)}
    return contender.name in firsts and firsts[contender.name] > 1.5 * min(firsts.values())


def read_into_cache(files: Sequence[Path]) -> None:
    for path in files:
        with path.open("rb", buffering=0) as file:
            while file.read(MIB):
                pass
            # Otherwise a fresh input is written back during someone's turn.
            os.fsync(file.fileno())


def compare(work: Path, reference: str, other: str, tolerance: float) -> None:
    expected, actual = (
        f"<(cat {quoted(path)}{'/part-*' if path.is_dir() else ''})"
        for path in (work / "reference", work / "out")
    )
    if not shell(f"head -c 1 {expected}").stdout:
        raise Failure(f"{reference} wrote nothing")
    difference = shell(f"cmp {expected} {actual} 2>&1 || true").stdout
    if difference and tolerance:
        difference = first_unequal_row(work / "reference", work / "out", tolerance)
    if difference:
        raise Failure(f"the outputs of {reference} and {other} differ: {difference}")


def first_unequal_row(expected: Path, actual: Path, tolerance: float) -> str:
    with expected.open("rb") as left, actual.open("rb") as right:
        for number, (one, other) in enumerate(zip_longest(left, right, fillvalue=b""), 1):
            cells = zip_longest(one.split(b"\t"), other.split(b"\t"), fillvalue=b"")
            if one != other and not all(is_same_cell(a, b, tolerance) for a, b in cells):
                return f"line {number} is {one!r} against {other!r}"
    return ""


def is_same_cell(one: bytes, other: bytes, tolerance: float) -> bool:
    if one == other or b"." not in one + other:
        return one == other
    try:
        return math.isclose(float(one), float(other), rel_tol=tolerance)
    except ValueError:
        return False


def measure(contender: Contender, work: Path, watch: bool) -> Sample:
    out, scratch = work / "out", work / "scratch"
    remove(out)
    remove(scratch)
    scratch.mkdir()
    with (
        tempfile.TemporaryFile() as stdout,
        tempfile.TemporaryFile() as stderr,
        tempfile.TemporaryFile() as start,
    ):
        # The shell notes when it has started, since that takes a tenth of the shortest runs.
        child = subprocess.Popen(
            [*BASH, f"echo $EPOCHREALTIME >&{start.fileno()}; {contender.command}"],
            pass_fds=[start.fileno()],
            cwd=work,
            env=os.environ | {"OUT": str(out), "SCRATCH": str(scratch)},
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
        )
        watcher = ScratchWatcher(scratch, child.pid)
        if watch:
            watcher.start()
        _, status, usage = os.wait4(child.pid, 0)
        end = time.time()
        start.seek(0)
        seconds = end - float(start.read())
        watcher.done.set()
        child.returncode = os.waitstatus_to_exitcode(status)
        stdout.seek(0)
        stderr.seek(0)
        if child.returncode != 0:
            tail = stderr.read()[-2000:].decode(errors="replace")
            raise Failure(f"{contender.name} failed\n$ {contender.command}\n{tail}")
        if contender.times_itself:
            seconds = float(stdout.read())
    return Sample(seconds, usage.ru_maxrss * 1024, watcher.peak)


class ScratchWatcher(threading.Thread):
    """Polls the space taken in a folder, by files that are open but have no name too."""

    def __init__(self, folder: Path, pid: int) -> None:
        super().__init__(daemon=True)
        self.folder = folder
        self.descriptors = Path(f"/proc/{pid}/fd")
        self.done = threading.Event()
        self.peak = 0

    def run(self) -> None:
        while not self.done.wait(0.2):
            sizes = {}
            # Files and the process itself may vanish at any moment.
            with suppress(OSError):
                for path in [*self.folder.rglob("*"), *self.descriptors.iterdir()]:
                    with suppress(OSError):
                        if path.resolve().is_relative_to(self.folder):
                            status = path.stat()
                            sizes[status.st_ino] = status.st_blocks * 512
            self.peak = max(self.peak, sum(sizes.values()))
