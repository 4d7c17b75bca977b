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
    perf, perk = zip(*((time_once(bench.perf), time_once(bench.perk)) for _ in range(TURNS)))
    print(f"stat true: medians of {TURNS} turns each")
    for index, name in enumerate(("wall time", "CPU time")):
        theirs, ours = (statistics.median(turn[index] for turn in tool) for tool in (perf, perk))
        print(f"  {name:10} perf {theirs:5.1f} ms, perk {ours:4.1f} ms, {theirs / ours:.1f}x")


CASES = {"stat": stat_true}
