"""How well perk uses more cores: the gain of a second job, and the share of its serial work."""

import os
import re
import subprocess

from bench.measure import measure
from bench.workbench import BenchmarkError, Command, Workbench

# The function of src/base/pool.c, in a folded stack. The compiler may add a suffix like ".isra.0".
IN_JOB = re.compile(r";run_job[.; ]")


def serial_share(folded: str) -> float:
    lines = [(line, int(line.rsplit(" ", 1)[1])) for line in folded.splitlines()]
    in_jobs = sum(weight for line, weight in lines if IN_JOB.search(line))
    if not in_jobs:
        raise BenchmarkError("no sample of perk is in run_job(); is the program stripped?")
    return 1 - in_jobs / sum(weight for _, weight in lines)


def profile_perk(bench: Workbench, words: Command) -> str:
    """Returns folded stacks. Frame pointers would lose those that pass through qsort() or zstd."""
    path = bench.home / "perk-itself.data"
    sampling = ["-q", "--call-graph", "auto", "-e", "cpu-clock", "-c", "200000"]
    record: Command = [bench.perk, "record", *sampling, "-o", path, "--", bench.perk, *words]
    bench.run(record, subprocess.DEVNULL)
    return bench.run([bench.perk, "export", "--format", "folded", "--no-inline", "-i", path])


def print_scaling(bench: Workbench, label: str, words: Command) -> None:
    if len(os.sched_getaffinity(0)) < 2:
        print(f"  {label}: --jobs is not compared, since there is only one CPU")
        return
    one, two = (measure(bench, [bench.perk, *words, "--jobs", jobs]).wall_seconds for jobs in "12")
    print(
        f"  {label}: {one:.3f} s with --jobs 1 and {two:.3f} s with 2, {one / two:.2f}x; "
        f"serial share {serial_share(profile_perk(bench, words)):.1%}"
    )
