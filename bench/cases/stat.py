"""The fixed cost of `stat`, on a command that does nothing."""

import os
import statistics
import time
from pathlib import Path

from bench.workbench import Workbench

TURNS = 101


def time_once(tool: Path | str) -> tuple[float, float]:
    """Wall and CPU time in milliseconds. A wrapper such as GNU time would cost as much as perk."""
    quiet = [(os.POSIX_SPAWN_OPEN, 2, os.devnull, os.O_WRONLY, 0)]
    start = time.perf_counter()
    pid = os.posix_spawnp(tool, (tool, "stat", "true"), {"PATH": os.defpath}, file_actions=quiet)
    _, status, usage = os.wait4(pid, 0)
    if status:
        raise SystemExit(f"'{tool} stat true' failed")
    return 1000 * (time.perf_counter() - start), 1000 * (usage.ru_utime + usage.ru_stime)


def stat_true(bench: Workbench) -> None:
    tools = [bench.perk, *(perf.path for perf in bench.perfs)]
    turns = [[time_once(tool) for tool in tools] for _ in range(TURNS)]
    perk, *perfs = ([statistics.median(times) for times in zip(*runs)] for runs in zip(*turns))
    fastest, version = min(zip(perfs, (perf.version for perf in bench.perfs)))

    print(f"stat true: medians of {TURNS} turns each, against perf {version}")
    for name, theirs, ours in zip(("wall time", "CPU time"), fastest, perk):
        print(f"  {name:10} perf {theirs:5.1f} ms, perk {ours:4.1f} ms, {theirs / ours:.1f}x")


CASES = {"stat": stat_true}
