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

from bench.workbench import BenchmarkError, Workbench

USER_FRAME_ADDRESS = re.compile(rb"^\t *[0-9a-f]{1,15} ")


@lru_cache(maxsize=1 << 16)
def comparable(line: bytes) -> bytes:
    return b" ".join(USER_FRAME_ADDRESS.sub(b"", line).split())


def script_lines(bench: Workbench, tool: Path, recording: Path) -> Iterator[bytes]:
    with bench.start([tool, "script", "--no-inline", "-i", recording], subprocess.PIPE) as process:
        assert process.stdout
        yield from map(comparable, process.stdout)
    if process.returncode != 0:
        raise BenchmarkError(f"{tool} script failed on {recording}")


def check_script(bench: Workbench, recording: Path) -> None:
    """The same samples in the same order, with the same frames."""
    outputs = (script_lines(bench, tool, recording) for tool in (bench.perf, bench.perk))
    for number, (theirs, ours) in enumerate(zip_longest(*outputs), 1):
        if theirs != ours:
            raise BenchmarkError(
                f"script differs at line {number}:\n  perf: {theirs!r}\n  perk: {ours!r}"
            )


def report_rows(bench: Workbench, tool: Path, recording: Path) -> Counter[str]:
    output = bench.run([tool, "report", "--stdio", "--no-inline", "-g", "none", "-i", recording])
    rows = (" ".join(line.split()) for line in output.splitlines())
    return Counter(row for row in rows if row and not row.startswith("#"))


def check_report(bench: Workbench, recording: Path) -> None:
    """The same rows with the same percentages."""
    theirs, ours = (report_rows(bench, tool, recording) for tool in (bench.perf, bench.perk))
    if theirs != ours:
        differences = [f"  perf: {row}" for row in list(theirs - ours)[:5]]
        differences += [f"  perk: {row}" for row in list(ours - theirs)[:5]]
        raise BenchmarkError("\n".join(["report differs:", *differences]))
