"""Real Hadoop in one long-lived JVM; scripts/hadoop/Oracle.java is the other side."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .common import HADOOP_ENV, REPO, expect, streaming_jar


class Oracle:
    def __init__(self, process: subprocess.Popen[str], log: Path) -> None:
        self.process, self.log = process, log

    def ask(self, *words: bytes) -> str:
        assert self.process.stdin and self.process.stdout
        print(*(word.hex() for word in words), file=self.process.stdin, flush=True)
        answer: str = self.process.stdout.readline()
        if not answer:
            expect(False, f"Hadoop stopped:\n{self.log.read_text(errors='replace')[-4000:]}")
        return answer.rstrip("\n")

    def run(self, arguments: list[str]) -> tuple[int, dict[str, str]]:
        """A Streaming job's exit status and counters."""
        status, *counters = self.ask(b"run", *map(str.encode, arguments)).split("\t")
        return int(status), dict(counter.rsplit("=", 1) for counter in counters)

    def strictly_ordered(
        self, keys: list[bytes], separator: str, options: str
    ) -> dict[bytes, bool]:
        """Those of `keys` among which Hadoop's comparator leaves no choice, and whether each
        equals itself. The comparator is not a total order, and the order of ties is not promised.
        """
        words = [b"compare", separator.encode(), options.encode(), *keys]
        table = self.ask(*words).split()
        kept: list[int] = []
        for new, row in enumerate(table):
            pairs = [row[old] + table[old][new] for old in kept]
            place = pairs.count("><")
            if row[new] != "!" and pairs == ["><"] * place + ["<>"] * (len(kept) - place):
                kept.insert(place, new)
        return {keys[index]: table[index][index] == "=" for index in kept}


@contextmanager
def oracle(folder: Path) -> Iterator[Oracle]:
    log = folder / "hadoop.log"
    with (
        log.open("w") as errors,
        subprocess.Popen(
            [HADOOP_ENV, "local", "hadoop", REPO / "scripts/hadoop/Oracle.java"],
            cwd=folder,
            env={**os.environ, "HADOOP_CLASSPATH": str(streaming_jar())},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            text=True,
        ) as process,
    ):
        try:
            yield Oracle(process, log)
        finally:
            process.kill()
