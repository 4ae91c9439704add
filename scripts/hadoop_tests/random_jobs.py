"""Random Streaming jobs whose output Hadoop's promises settle to the byte."""

import gzip
from dataclasses import dataclass, field
from random import Random

from .oracle import Oracle

LIB = "org.apache.hadoop.mapred.lib."
SEPARATORS = ["\t", "\t", "\t", ",", ".", " ", "|", "::", "ab", "，"]
WORDS = [b"", b"a", b"b", b"ab", b"A", b"Zoo", b"a b", b" x", b"\xff", b"\xd6\xd0", b"\x00"]
WORDS += [word.encode() for word in ["中", "中文", "é", "😀", "http://example.com/long/prefix"]]
ODD_NUMBERS = b"0 -0 00 007 1.0 1.50 01.5 .5 -.5 5. +5 1e3 30kg - . 0.0 -0.10 1,000".split()
OLD_NAMES = {
    "mapreduce.job.reduces": "mapred.reduce.tasks",
    "mapreduce.job.output.key.comparator.class": "mapred.output.key.comparator.class",
    "mapreduce.map.output.key.field.separator": "map.output.key.field.separator",
    "mapreduce.partition.keypartitioner.options": "mapred.text.key.partitioner.options",
    "mapreduce.partition.keycomparator.options": "mapred.text.key.comparator.options",
    "mapreduce.output.textoutputformat.separator": "mapred.textoutputformat.separator",
    "mapreduce.input.fileinputformat.split.minsize": "mapred.min.split.size",
}
# Prints its split, then each line with its number in the split.
SHOW_SPLIT = "sh -c 'echo $map_input_start+$map_input_length; cat -n'"
SUM = """awk -F '\t' '$1 "" != k { if (NR > 1) print k FS s; k = $1 ""; s = 0 } """
SUM += """{ s += $2 } END { if (NR) print k FS s }'"""


@dataclass
class Job:
    random: Random
    files: dict[str, bytes] = field(default_factory=dict)
    properties: dict[str, str] = field(default_factory=dict)
    options: list[str] = field(default_factory=list)

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def maybe(self, probability: float, name: str, value: object) -> None:
        if self.chance(probability):
            self.properties[name] = str(value)

    def field(self) -> bytes:
        kind = self.random.random()
        if kind < 0.35:
            return self.random.choice(WORDS)
        if kind < 0.5:
            return self.random.choice(ODD_NUMBERS)
        if kind < 0.65:
            return b"%.2f" % self.random.uniform(-20, 120)
        return b"%d" % self.random.randint(-3, self.random.choice([4, 30, 10**22]))

    def lines(self, separator: str, most: int) -> list[bytes]:
        width = self.random.randint(2, 5)
        widths = [self.random.randint(1, 5) if self.chance(0.15) else width for _ in range(most)]
        rows = ([self.field() for _ in range(count)] for count in widths)
        return [separator.encode().join(row) for row in rows][: self.random.randint(0, most * 2)]

    def key_specs(self, letters: list[str]) -> str:
        def position(number: int) -> str:
            offset = f".{self.random.randint(1, 3)}" if self.chance(0.2) else ""
            return f"{number}{offset}"

        specs = []
        for _ in range(self.random.randint(1, 3)):
            first = self.random.choice([1, 1, 1, 2, 2, 3])
            last = first + self.random.choice([0, 0, 0, 1, 2])
            start, end = position(first), position(last)
            end = f",{end}" if self.chance(0.8) else ""
            specs.append(f"-k{start}{end}{self.random.choice(letters)}")
        return " ".join(specs)

    def save(self, lines: list[bytes], ends: list[bytes], packed: float = 0.15) -> None:
        """Deal the lines into files, and pick a split size."""
        count = self.random.randint(1, 3)
        for number in range(count):
            text = b"".join(line + self.random.choice(ends) for line in lines[number::count])
            text = text.removesuffix(ends[0]) if self.chance(0.3) else text
            text = b"\xef\xbb\xbf" + text if self.chance(0.1) else text
            if self.chance(packed):
                self.files[f"{number}.gz"] = gzip.compress(text)
            else:
                self.files[f"{number}.txt"] = text
        size = sum(map(len, self.files.values()))
        self.maybe(0.7, "fs.local.block.size", self.random.randint(size // 7 + 4, size // 2 + 9))
        self.maybe(0.15, "mapreduce.input.fileinputformat.split.minsize", size // 3)

    def arguments(self) -> list[str]:
        words = []
        for name, value in self.properties.items():
            words += ["-D", f"{OLD_NAMES.get(name, name) if self.chance(0.3) else name}={value}"]
        return words + self.options


def shuffled(job: Job, oracle: Oracle) -> None:
    """Separators, key fields, partitioners and comparators."""
    random, properties = job.random, job.properties
    separator, key_fields = random.choice(SEPARATORS), random.choice([1, 2, 2, 3, 4])
    if separator != "\t":
        properties["stream.map.output.field.separator"] = separator
    properties["stream.num.map.output.key.fields"] = str(key_fields)
    properties["mapreduce.job.reduces"] = str(random.choice([1, 1, 2, 3, 4, 7]))
    # Under a long separator, Hadoop's slices run past the key into whatever lies behind it.
    slicer = separator if len(separator.encode()) == 1 and job.chance(0.85) else "\t"
    properties["mapreduce.map.output.key.field.separator"] = slicer

    # One line for each key, since the order of a key's values is not promised.
    cut = separator.encode()
    line_of = {cut.join(line.split(cut)[:key_fields]): line for line in job.lines(separator, 60)}
    may_repeat = {key: True for key in line_of if len(key) < 128}
    if job.chance(0.7):
        # Of a few sets of options, the first that tells a fair share of the keys apart.
        keys = list(may_repeat)
        for _ in range(8):
            specs = job.key_specs(["", "", "n", "n", "r", "nr"]) if job.chance(0.9) else "-r"
            options = specs + random.choice(["", "", "", " -n", " -r", " -nr"])
            may_repeat = oracle.strictly_ordered(keys, slicer, options)
            if len(may_repeat) * 4 >= len(keys):
                break
        properties["mapreduce.partition.keycomparator.options"] = options
        properties["mapreduce.job.output.key.comparator.class"] = LIB + "KeyFieldBasedComparator"
    lines = [line_of[key] for key in may_repeat]
    lines += [line_of[key] for key in may_repeat if may_repeat[key] and job.chance(0.3)] * 2
    random.shuffle(lines)
    # A line end that is added or lost at an empty line would change the keys.
    job.save(lines, [b"\n", b"\r\n"] if b"" in lines else [b"\n", b"\n", b"\r\n", b"\r"])

    job.options += ["-mapper", "cat"]
    if job.chance(0.6):
        job.options += ["-partitioner", LIB + "KeyFieldBasedPartitioner"]
        job.maybe(0.7, "mapreduce.partition.keypartitioner.options", job.key_specs([""]))
        job.maybe(0.2, "num.key.fields.for.partition", random.randint(1, 3))
    if job.chance(0.8):
        job.options += ["-reducer", random.choice(["cat", "cat", "uniq -c", "cat -n", "wc -l"])]
        job.maybe(0.3, "stream.reduce.input.field.separator", random.choice(SEPARATORS))
        job.maybe(0.3, "stream.reduce.output.field.separator", random.choice(SEPARATORS))
        job.maybe(0.3, "stream.num.reduce.output.key.fields", random.randint(0, 4))
        job.maybe(0.15, "stream.reduce.output", "keyonlytext")
        job.maybe(0.1, "stream.reduce.input", "keyonlytext")
    job.maybe(0.25, "mapreduce.output.textoutputformat.separator", random.choice(SEPARATORS))
    if job.chance(0.15):
        job.options.append("-lazyOutput")


def split(job: Job, _: Oracle) -> None:
    """Input formats, line ends and splits, seen by a job with no reducer."""
    random = job.random
    separator, ends = random.choice(SEPARATORS), [b"\n", b"\r\n", b"\r", b"\n\n"]
    kind = random.choice(["text", "text", "delimiter", "key-value", "n-line"])
    if kind == "delimiter":
        delimiter = random.choice([";", "<>", "END", "。"])
        job.properties["textinputformat.record.delimiter"] = delimiter
        ends = [delimiter.encode()]
    lines = job.lines(separator, 25)
    job.save(lines, ends, packed=0 if kind == "n-line" else 0.15)
    if kind == "key-value":
        job.options += ["-inputformat", "KeyValueTextInputFormat"]
        job.maybe(0.7, "mapreduce.input.keyvaluelinerecordreader.key.value.separator", separator)
    elif kind == "n-line":
        job.options += ["-inputformat", LIB + "NLineInputFormat"]
        job.properties["mapreduce.input.lineinputformat.linespermap"] = str(random.randint(3, 9))
    elif kind == "text" and job.chance(0.2):
        # Where a split ends within a line that is too long, Hadoop may read its tail as a record.
        job.properties.pop("fs.local.block.size", None)
        most = str(random.randint(8, 40))
        job.properties["mapreduce.input.linerecordreader.line.maxlength"] = most
    job.maybe(0.4, "stream.map.input.ignoreKey", random.choice(["true", "false"]))
    job.maybe(0.3, "stream.map.input.field.separator", random.choice(SEPARATORS))
    job.maybe(0.3, "stream.map.output.field.separator", random.choice(SEPARATORS))
    job.maybe(0.3, "stream.num.map.output.key.fields", random.randint(0, 3))
    job.maybe(0.2, "stream.map.output", "keyonlytext")
    job.properties["mapreduce.job.reduces"] = "0"
    job.options += ["-mapper", SHOW_SPLIT]


def folded(job: Job, _: Oracle) -> None:
    """Keys with many different values, under reducers and combiners that ignore their order."""
    random = job.random
    keys = [key for _ in range(random.randint(1, 12)) if b"\0" not in (key := job.field())]
    if job.chance(0.5):
        kinds = ["LongValueSum", "LongValueMax", "LongValueMin", "DoubleValueSum"]
        kinds += ["UniqValueCount", "StringValueMax", "StringValueMin", "ValueHistogram"]
        keys = [f"{random.choice(kinds)}:".encode() + key for key in keys]
        job.options += ["-reducer", "aggregate"]
    else:
        job.options += ["-reducer", SUM] + (["-combiner", SUM] if job.chance(0.7) else [])
    lines = [b"%s\t%d" % (key, random.randint(-9, 99)) for key in keys * random.randint(1, 9)]
    random.shuffle(lines)
    job.save(lines, [b"\n"])
    job.properties["mapreduce.job.reduces"] = str(random.randint(1, 5))
    job.options += ["-mapper", "cat"]


def make(seed: str, oracle: Oracle) -> Job:
    job = Job(Random(seed))
    job.random.choices([shuffled, split, folded], [6, 3, 1])[0](job, oracle)
    return job
