"""The command line of scripts/test-hadoop."""

import argparse
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from . import cluster, differential, local, secure
from .common import HADOOP_ENV, REPO, Failure, run

STAGES = ["local", "cluster", "random"]
ON_REQUEST = ["secure"]


def parser() -> argparse.ArgumentParser:
    made = argparse.ArgumentParser(
        prog="scripts/test-hadoop",
        description="Holds mrkit to real Hadoop. Fails if Hadoop cannot be set up.",
    )
    add = made.add_argument
    known = f"{', '.join(STAGES)} (the default), or {', '.join(ON_REQUEST)}"
    add("stages", nargs="*", metavar="STAGE", help=known)
    add("--only", default="", metavar="REGEX", help="the checks whose names match REGEX")
    add("--seed", type=int, default=0, help="the number of the first random job (default 0)")
    add("--count", type=int, default=100, help="how many random jobs to run (default 100)")
    add("--bin-dir", type=Path, help="test these executables, and build none")
    return made


def attempt(name: str, check: Callable[[Path], object], parent: Path) -> bool:
    """Runs a check in a new folder, which is kept if it fails."""
    folder, start = Path(tempfile.mkdtemp(dir=parent, prefix="check")), time.monotonic()
    try:
        check(folder)
    except (Failure, subprocess.TimeoutExpired) as failure:
        print(f"FAIL {name}, in {folder}\n{failure}", flush=True)
        return False
    print(f"ok   {name} ({time.monotonic() - start:.1f} s)", flush=True)
    shutil.rmtree(folder)
    return True


def main() -> int:
    options = parser().parse_args()
    if unknown := set(options.stages) - set(STAGES + ON_REQUEST):
        parser().error(f"no stage is named {', '.join(unknown)}")
    # As an exception, so that the cluster is stopped on the way out.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    built = REPO / os.environ.get("CARGO_TARGET_DIR", "target") / "debug"
    os.environ["PATH"] = f"{(options.bin_dir or built).resolve()}:{os.environ['PATH']}"
    folder = Path(tempfile.mkdtemp(prefix="test-hadoop-"))
    stages = {
        "local": local.checks(),
        "cluster": cluster.checks(folder),
        "secure": secure.checks(folder),
        "random": differential.checks(folder, options.seed, options.count),
    }
    passed = []
    try:
        if not options.bin_dir:
            subprocess.run(["cargo", "build", "--locked", "--bins"], cwd=REPO, check=True)
        run([HADOOP_ENV, "setup"], REPO)
        for stage in options.stages or STAGES:
            with closing(stages[stage]) as checks:
                chosen = (check for check in checks if re.search(options.only, check[0]))
                passed += [attempt(*check, folder) for check in chosen]
    except (Failure, subprocess.SubprocessError) as failure:
        print(f"test-hadoop: {failure}", file=sys.stderr)
        return 1
    print(f"{sum(passed)} passed, {passed.count(False)} failed")
    if not passed or not all(passed):
        return 1
    shutil.rmtree(folder)
    return 0
