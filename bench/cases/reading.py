"""`script` and `report --stdio` on recordings without stacks, and with each kind of stack."""

from functools import partial

from bench import agreement, recordings
from bench.measure import race
from bench.workbench import Workbench


def read(recording: recordings.Recording, bench: Workbench) -> None:
    path = recordings.obtain(bench, recording)
    samples = recordings.count_samples(bench, path)
    print(f"{recording.name}: {samples:,} samples, {path.stat().st_size / 1e6:,.0f} MB")

    race(bench, "script", ["script", "-i", path])
    race(bench, "report", ["report", "--stdio", "-i", path])
    agreement.check(bench, path)


CASES = {
    recording.name: partial(read, recording)
    for recording in (recordings.FLAT, recordings.FRAME_POINTERS, recordings.DWARF)
}
