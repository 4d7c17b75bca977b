"""`script` and `report --stdio` on system calls, kernel allocations, timers and switches."""

import os
import subprocess
from itertools import zip_longest

from bench import recordings
from bench.measure import race_with_floor
from bench.workbench import BenchmarkError, Workbench

SAMPLES = 2_000_000
TRIAL_ROUNDS = 1000
EVENTS = (
    "raw_syscalls:sys_enter,raw_syscalls:sys_exit,kmem:kmem_cache_alloc,kmem:kmem_cache_free,"
    "sched:sched_switch,timer:hrtimer_start"
)


def tracepoints(bench: Workbench) -> None:
    if not os.access("/sys/kernel/tracing/events/sched/sched_switch/format", os.R_OK):
        print("tracepoints: skipped, since tracefs is not readable")
        return
    path = bench.folder / f"tracepoints-x{bench.scale:g}.data"

    def record(rounds: int) -> None:
        path.unlink(missing_ok=True)
        flags = ["-q", "--no-bpf-event", "--no-buildid-cache", "-m", "64M", "-e", EVENTS]
        program = bench.program("tracepoints.c")
        bench.run([bench.perf, "record", *flags, "-o", path, "--", program, str(rounds)])

    if not path.exists():
        record(TRIAL_ROUNDS)
        record(int(TRIAL_ROUNDS * SAMPLES * bench.scale / recordings.count_samples(bench, path)))
    recordings.announce(bench, "tracepoints", path)

    race_with_floor(bench, "script", ["script"], path)
    race_with_floor(bench, "report", ["report", "--stdio"], path)
    with bench.start([bench.perf, "script", "-i", path], subprocess.PIPE) as theirs:
        with bench.start([bench.perk, "script", "-i", path], subprocess.PIPE) as ours:
            for expected, actual in zip_longest(
                theirs.stdout or (), ours.stdout or (), fillvalue=b""
            ):
                if expected.split() != actual.split():
                    raise BenchmarkError(f"perf printed {expected!r}, and perk {actual!r}")


CASES = {"tracepoints": tracepoints}
