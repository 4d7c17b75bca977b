"""`script` and `report --stdio` on system calls, kernel allocations, timers and switches."""

import os
import subprocess
from functools import partial
from itertools import zip_longest
from pathlib import Path
from typing import Callable

from bench import recordings
from bench.measure import race_with_floor
from bench.scaling import print_scaling
from bench.workbench import BenchmarkError, Command, Workbench

SAMPLES = 2_000_000
TRIAL_ROUNDS = 1000
MIXED = (
    "raw_syscalls:sys_enter,raw_syscalls:sys_exit,kmem:kmem_cache_alloc,kmem:kmem_cache_free,"
    "sched:sched_switch,timer:hrtimer_start"
)
# Recent kernels add the written bytes to sys_enter_write, in a format that is hard to parse.
READS_AND_WRITES = (
    "syscalls:sys_enter_write,syscalls:sys_exit_write,"
    "syscalls:sys_enter_read,syscalls:sys_exit_read"
)

Workload = Callable[[Workbench, int], Command]  # for so many rounds


def mixed_calls(bench: Workbench, rounds: int) -> Command:
    return [bench.program("tracepoints.c"), str(rounds)]


def small_copies(bench: Workbench, rounds: int) -> Command:
    return ["dd", "if=/dev/urandom", "of=/dev/null", "bs=7", f"count={rounds}"]


def obtain(bench: Workbench, name: str, events: str, workload: Workload) -> Path:
    path = bench.folder / f"{name}-x{bench.scale:g}.data"

    def record(rounds: int) -> None:
        path.unlink(missing_ok=True)
        flags = ["-q", "--no-bpf-event", "--no-buildid-cache", "-m", "64M", "-e", events]
        bench.run([bench.perf, "record", *flags, "-o", path, "--", *workload(bench, rounds)])

    if not path.exists():
        record(TRIAL_ROUNDS)
        record(int(TRIAL_ROUNDS * SAMPLES * bench.scale / recordings.count_samples(bench, path)))
    return path


def compare_lines(bench: Workbench, flags: Command) -> None:
    with bench.start([bench.perf, "script", *flags], subprocess.PIPE) as theirs:
        with bench.start([bench.perk, "script", *flags], subprocess.PIPE) as ours:
            for expected, actual in zip_longest(
                theirs.stdout or (), ours.stdout or (), fillvalue=b""
            ):
                if expected.split() != actual.split() and b"[FAILED TO PARSE]" not in expected:
                    raise BenchmarkError(f"perf printed {expected!r}, and perk {actual!r}")
    print(f"  perk agrees with perf {bench.perfs[0].version} on every line that perf can parse")


def read(name: str, events: str, workload: Workload, bench: Workbench) -> None:
    first_event = events.split(",")[0].replace(":", "/")
    if not os.access(f"/sys/kernel/tracing/events/{first_event}/format", os.R_OK):
        print(f"{name}: skipped, since {first_event} is not readable in tracefs")
        return
    path = obtain(bench, name, events, workload)
    recordings.announce(bench, name, path)

    race_with_floor(bench, "script", ["script"], path)
    race_with_floor(bench, "report", ["report", "--stdio"], path)
    print_scaling(bench, "script", ["script", "-i", path])
    print_scaling(bench, "report", ["report", "--stdio", "-i", path])
    compare_lines(bench, ["-i", path])


CASES = {
    "tracepoints": partial(read, "tracepoints", MIXED, mixed_calls),
    "syscalls": partial(read, "syscalls", READS_AND_WRITES, small_copies),
}
