"""`script` with a plugin that looks up the name of every sample."""

from bench import recordings
from bench.measure import race
from bench.workbench import PROGRAMS, BenchmarkError, Command, Workbench

HEADERS = PROGRAMS.parents[1] / "include/perk/plugin"


def filter_by_name(bench: Workbench) -> None:
    path = recordings.obtain(bench, recordings.FLAT)
    plugin = bench.program("keep_malloc.c", "-shared", "-fPIC", f"-I{HEADERS}")
    words: Command = ["script", "-i", path, "--dlfilter", plugin]

    ours, theirs = (bench.run([tool, *words]).split() for tool in (bench.perk, bench.perf))
    if not ours or ours != theirs:
        raise BenchmarkError("perk and perf did not keep the same samples")
    race(bench, "script --dlfilter", words)


CASES = {"plugin": filter_by_name}
