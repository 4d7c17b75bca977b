"""`mem report` on the generated recording of loads and stores that the case `c2c` uses."""

from bench import recordings
from bench.cases.c2c import SAMPLES, obtain
from bench.measure import race
from bench.workbench import BenchmarkError, Command, Workbench

RUNS: dict[str, Command] = {
    "report": [],
    "by function": ["-s", "mem,sym"],
}
FOLLOWED_RELEASE = [7, 2]  # older ones have other columns


def entries(text: str) -> list[str]:
    return [line for line in text.splitlines() if line and not line.startswith("#")]


def mem(bench: Workbench) -> None:
    path = obtain(bench, max(1000, int(SAMPLES * bench.scale)))
    words: Command = ["mem", "report", "--stdio", "-i", path]
    recordings.announce(bench, "mem", path)

    for perf in bench.perfs:
        if perf.release < FOLLOWED_RELEASE:
            continue
        if entries(bench.run([perf.path, *words])) != entries(bench.run([bench.perk, *words])):
            raise BenchmarkError(f"perf {perf.version} and perk differ on mem report")
        print(f"  perk's entries are those of perf {perf.version}")
    for label, flags in RUNS.items():
        race(bench, label, [*words, *flags])


CASES = {"mem": mem}
