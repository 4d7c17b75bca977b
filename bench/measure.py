"""Times commands, and prints perf's and perk's figures side by side."""

import resource
import shutil
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from bench.workbench import BenchmarkError, Command, Workbench

# A command that has used this much time in all is not repeated: its noise is small beside it.
ENOUGH_SECONDS = 10

# A perf is stopped once it has taken this many times the best so far. The excess allows for noise.
PATIENCE = 1.2


@dataclass(frozen=True, order=True)
class Cost:
    wall_seconds: float
    cpu_seconds: float
    peak_megabytes: float


@dataclass(frozen=True, order=True)
class Rival:
    cost: Cost
    name: str


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure_once(bench: Workbench, command: Command, limit_seconds: float = 0) -> Cost:
    # A child's peak memory starts at its parent's, so the parent is GNU time and not Python.
    peak = bench.home / "peak"
    timer = ["time", "--format=%M", f"--output={peak}"]
    limit = ["timeout", "--signal=KILL", str(limit_seconds)] if limit_seconds else []
    wall, cpu = time.perf_counter(), children_cpu_seconds()
    bench.run([*limit, *timer, *command], stdout=subprocess.DEVNULL)
    wall, cpu = time.perf_counter() - wall, children_cpu_seconds() - cpu
    return Cost(wall, cpu, int(peak.read_text()) * 1024 / 1e6)


def measure(
    bench: Workbench, command: Command, empty_cache: bool = False, limit_seconds: float = 0
) -> Cost:
    """The cost of the run with the median wall time. The limit is for the first run."""
    costs: list[Cost] = []
    while len(costs) < bench.runs and sum(c.wall_seconds for c in costs) < ENOUGH_SECONDS:
        if empty_cache:
            shutil.rmtree(bench.cache, ignore_errors=True)
        costs.append(measure_once(bench, command, 0 if costs else limit_seconds))
    return sorted(costs)[(len(costs) - 1) // 2]


def fastest_perf(bench: Workbench, words: Command, launcher: Command = ()) -> Rival:
    """The newest goes first: where perfs differ by much, it is the faster."""
    finished: list[Rival] = []
    complaints = []
    for perf in sorted(bench.perfs, key=lambda perf: perf.release, reverse=True):
        limit = PATIENCE * min(finished).cost.wall_seconds if finished else 0
        try:
            cost = measure(bench, [*launcher, perf.path, *words], limit_seconds=limit)
            finished.append(Rival(cost, f"perf {perf.version}"))
        except BenchmarkError as error:
            complaints.append(str(error))
    if not finished:
        raise BenchmarkError("\n".join(complaints))
    return min(finished)


def measure_floor(bench: Workbench, command: Command, recording: Path) -> Cost:
    """One pass over the recording that writes as many bytes as the command does."""
    size = bench.run(["sh", "-c", '"$@" | wc -c', "sh", *command]).strip()
    return measure(bench, [bench.program("floor.c"), recording, size])


def print_heading() -> None:
    titles = ("wall time, s", "CPU time, s", "peak memory, MB")
    print(f"{'':30}" + "".join(f"{title:>26}" for title in titles))
    print(f"{'':30}" + f"{'rival':>10}{'perk':>8}{'ratio':>8}" * len(titles) + "  rival")


def print_row(label: str, rival: Rival, perk: Cost) -> None:
    def columns(theirs: float, ours: float, decimals: int) -> str:
        return f"{theirs:10.{decimals}f}{ours:8.{decimals}f}{theirs / ours:7.1f}x"

    print(
        f"  {label:28}"
        + columns(rival.cost.wall_seconds, perk.wall_seconds, 3)
        + columns(rival.cost.cpu_seconds, perk.cpu_seconds, 3)
        + columns(rival.cost.peak_megabytes, perk.peak_megabytes, 0)
        + f"  {rival.name}"
    )


def race_against(bench: Workbench, label: str, rival: Rival, command: Command) -> None:
    """Runs the command first with an empty cache folder, and then with a warm one."""
    print_row(f"{label}, empty cache", rival, measure(bench, command, empty_cache=True))
    print_row(f"{label}, warm cache", rival, measure(bench, command))


def race(bench: Workbench, label: str, words: Command, launcher: Command = ()) -> Rival:
    """Gives every perf and perk the same words."""
    rival = fastest_perf(bench, words, launcher)
    race_against(bench, label, rival, [*launcher, bench.perk, *words])
    return rival


def race_with_floor(bench: Workbench, label: str, words: Command, recording: Path) -> None:
    words = [*words, "-i", recording]
    rival = race(bench, label, words)
    print_row(f"{label}, floor", rival, measure_floor(bench, [bench.perk, *words], recording))
