"""The recordings that cases read. Stock perf makes them."""

import os
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Callable

from bench.workbench import BenchmarkError, Command, Workbench

TRIAL_SECONDS = 2
MARGIN = 1.05


def search_engine(bench: Workbench, seconds: float) -> Command:
    return [bench.program("workload.cpp", "-std=c++17", "-fno-omit-frame-pointer"), str(seconds)]


@dataclass(frozen=True)
class Recording:
    name: str
    samples: int
    flags: str
    workload: Callable[[Workbench, float], Command] = search_engine  # for so many CPU seconds


# The periods are short so that recording is quick, yet long enough for the rings to keep up.
FLAT = Recording("flat", 2_000_000, "-e cpu-clock -c 15000")
FRAME_POINTERS = Recording("fp", 800_000, "-e cpu-clock -c 25000 --call-graph fp")
DWARF = Recording("dwarf", 80_000, "-e cpu-clock -c 125000 --call-graph dwarf")


def count_samples(bench: Workbench, path: Path) -> int:
    statistics = bench.run([bench.perf, "report", "--stats", "-i", path])
    found = re.search(r"SAMPLE events: +(\d+)", statistics)
    if not found:
        raise BenchmarkError(f"{path} has no samples")
    return int(found[1])


def record(bench: Workbench, recording: Recording, cpu_seconds: float, path: Path) -> int:
    """Returns the number of samples."""
    workload = recording.workload(bench, cpu_seconds)
    flags = ["-q", "--no-bpf-event", "--no-buildid-cache", *recording.flags.split()]
    if os.geteuid() != 0:
        # Recent kernels deny a user the kernel's half of a callchain, and perf 6.1 then gives up.
        flags.append("--user-callchains")
    path.unlink(missing_ok=True)
    bench.run([bench.perf, "record", *flags, "-o", path, "--", *workload])
    return count_samples(bench, path)


def obtain(bench: Workbench, recording: Recording) -> Path:
    """The path of the recording, which is made now unless the folder has it at this scale."""
    suffix = "" if bench.scale == 1 else f"-x{bench.scale:g}"
    path = bench.folder / f"{recording.name}{suffix}.data"
    if not path.exists():
        print(f"recording {path.name}", file=sys.stderr)
        # Machines deliver fewer samples than the period promises, so a short run finds the rate.
        unfinished = path.with_suffix(".part")
        wanted = recording.samples * bench.scale
        cpu_seconds = TRIAL_SECONDS * min(bench.scale, 1)
        while (samples := record(bench, recording, cpu_seconds, unfinished)) < wanted:
            cpu_seconds *= MARGIN * wanted / samples
        unfinished.rename(path)
    return path


def announce(bench: Workbench, name: str, path: Path) -> None:
    print(f"{name}: {count_samples(bench, path):,} samples, {path.stat().st_size / 1e6:,.0f} MB")
