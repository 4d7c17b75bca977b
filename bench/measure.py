"""Times commands, and prints perf's and perk's figures side by side."""

import os
import resource
import shutil
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from bench.workbench import Command, Workbench

# A command that has used this much time in all is not repeated: its noise is small beside it.
ENOUGH_SECONDS = 10


@dataclass(frozen=True, order=True)
class Cost:
    wall_seconds: float
    cpu_seconds: float
    peak_megabytes: float


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure_once(bench: Workbench, command: Command) -> Cost:
    # A child's peak memory starts at its parent's, so the parent is GNU time and not Python.
    peak = bench.home / "peak"
    wall, cpu = time.perf_counter(), children_cpu_seconds()
    bench.run(["time", "--format=%M", f"--output={peak}", *command], stdout=subprocess.DEVNULL)
    wall, cpu = time.perf_counter() - wall, children_cpu_seconds() - cpu
    return Cost(wall, cpu, int(peak.read_text()) * 1024 / 1e6)


def measure(bench: Workbench, command: Command, empty_cache: bool = False) -> Cost:
    """The cost of the run with the median wall time."""
    costs: list[Cost] = []
    while len(costs) < bench.runs and sum(c.wall_seconds for c in costs) < ENOUGH_SECONDS:
        if empty_cache:
            shutil.rmtree(bench.cache, ignore_errors=True)
        costs.append(measure_once(bench, command))
    return sorted(costs)[(len(costs) - 1) // 2]


def print_heading() -> None:
    titles = ("wall time, s", "CPU time, s", "peak memory, MB")
    print(f"{'':26}" + "".join(f"{title:>26}" for title in titles))
    print(f"{'':26}" + f"{'perf':>10}{'perk':>8}{'ratio':>8}" * len(titles))


def print_row(label: str, perf: Cost, perk: Cost) -> None:
    def columns(theirs: float, ours: float, decimals: int) -> str:
        return f"{theirs:10.{decimals}f}{ours:8.{decimals}f}{theirs / ours:7.1f}x"

    print(
        f"  {label:24}"
        + columns(perf.wall_seconds, perk.wall_seconds, 3)
        + columns(perf.cpu_seconds, perk.cpu_seconds, 3)
        + columns(perf.peak_megabytes, perk.peak_megabytes, 0)
    )


def race(bench: Workbench, label: str, words: Command, launcher: Command = ()) -> Cost:
    """Gives both tools the same words: perk first with an empty cache folder, then a warm one.

    Returns perf's cost.
    """
    perf = measure(bench, [*launcher, bench.perf, *words])
    perk = [*launcher, bench.perk, *words]
    print_row(f"{label}, empty cache", perf, measure(bench, perk, empty_cache=True))
    print_row(f"{label}, warm cache", perf, measure(bench, perk))
    return perf


def race_with_floor(bench: Workbench, label: str, words: Command, recording: Path) -> None:
    """Adds a row for one pass over the recording that writes as many bytes as perk does."""
    words = [*words, "-i", recording]
    perf = race(bench, label, words)
    size = bench.run(["sh", "-c", '"$@" | wc -c', "sh", bench.perk, *words]).strip()
    print_row(f"{label}, floor", perf, measure(bench, [bench.program("floor.c"), recording, size]))


def print_scaling(bench: Workbench, label: str, words: Command) -> None:
    """Compares one job with two. The serial share follows from Amdahl's law."""
    if len(os.sched_getaffinity(0)) < 2:
        print(f"  {label}: --jobs is not compared, since there is only one CPU")
        return
    one, two = (measure(bench, [bench.perk, *words, "--jobs", jobs]) for jobs in "12")
    gain = one.wall_seconds / two.wall_seconds
    print(
        f"  {label}: {one.wall_seconds:.3f} s with --jobs 1 and {two.wall_seconds:.3f} s with 2, "
        f"{gain:.2f}x; serial share {min(max(2 / gain - 1, 0), 1):.0%}"
    )
