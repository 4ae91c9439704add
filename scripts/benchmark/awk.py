"""The jobs that fold, as mawk scripts."""

from collections.abc import Sequence
from dataclasses import dataclass

from .inputs import Data
from .model import Input


@dataclass(frozen=True)
class Fold:
    """Sums `amounts` by `key`; both are awk expressions."""

    name: str
    separator: str
    key: Sequence[str]
    amounts: Sequence[str]
    extra: str = '""'
    """What follows the sums s0, s1… in a row."""
    each: str = ""
    """A loop, if a line holds many records."""

    def mapper(self, data: Data) -> Input:
        body = f"{{ {self.each} print {', '.join([*self.key, *self.amounts])} }}"
        return self.script(data, "map", self.separator, body)

    def folding_mapper(self, data: Data) -> Input:
        """Keeps all its sums in memory, and prints them at the end."""
        key = " OFS ".join(self.key)
        adds = "; ".join(f"s{n}[k] += {amount}" for n, amount in enumerate(self.amounts))
        body = (
            f"{{ {self.each} {{ k = {key}; {adds} }} }}\nEND {{ for (k in s0) {self.row('[k]')} }}"
        )
        return self.script(data, "fold", self.separator, body)

    def reducer(self, data: Data) -> Input:
        width, sums = len(self.key), range(len(self.amounts))
        key = " OFS ".join(f"${n + 1}" for n in range(width))
        flush = f"if (NR > 1) {self.row('', self.extra)}"
        reset = " = ".join(f"s{n}" for n in sums)
        adds = "; ".join(f"s{n} += ${width + n + 1}" for n in sums)
        body = (
            f'{key} != k {{ {flush}; k = {key} ""; {reset} = 0 }}\n{{ {adds} }}\nEND {{ {flush} }}'
        )
        return self.script(data, "reduce", r"\t", body)

    def row(self, index: str, extra: str = '""') -> str:
        # mawk prints a number over 31 bits in full only with %.0f.
        sums = [f"s{n}{index}" for n in range(len(self.amounts))]
        form = "%s" + r"\t%.0f" * len(sums) + r"%s\n"
        return f'printf "{form}", k, {", ".join(sums)}, {extra}'

    def script(self, data: Data, role: str, separator: str, body: str) -> Input:
        text = f'BEGIN {{ FS = "{separator}"; OFS = "\\t" }}\n{body}\n'
        return data.script(f"{self.name}-{role}.awk", text)


RATE = r'(s0 ? sprintf("\t%.2f%%", int((s1 * 20000 + s0) / (2 * s0)) / 100) : "\tn/a")'

FOLDS = {
    fold.name: fold
    for fold in [
        Fold("wordcount", " ", ["$i"], ["1"], each="for (i = 1; i <= NF; i++)"),
        Fold("flow", r"\t", ["$2"], ["$(NF - 2)", "$(NF - 1)"], r'sprintf("\t%.0f", s0 + s1)'),
        Fold("ad_pv", r"\t", ["$4"], ["($3 == 1)"]),
        Fold("ad_ctr", r"\t", ["$4", "$1"], ["($3 == 1)", "($3 == 2)"], RATE),
        Fold("log_count", ",", ["$5", "$6"], ["1", "$4"]),
    ]
}
