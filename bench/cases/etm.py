"""Decoding a CoreSight trace of two CPUs, which repeat what a program did under an emulator."""

import shutil
import sys
from pathlib import Path

from bench.measure import race
from bench.scaling import print_scaling
from bench.workbench import Workbench

TESTS = Path(__file__).resolve().parents[2] / "tests"
COMPILER, EMULATOR = "aarch64-linux-gnu-gcc", "qemu-aarch64"
BRANCHES = 5_000_000


def decode(bench: Workbench) -> None:
    if not shutil.which(COMPILER) or not shutil.which(EMULATOR):
        print(f"etm: skipped; making the trace needs {COMPILER} and {EMULATOR}")
        return
    program, log, path = (bench.home / name for name in ("etm_workload", "etm.log", "etm.data"))
    flags = ["-O1", "-DROUNDS=400", "-nostdlib", "-static", "-Wl,-e,begin"]
    bench.run([COMPILER, *flags, TESTS / "programs" / "etm_workload.c", "-o", program])
    stepping = ["env", "QEMU_SINGLESTEP=1", "QEMU_ONE_INSN_PER_TB=1"]
    bench.run([*stepping, EMULATOR, "-d", "exec,nochain", "-D", log, program])
    python = ["env", f"PYTHONPATH={TESTS}", sys.executable, "-B", "-m", "support.etmbuild"]
    branches = int(bench.run([*python, str(round(BRANCHES * bench.scale)), program, log, path]))
    print(f"etm: {branches:,} branches, {path.stat().st_size / 1e6:,.0f} MB")

    for command in ["script", "--itrace=b"], ["report", "--stdio", "--itrace=i1000i"]:
        race(bench, command[0], [*command, "-i", path])
        print_scaling(bench, command[0], [*command, "-i", path])
    race(bench, "inject", ["inject", "--itrace=i1000il", "--strip", "-i", path, "-o", "out.data"])


CASES = {"etm": decode}
