"""perk alone, on recordings of the usual size and of ten times that."""

from dataclasses import replace

from bench import recordings
from bench.measure import measure
from bench.workbench import Workbench

FACTOR = 10


def grow(bench: Workbench) -> None:
    for recording in recordings.FLAT, recordings.FRAME_POINTERS, recordings.DWARF:
        small = recordings.obtain(bench, recording)
        large = recordings.obtain(replace(bench, scale=bench.scale * FACTOR), recording)
        factor = recordings.count_samples(bench, large) / recordings.count_samples(bench, small)
        print(f"{recording.name}: {factor:.1f}x the samples, {large.stat().st_size / 1e6:,.0f} MB")
        for words in ["script"], ["report", "--stdio"]:
            a, b = (measure(bench, [bench.perk, *words, "-i", path]) for path in (small, large))
            print(
                f"  {words[0]}: {a.wall_seconds:.3f} s to {b.wall_seconds:.3f} s, "
                f"{b.wall_seconds / a.wall_seconds:.1f}x; "
                f"{a.peak_megabytes:.0f} MB to {b.peak_megabytes:.0f} MB"
            )


CASES = {"growth": grow}
