"""`c2c report` on a generated recording of loads and stores, with planted sharing."""

import sys
from pathlib import Path

from bench import recordings
from bench.measure import measure, race
from bench.workbench import BenchmarkError, Command, Workbench

TESTS = Path(__file__).resolve().parents[2] / "tests"
SAMPLES = 1_000_000
FACTOR = 10
ADDED_SECTION = "\n# Variables in the shared lines"
WORDS: Command = ["c2c", "report", "--stdio"]


def obtain(bench: Workbench, samples: int, *features: str) -> Path:
    """Without the kernel's samples, to which perf gives the names of the running kernel."""
    path = bench.folder / ("-".join(["c2c", str(samples), *features]) + ".data")
    python = ["env", f"PYTHONPATH={TESTS}", sys.executable, "-B", "-m", "support.accesses"]
    if not path.exists():
        bench.run([*python, "intel", str(samples), path, "user", *features])
    return path


def c2c(bench: Workbench) -> None:
    samples = max(1000, int(SAMPLES * bench.scale))
    flat = obtain(bench, samples)
    recordings.announce(bench, "c2c", flat)

    for label, path in {"report": flat, "with stacks": obtain(bench, samples, "stacks")}.items():
        words: Command = [*WORDS, "-i", path]
        theirs, ours = (bench.run([tool, *words]) for tool in (bench.perf, bench.perk))
        if theirs != ours.partition(ADDED_SECTION)[0]:
            raise BenchmarkError(f"perf and perk differ on c2c report -i {path.name}")
        race(bench, label, words)
    print(f"  perk's tables are those of perf {bench.perfs[0].version}")

    cost = measure(bench, [bench.perk, *WORDS, "-i", obtain(bench, FACTOR * samples)])
    print(f"  {FACTOR} times the samples: {cost.wall_seconds:.3f} s, {cost.peak_megabytes:.0f} MB")


CASES = {"c2c": c2c}
