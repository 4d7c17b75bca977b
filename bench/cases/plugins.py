"""`script` with plugins that resolve every sample: one keeps few of them, and one about half."""

from bench import agreement, recordings
from bench.measure import race
from bench.workbench import PROGRAMS, Command, Workbench

HEADERS = PROGRAMS.parents[1] / "include/perk/plugin"
RUNS = (
    (recordings.FLAT, "malloc"),
    (recordings.FLAT, "libraries"),
    (recordings.FRAME_POINTERS, "libraries"),
)


def filter_samples(bench: Workbench) -> None:
    for recording, kept in RUNS:
        path = recordings.obtain(bench, recording)
        plugin = bench.program(f"keep_{kept}.c", "-shared", "-fPIC", f"-I{HEADERS}")
        words: Command = ["-i", path, "--dlfilter", plugin]

        count = agreement.compare_script(bench, words).total()
        print(f"plugin: keeping the {count:,} samples of {recording.name} in {kept}")
        race(bench, "script", ["script", *words])


CASES = {"plugin": filter_samples}
