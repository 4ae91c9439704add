"""Jobs and file commands on HDFS and YARN."""

import difflib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from .cases import CLICK_TOP, EACH_JOB, FLOW_SORT, FULL_JOIN, Case
from .common import HADOOP_ENV, REPO, Checks, Words, expect, expect_same, parts, run

CLUSTER: Words = [HADOOP_ENV, "cluster"]
# Its first attempt at part 1 writes some rows, and then kills the JVM that runs it.
DOOMED = """#!/bin/sh
case $mapreduce_task_attempt_id in
    *_r_000001_0) '{real}' "$@" | head -n 100; touch '{mark}'; kill -KILL $PPID; exit 1 ;;
esac
exec '{real}' "$@"
"""


@contextmanager
def running(folder: Path) -> Iterator[None]:
    os.environ["MRKIT_CLUSTER"] = str(folder / "cluster")
    try:
        run([HADOOP_ENV, "start"], folder)
        yield
    finally:
        run([HADOOP_ENV, "stop"], folder)


def checks(folder: Path) -> Checks:
    by_name = {case.jobs: case for case in EACH_JOB}
    with running(folder):
        yield "the cluster has no interface but loopback", is_isolated
        yield "flow,flow_sort on YARN, with a task killed", killed_task
        yield "flow_province on YARN", partial(submit, by_name["flow_province"], None)
        yield "click_join,click_top on YARN", partial(submit, CLICK_TOP, 2)
        yield "log_clean --geo on YARN", partial(submit, by_name["log_clean"], 2)
        yield "join on YARN", partial(submit, FULL_JOIN, 2)
        yield "a bad record on YARN", bad_record
        yield "the file commands' transcript on HDFS", transcript


def is_isolated(folder: Path) -> None:
    listed = run([*CLUSTER, "cat", "/proc/net/route"], folder).stdout.splitlines()[1:]
    expect(all(line.startswith("lo\t") for line in listed), f"it has routes: {listed}")
    ours, its = (run([*start, "readlink", "/proc/self/ns/net"], folder) for start in ([], CLUSTER))
    expect(ours.stdout != its.stdout, "it shares this machine's network")


def as_new_user(folder: Path) -> Words:
    """Copies the folder to a home of its own on HDFS, where relative paths then lead."""
    words: Words = [*CLUSTER, "env", f"HADOOP_USER_NAME={folder.name}"]
    small_blocks = ["-D", "dfs.blocksize=131072"]
    run([*words, "hadoop", "fs", *small_blocks, "-put", folder, f"/user/{folder.name}"], folder)
    return words


def submit(case: Case, reducers: int | None, folder: Path, *extra: str | Path) -> None:
    case.make_input(folder)
    user = as_new_user(folder)
    expected = case.expected(folder, reducers)
    # What is read from here on must come from HDFS.
    shutil.rmtree(folder / "in")
    run([*user, "mr-sim", "submit", *case.words(reducers), "-o", "results/out", *extra], folder)
    run([*user, "hadoop", "fs", "-get", "results"], folder)
    expect_same(parts(folder / "results/out"), expected)
    expect(os.listdir(folder / "results") == ["out"], "a temporary folder was left behind")


def killed_task(folder: Path) -> None:
    executables, mark = folder / "bin", folder / "killed"
    executables.mkdir()
    for name in ("flow_map", "flow_reduce", "flow_sort_map", "flow_sort_reduce"):
        real = shutil.which(name)
        script = DOOMED if name == "flow_sort_reduce" else "#!/bin/sh\nexec '{real}' \"$@\"\n"
        (executables / name).write_text(script.format(real=real, mark=mark))
        (executables / name).chmod(0o755)
    submit(FLOW_SORT, 2, folder, "--bin-dir", executables)
    expect(mark.exists(), "no task was killed")


def bad_record(folder: Path) -> None:
    case = Case("flow", "flow", prepare="echo 13800000000,12,oops >in/3")
    case.make_input(folder)
    user = as_new_user(folder)
    words = [*case.words(None), "-o", "out", "-D", "mapreduce.map.maxattempts=1"]
    said = run([*user, "mr-sim", "submit", *words], folder, status=1).stderr
    expect("13800000000,12,oops" in said, f"the record is not shown:\n{said}")
    run([*user, "hadoop", "fs", "-test", "-e", "out"], folder, status=1)


def transcript(folder: Path) -> None:
    recorded = REPO / "fixtures/exec/files.txt"
    replayed = run([*CLUSTER, recorded.with_name("replay"), recorded], folder).stdout
    before, after = (text.splitlines(keepends=True) for text in (recorded.read_text(), replayed))
    difference = "".join(difflib.unified_diff(before, after, "recorded", "HDFS"))
    expect(not difference, difference)
