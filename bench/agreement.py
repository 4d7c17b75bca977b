"""Checks that perk and perf say the same about a recording, so that a race between them is fair.

Whitespace does not count, nor do the addresses of user frames, which perf 6.1 gives as offsets in
the file. Inlined frames are left out, as the tools name them and share out their time differently.
"""

import re
import subprocess
from collections import Counter
from functools import lru_cache
from itertools import zip_longest
from pathlib import Path
from typing import Iterator

from bench.workbench import BenchmarkError, Command, Workbench

# The share of samples whose frames may conflict. perf can unwind into garbage, and names a call
# that ends a function after the next function.
TOLERATED_CONFLICTS = 0.005
ROUNDING_PERCENT = 0.011

USER_FRAME_ADDRESS = re.compile(rb"^\t *[0-9a-f]{1,15} ")
NO_NAME = re.compile(rb"\[unknown\] \(|(?<!\S)@plt\+")
SYMBOL = re.compile(rb"(?:^| [0-9a-f]{6,16} )(.*) \([^()]*\)$")
REPORT_ROW = re.compile(r"^((?: +[\d.]+%)+) +(\S.*)", re.MULTILINE)

Sample = list[bytes]


@lru_cache(maxsize=1 << 16)
def comparable(line: bytes) -> bytes:
    return b" ".join(USER_FRAME_ADDRESS.sub(b"", line).split())


def naming_flags(bench: Workbench) -> list[str]:
    """perf 7.2 can be built to show C++ names with their parameters, unlike 6.1 and perk."""
    return ["--no-inline", *(["--no-demangle"] if bench.perfs[0].release > [6, 1] else [])]


def samples(bench: Workbench, tool: Path, flags: Command) -> Iterator[Sample]:
    """Each sample as its first line and a line for each frame."""
    with bench.start([tool, "script", *naming_flags(bench), *flags], subprocess.PIPE) as process:
        sample: Sample = []
        for line in process.stdout or ():
            if sample and not line.startswith(b"\t"):
                yield sample
                sample = []
            if line != b"\n":
                sample.append(comparable(line))
        if sample:
            yield sample
    if process.returncode != 0:
        raise BenchmarkError(f"{tool} script failed with {flags}")


def without_symbol(line: bytes) -> bytes:
    symbol = SYMBOL.search(line)
    return line[: symbol.start(1)] + line[symbol.end(1) :] if symbol else line


def says_more(theirs: Sample, ours: Sample) -> bool:
    """Whether perk only names what perf cannot, or unwinds past where perf gives up."""
    return len(ours) >= len(theirs) and all(
        a == b or (NO_NAME.search(a) and without_symbol(a) == without_symbol(b))
        for a, b in zip(theirs, ours)
    )


def side_by_side(theirs: Sample | None, ours: Sample | None) -> str:
    return "".join(
        f"\n  {tool}: " + b"\n        ".join(sample or [b"nothing"]).decode(errors="replace")
        for tool, sample in (("perf", theirs), ("perk", ours))
    )


def compare_script(bench: Workbench, flags: Command) -> Counter[str]:
    """Requires the same samples in the same order, and counts them by how their frames compare."""
    counts: Counter[str] = Counter()
    example = ""
    outputs = (samples(bench, tool, flags) for tool in (bench.perf, bench.perk))
    for theirs, ours in zip_longest(*outputs):
        if theirs == ours:
            counts["identical"] += 1
        elif not theirs or not ours or without_symbol(theirs[0]) != without_symbol(ours[0]):
            raise BenchmarkError(f"script gives different samples:{side_by_side(theirs, ours)}")
        elif says_more(theirs, ours):
            counts["fuller in perk"] += 1
        else:
            counts["in conflict"] += 1
            example = side_by_side(theirs, ours)
    if not counts:
        raise BenchmarkError("script printed no sample")
    if counts["in conflict"] > TOLERATED_CONFLICTS * counts.total():
        raise BenchmarkError(f"{counts['in conflict']} samples differ in their frames:{example}")
    return counts


def percentages(bench: Workbench, tool: Path, recording: Path) -> dict[tuple[str, int], float]:
    """Each figure by its row and column. Of rows with one name, the largest stands for all."""
    flags = ["--stdio", *naming_flags(bench), "-g", "none"]
    output = bench.run([tool, "report", *flags, "-i", recording])
    # perf gives an unmapped caller the level of the first sample that had it in its stack.
    output = re.sub(r"(\[unknown\] +)\[k\]", r"\1[.]", output)
    # perf 7.2 can mark the kernel's functions as user code.
    output = re.sub(r"(\[kernel\.kallsyms\] +)\[\.\]", r"\1[k]", output)
    figures: dict[tuple[str, int], float] = {}
    for columns, name in REPORT_ROW.findall(output):
        for column, figure in enumerate(columns.replace("%", "").split()):
            key = (" ".join(name.split()), column)
            figures[key] = max(figures.get(key, 0), float(figure))
    if not figures:
        raise BenchmarkError(f"{tool} report printed no rows")
    return figures


def compare_report(bench: Workbench, recording: Path, tolerance: float) -> None:
    theirs, ours = (percentages(bench, tool, recording) for tool in (bench.perf, bench.perk))
    for key in sorted(theirs.keys() | ours.keys()):
        a, b = theirs.get(key, 0), ours.get(key, 0)
        if abs(a - b) > tolerance:
            raise BenchmarkError(f"report gives {key[0]} {a}% in perf and {b}% in perk")


def check(bench: Workbench, recording: Path) -> None:
    counts = compare_script(bench, ["-i", recording])
    # A percentage can move only by the share of the samples that are not identical.
    unlike = 1 - counts["identical"] / counts.total()
    compare_report(bench, recording, 100 * unlike + ROUNDING_PERCENT)
    summary = ", ".join(f"{count:,} {verdict}" for verdict, count in counts.most_common())
    print(f"  perk agrees with perf {bench.perfs[0].version}; samples: {summary}")
