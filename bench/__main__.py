"""Races perk against stock perf. Each file of bench/cases adds to the cases through its CASES."""

import argparse
import importlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Callable

from bench.measure import ENOUGH_SECONDS, print_heading
from bench.workbench import BenchmarkError, Perf, Workbench

Case = Callable[[Workbench], None]

# It records for ten minutes of CPU time, and needs 12 GB.
ONLY_IF_NAMED = "growth"


def find_cases() -> dict[str, Case]:
    cases: dict[str, Case] = {}
    for path in sorted((Path(__file__).parent / "cases").glob("*.py")):
        cases |= importlib.import_module(f"bench.cases.{path.stem}").CASES
    return cases


def program(name: str) -> Path:
    path = shutil.which(name)
    if not path:
        raise argparse.ArgumentTypeError(f"cannot find the program {name}")
    return Path(path).absolute()


def stock_perf(name: str) -> Perf:
    path = program(name)
    printed = subprocess.run([path, "version"], capture_output=True, text=True).stdout
    version = re.match(r"perf version (\d+\.\d+)", printed)
    if not version:
        raise argparse.ArgumentTypeError(f"`{name} version` gives no version of perf")
    return Perf(path, version[1])


def parse_arguments(names: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench", description="Races perk against stock perf.")
    add = parser.add_argument
    add("cases", nargs="*", metavar="CASE", help=f"any of {', '.join(names)}")
    add("--scale", type=float, default=1, help="multiply the size of each recording by this")
    add("--runs", type=int, default=5, help=f"runs of a command, for up to {ENOUGH_SECONDS} s")
    add("--keep", type=Path, metavar="FOLDER", help="keep recordings here, and reuse those found")
    add("--perk", type=program, default="build/perk", metavar="PROGRAM")
    add(
        "--perf",
        type=stock_perf,
        action="append",
        metavar="PROGRAM",
        help="repeat it to race the fastest of several; the first one records (default: perf)",
    )

    arguments = parser.parse_args()
    if not arguments.perf:
        arguments = parser.parse_args([*sys.argv[1:], "--perf=perf"])
    if unknown := set(arguments.cases) - set(names):
        parser.error(f"there is no case {min(unknown)}; the cases are {', '.join(names)}")
    if arguments.scale <= 0 or arguments.runs <= 0:
        parser.error("--scale and --runs must be above 0")
    return arguments


def run_cases(bench: Workbench, cases: list[Case]) -> bool:
    tools = [*(perf.path for perf in bench.perfs), bench.perk]
    versions = (bench.run([tool, "version"]).strip() for tool in tools)
    print(f"{', '.join(versions)}, {len(os.sched_getaffinity(0))} CPUs; output to /dev/null")
    print(f"perf {bench.perfs[0].version} records, and stands for perf wherever none is named\n")
    print_heading()

    succeeded = True
    for case in cases:
        try:
            case(bench)
        except BenchmarkError as error:
            print(f"FAILED: {error}")
            succeeded = False
    return succeeded


def main() -> int:
    cases = find_cases()
    arguments = parse_arguments(list(cases))

    with tempfile.TemporaryDirectory(prefix="perk-bench-") as home:
        folder = (arguments.keep or Path(home)).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        bench = Workbench(
            arguments.perk, arguments.perf, folder, Path(home), arguments.scale, arguments.runs
        )
        names = arguments.cases or [name for name in cases if name != ONLY_IF_NAMED]
        return 0 if run_cases(bench, [cases[name] for name in names]) else 1


if __name__ == "__main__":
    sys.exit(main())
