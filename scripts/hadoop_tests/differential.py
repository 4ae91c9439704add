"""Sends random Streaming jobs to Hadoop and to `mr-sim streaming`, and compares the results."""

import re
from functools import partial
from pathlib import Path

from . import random_jobs
from .common import Checks, Failure, Parts, expect, expect_same, parts, quoted, run
from .oracle import Oracle, oracle

COUNTERS = ["Map input records", "Map output records", "Reduce input groups"]
COUNTERS += ["Reduce output records"]


def checks(folder: Path, seed: int, count: int) -> Checks:
    with oracle(folder) as hadoop:
        for number in range(seed, seed + count):
            yield f"random job {number}", partial(compare, hadoop, str(number))


def compare(hadoop: Oracle, seed: str, folder: Path) -> None:
    job = random_jobs.make(seed, hadoop)
    (folder / "in").mkdir()
    for name, content in job.files.items():
        (folder / "in" / name).write_bytes(content)
    arguments = [*job.arguments(), "-input", str(folder / "in"), "-output"]
    status, counters = hadoop.run([*arguments, str(folder / "hadoop")])
    command = ["mr-sim", "streaming", *arguments, "ours"]
    try:
        expect(status == 0, f"Hadoop exited with {status}; see {hadoop.log}")
        ours = dict(re.findall(r"^\s*(.+)=(\d+)$", run(command, folder).stderr, re.MULTILINE))
        outputs = [parts(folder / "hadoop"), parts(folder / "ours")]
        if job.properties["mapreduce.job.reduces"] == "0":
            outputs = [in_any_order(output) for output in outputs]
        expect_same(*outputs)
        for name in COUNTERS:
            theirs, mine = counters.get(name), ours.get(name)
            expect(theirs == mine, f"{name}: Hadoop counted {theirs}, mr-sim {mine}")
    except Failure as failure:
        raise Failure(f"{failure}\n{quoted(command)}") from None


def in_any_order(output: Parts) -> Parts:
    """Which split gets which map number is not promised."""
    return dict(zip(output, sorted(output.values()), strict=True))
