"""Decoding an Intel PT trace of `sort`, which is single-stepped once and then repeated."""

import random
import sys
from itertools import zip_longest
from pathlib import Path

from bench.measure import race
from bench.scaling import print_scaling
from bench.workbench import BenchmarkError, Workbench

BRANCHES = 20_000_000
SORTED_LINES = 1000


def step_sort(bench: Workbench) -> Path:
    flow = bench.folder / "sort.flow"
    if not flow.exists():
        print("single-stepping sort", file=sys.stderr)
        lines, unfinished = bench.home / "lines", flow.with_suffix(".part")
        numbers = random.Random(1).sample(range(SORTED_LINES), SORTED_LINES)
        lines.write_text("".join(f"{number}\n" for number in numbers))
        bench.run([bench.perk.with_name("pt_step"), unfinished, "sort", "--parallel=1", lines])
        unfinished.rename(flow)
    return flow


def check_one_pass(bench: Workbench, encoder: Path, flow: Path) -> None:
    path, truth = bench.home / "once.data", bench.home / "once.truth"
    bench.run([encoder, "--timed", f"--truth={truth}", flow, path])
    expected = truth.read_text().splitlines()
    for tool in bench.perf, bench.perk:
        output = bench.run([tool, "script", "--itrace=be", "-F", "flags,ip,addr", "-i", path])
        output = output.replace("tr strt jmp", "tr strt")  # as perf 7.2 words it
        rows = (" ".join(row.replace("=>", "").split()) for row in output.splitlines())
        for row, true_row in zip_longest(rows, expected):
            if row != true_row:
                raise BenchmarkError(f"{tool} gives `{row}` where sort did `{true_row}`")
    print(f"  both tools find all {len(expected):,} branches of one pass")


def decode(bench: Workbench) -> None:
    encoder = bench.perk.with_name("pt_encode")
    if not encoder.exists():
        print("pt: skipped; making the trace needs x86-64, libzydis-dev and libipt-dev")
        return
    flow, path = step_sort(bench), bench.home / "pt.data"
    branches = round(BRANCHES * bench.scale)
    counts = bench.run([encoder, "--timed", f"--branches={branches}", flow, path]).strip()
    print(f"pt: {counts}, {path.stat().st_size / 1e6:,.0f} MB")

    drop = bench.program("drop_everything.c", "-shared", "-fPIC")
    race(bench, "script", ["script", "--itrace=b", "-i", path])
    race(bench, "report", ["report", "--itrace=i1000i", "--stdio", "-i", path])
    race(bench, "delivery", ["script", "--itrace=b", "--dlfilter", drop, "-i", path])
    print_scaling(bench, "script", ["script", "--itrace=b", "-i", path])
    print_scaling(bench, "report", ["report", "--itrace=i1000i", "--stdio", "-i", path])
    check_one_pass(bench, encoder, flow)


CASES = {"pt": decode}
