"""Jobs and file commands on HDFS and YARN."""

import difflib
import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path

from . import faults
from .cases import CLICK_TOP, EACH_JOB, FLOW_SORT, FULL_JOIN, PARQUET, QUERIES, QUOTED_CELLS, Case
from .common import REPO, Checks, Words, expect, expect_same, parts, run
from .yarn import (
    CLUSTER,
    DIRECT,
    EVERY_STEP_A_JOB,
    FED,
    SMALL_SPLITS,
    expect_said,
    prepared,
    running,
)

LARGE_FLOW = Case("flow", "flow", rows=7000)
CHINESE_NAMES = replace(
    FULL_JOIN,
    options="--left 订单 --right '用户[1].csv' --on user_id=id",
    prepare=f"{FULL_JOIN.prepare}; cp -r in 订单; mv users.csv '用户[1].csv'",
)
# The first NameNode of the name service does not answer.
VIEW = {
    "fs.defaultFS": "viewfs://all",
    "fs.viewfs.mounttable.all.link./homes": "hdfs://service/user",
    "dfs.nameservices": "service",
    "dfs.ha.namenodes.service": "down,up",
    "dfs.namenode.rpc-address.service.down": "localhost:9001",
    "dfs.namenode.rpc-address.service.up": "localhost:9000",
    "dfs.client.failover.proxy.provider.service": (
        "org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider"
    ),
}


def checks(folder: Path) -> Checks:
    with running(folder):
        yield "the cluster has no interface but loopback", is_isolated
        for case in EACH_JOB:
            count = case.several if case.jobs in ("flow_province", "age_score") else 2
            yield f"{case.jobs} on YARN, both ways", partial(both_ways, case, count)
        yield "click_join,click_top on YARN, both ways", partial(both_ways, CLICK_TOP, 2)
        yield "Chinese names on YARN, both ways", partial(both_ways, CHINESE_NAMES, 1)
        yield "lines across blocks, both ways", partial(across_blocks, LARGE_FLOW)
        yield "quoted cells across blocks, both ways", partial(across_blocks, QUOTED_CELLS)
        for name, case in QUERIES.items():
            yield f"{name} on YARN, both ways", partial(both_ways, case, 2)
        yield "a partitioned Parquet table on YARN", parquet
        yield "a small last step runs in the client", small_last_step
        yield "run, sql and describe read HDFS", run_reads_hdfs
        yield "ViewFS and a name service", view_and_name_service
        yield from faults.checks()
        yield "the file commands' transcript on HDFS", transcript


def is_isolated(folder: Path) -> None:
    listed = run([*CLUSTER, "cat", "/proc/net/route"], folder).stdout.splitlines()[1:]
    expect(all(line.startswith("lo\t") for line in listed), f"it has routes: {listed}")
    ours, its = (run([*start, "readlink", "/proc/self/ns/net"], folder) for start in ([], CLUSTER))
    expect(ours.stdout != its.stdout, "it shares this machine's network")


def both_ways(case: Case, reducers: int | None, folder: Path, *extra: str | Path) -> list[str]:
    """Returns what each run says."""
    user, expected = prepared(case, reducers, folder)
    words = [*case.words(reducers), *EVERY_STEP_A_JOB, *extra]
    said = [user.submit(*words, *way, "-o", f"results/{way[1]}") for way in (DIRECT, FED)]
    user.expect_results(expected, "direct", "hadoop")
    return said


def across_blocks(case: Case, folder: Path) -> None:
    one_split_a_block: Words = ["-D", "mapreduce.input.fileinputformat.split.minsize=300000"]
    direct, fed = both_ways(case, 1, folder, *SMALL_SPLITS, *one_split_a_block, "--verbose")
    expect("runs again" not in direct, "the tasks did not find where their records start")
    for said in (direct, fed):
        counts = [int(line.split("=")[1]) for line in said.splitlines() if "Launched map" in line]
        expect(max(counts) > 2, f"the files were not cut: {counts} map tasks")


def parquet(folder: Path) -> None:
    user, expected = prepared(PARQUET, 1, folder)
    user.submit(*PARQUET.words(1), "-o", "results/out")
    user.expect_results(expected, "out")


def small_last_step(folder: Path) -> None:
    user, expected = prepared(FLOW_SORT, 2, folder)
    said = user.submit(*FLOW_SORT.words(2), "-o", "results/out")
    expect_said(said, "read the input directly", "flow_sort: its input is small")
    expect(said.count("Running job") == 1, f"it started other jobs:\n{said}")
    user.expect_results(expected, "out")


def run_reads_hdfs(folder: Path) -> None:
    case = replace(LARGE_FLOW, prepare="gzip in/2")
    user, expected = prepared(case, 2, folder)
    home = f"/user/{folder.name}"
    for number, path in enumerate([f"hdfs://{home}/in", f"hdfs://localhost:9000{home}/i?/[12]*"]):
        user.run("mr-sim", "run", "flow", "-i", path, "--reducers", "2", "-o", f"out{number}")
        expect_same(parts(folder / f"out{number}"), expected)
    said = user.run("mr-sim", "run", "flow", "-i", "hdfs:///none", status=1).stderr
    expect_said(said, "hdfs:///none does not exist")
    count = user.run("mr-sim", "sql", f"SELECT count(*) FROM 'hdfs://{home}/in'").stdout
    expect(count == f"{2 * case.rows}\n", f"sql counts {count} rows")
    user.run("mr-sim", "describe", f"hdfs://{home}/in")


def view_and_name_service(folder: Path) -> None:
    user, expected = prepared(LARGE_FLOW, 1, folder)
    path = f"viewfs://all/homes/{folder.name}/in"
    settings = [word for item in list(VIEW.items())[1:] for word in ("-D", "=".join(item))]
    user.submit("flow", "-i", path, "-o", "results/out", *DIRECT, *settings)
    user.expect_results(expected, "out")

    (folder / "conf").mkdir()
    properties = "".join(f'<property name="{name}" value="{VIEW[name]}"/>' for name in VIEW)
    (folder / "conf/core-site.xml").write_text(f"<configuration>{properties}</configuration>")
    # With no `hadoop` to ask, the variable names the configuration.
    alone: Words = ["env", "-i", "HADOOP_USER_NAME=ann", f"HADOOP_CONF_DIR={folder / 'conf'}"]
    user.run(*alone, str(shutil.which("mr-sim")), "run", "flow", "-i", path, "-o", "out")
    expect_same(parts(folder / "out"), expected)


def transcript(folder: Path) -> None:
    recorded = REPO / "fixtures/exec/files.txt"
    replayed = run([*CLUSTER, recorded.with_name("replay"), recorded], folder).stdout
    before, after = (text.splitlines(keepends=True) for text in (recorded.read_text(), replayed))
    difference = "".join(difflib.unified_diff(before, after, "recorded", "HDFS"))
    expect(not difference, difference)
