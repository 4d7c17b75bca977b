"""The commands other than `script` and `report --stdio`, and the library's callbacks."""

from bench import recordings
from bench.measure import fastest_perf, measure, measure_floor, print_row, race, race_against
from bench.workbench import BenchmarkError, Command, Workbench

FORMATS = ("folded", "pprof", "firefox", "perfetto", "jsonl")


def inspect(bench: Workbench) -> None:
    path = recordings.obtain(bench, recordings.FRAME_POINTERS)
    recordings.announce(bench, "inspect", path)

    race(bench, "report -D", ["report", "-D", "-i", path])
    race(bench, "report --stats", ["report", "--stats", "-i", path])
    race(bench, "buildid-list -H", ["buildid-list", "-H", "-i", path])
    perf = race(bench, "inject -b", ["inject", "-b", "-i", path, "-o", "copy.data"])
    copy = ["dd", f"if={path}", "of=copy.data", "bs=128K"]
    print_row("inject -b, floor", perf, measure(bench, copy))
    for written in bench.home.glob("copy.data*"):
        written.unlink()


def analyse(bench: Workbench) -> None:
    path = recordings.obtain(bench, recordings.FLAT)
    recordings.announce(bench, "analyse", path)

    race(bench, "annotate", ["annotate", "--stdio", "-i", path])
    race(bench, "diff", ["diff", path, path])


def export(bench: Workbench) -> None:
    """perf has none of these. Whoever makes them from its recordings starts with `perf script`."""
    path = recordings.obtain(bench, recordings.FRAME_POINTERS)
    recordings.announce(bench, "exports, against `perf script`", path)

    perf = fastest_perf(bench, ["script", "-i", path])
    commands = {"flamegraph": ["flamegraph"]} | {f: ["export", "--format", f] for f in FORMATS}
    for label, words in commands.items():
        command: Command = [bench.perk, *words, "-i", path, "-o", "-"]
        race_against(bench, label, perf, command)
        print_row(f"{label}, floor", perf, measure_floor(bench, command, path))


def call_back(bench: Workbench) -> None:
    program = bench.perk.with_name("perk_callbacks")
    if not program.exists():
        raise BenchmarkError(f"{program} is missing; make bench builds it")
    drop = bench.program("drop_everything.c", "-shared", "-fPIC")
    rivals: dict[str, Command] = {
        "samples": ["--dlfilter", drop],
        "frames": ["-F", "ip,sym,dso", "--no-inline"],
    }

    for recording in recordings.FLAT, recordings.FRAME_POINTERS:
        path = recordings.obtain(bench, recording)
        recordings.announce(bench, f"library, {recording.name}", path)
        for mode, flags in rivals.items():
            perf = fastest_perf(bench, ["script", *flags, "-i", path])
            race_against(bench, mode, perf, [program, mode, path])
        delivered = int(bench.run([program, "frames", path]).split()[0])
        if delivered != recordings.count_samples(bench, path):
            raise BenchmarkError(f"the library delivered {delivered:,} samples")


CASES = {"inspect": inspect, "analyse": analyse, "exports": export, "library": call_back}
