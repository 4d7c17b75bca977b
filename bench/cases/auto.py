"""Unwinding while recording, beside perf's stack copies: file size and lost samples."""

import os
import re
from pathlib import Path

from bench.recordings import count_samples
from bench.workbench import BenchmarkError, Workbench

SECONDS = 4
LEAST_RATIO = 20


def record(bench: Workbench, tool: Path, mode: str, *flags: str) -> tuple[float, int]:
    """Keeps every CPU busy. Prints a row, and returns the bytes per sample and the number lost."""
    workload = bench.program("workload.cpp", "-std=c++17", "-fno-omit-frame-pointer")
    cpus = len(os.sched_getaffinity(0))
    path = bench.home / "auto.data"
    sampling = ["-q", "-e", "cpu-clock", "-F", "4000", "--call-graph", mode, *flags]
    cpu_seconds = SECONDS * bench.scale * min(cpus, 2)
    bench.run([tool, "record", *sampling, "-o", path, "--", workload, str(cpu_seconds), str(cpus)])

    samples, size = count_samples(bench, path), path.stat().st_size
    events = bench.run([bench.perf, "script", "-i", path, "--show-lost-events", "-G", "-F", "tid"])
    lost = sum(map(int, re.findall(r"PERF_RECORD_LOST lost (\d+)", events)))
    path.unlink()
    print(
        f"  {tool.name + ' ' + mode:12}{samples:10}{lost:8}{size / 1e6:10.1f}{size // samples:14}"
    )
    return size / samples, lost


def auto(bench: Workbench) -> None:
    print("record at 4 kHz with every CPU busy")
    print(f"  {'':12}{'samples':>10}{'lost':>8}{'file, MB':>10}{'bytes/sample':>14}")
    as_user = ["--user-callchains"] if os.geteuid() else []
    copied, _ = record(bench, bench.perf, "dwarf", "--no-bpf-event", "-N", *as_user)
    unwound, lost = record(bench, bench.perk, "auto")
    print(f"  a sample is {copied / unwound:.0f} times smaller with auto")
    if lost or copied < LEAST_RATIO * unwound:
        raise BenchmarkError(f"auto must lose nothing, and be {LEAST_RATIO} times smaller")


CASES = {"auto": auto}
