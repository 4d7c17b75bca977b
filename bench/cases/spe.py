"""Decoding a generated Arm SPE trace of eight CPUs, which run the code of perk itself."""

import sys
from pathlib import Path

from bench.measure import race
from bench.scaling import print_scaling
from bench.workbench import Workbench

TESTS = Path(__file__).resolve().parents[2] / "tests"
RECORDS = 4_000_000
EVENTS = "--itrace=fmtaMi1i"  # all but `branch`, which perf 6.1 lacks


def decode(bench: Workbench) -> None:
    path, records = bench.home / "spe.data", round(RECORDS * bench.scale)
    python = ["env", f"PYTHONPATH={TESTS}", sys.executable, "-B"]
    bench.run([*python, "-m", "support.spe", str(records), bench.perk, path])
    print(f"spe: {records:,} records, {path.stat().st_size / 1e6:,.0f} MB")
    for command in ["report", "--stdio", "--no-children"], ["script"]:
        race(bench, command[0], [*command, EVENTS, "-i", path])
        print_scaling(bench, command[0], [*command, EVENTS, "-i", path])


CASES = {"spe": decode}
