"""Generated recordings that are large in one way, at a tenth of that size and at the whole."""

import sys
from pathlib import Path

from bench.measure import fastest_perf, measure, print_row
from bench.workbench import Workbench

TESTS = Path(__file__).resolve().parents[2] / "tests"
SIZES = {"mappings": 100_000, "threads": 10_000, "cpus": 520, "depth": 1000}
FACTOR = 10

# perf stops at 127 frames unless it is told otherwise.
COMMANDS = (["script", "--max-stack=1000"], ["report", "--stdio", "--max-stack=1000"])


def generate(bench: Workbench, shape: str, size: int) -> Path:
    path = bench.home / f"{shape}-{size}.data"
    python = ["env", f"PYTHONPATH={TESTS}", sys.executable, "-B"]
    bench.run([*python, "-m", "support.shapes", shape, str(size), path])
    return path


def race_shapes(bench: Workbench) -> None:
    for shape, full_size in SIZES.items():
        size = max(round(full_size * min(bench.scale, 1) / FACTOR), 2)
        small, large = generate(bench, shape, size), generate(bench, shape, size * FACTOR)
        print(f"{shape}: {size:,}, then perk alone with {size * FACTOR:,}")
        for words in COMMANDS:
            a, b = (measure(bench, [bench.perk, *words, "-i", path]) for path in (small, large))
            print_row(words[0], fastest_perf(bench, [*words, "-i", small]), a)
            print(
                f"    {FACTOR} times the size: {b.wall_seconds:.3f} s, "
                f"{b.wall_seconds / a.wall_seconds:.1f}x; {b.peak_megabytes:.0f} MB"
            )


CASES = {"shapes": race_shapes}
