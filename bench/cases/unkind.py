"""Recordings in which little repeats, or where something other than samples takes the time."""

import shutil
from dataclasses import replace
from pathlib import Path

from bench import recordings
from bench.measure import race
from bench.recordings import Recording
from bench.workbench import PROGRAMS, Command, Workbench

# Each file takes a compiler driver, a compiler and an assembler.
FILES_A_SECOND = 50
MAKEFILE = "all: $(addsuffix .s,$(shell seq $(FILES)))\n%.s:\n\t@gcc -O2 -c $(SOURCE) -o $@.o\n"


def parallel_build(bench: Workbench, seconds: float) -> Command:
    folder = bench.home / "build"
    folder.mkdir(exist_ok=True)
    (folder / "Makefile").write_text(MAKEFILE)
    files = max(round(FILES_A_SECOND * seconds), 1)
    return ["make", "-rj8", "-C", folder, f"FILES={files}", f"SOURCE={PROGRAMS}/fixed_work.c"]


def interpreter(bench: Workbench, seconds: float) -> Command:
    return ["python3", PROGRAMS / "interpreted.py", str(seconds)]


DWARF_AT_4_KHZ = "-e cpu-clock -c 250000 --call-graph dwarf"

BUILD = Recording("build", 100_000, "-e cpu-clock -c 250000 -g", parallel_build)
PYTHON = Recording("python", 10_000, DWARF_AT_4_KHZ, interpreter)
COMPRESSED = replace(
    recordings.FRAME_POINTERS, name="compressed", flags=f"{recordings.FRAME_POINTERS.flags} -z"
)
COMPRESSED_DWARF = Recording("compressed-dwarf", 30_000, f"-z {DWARF_AT_4_KHZ}")


def race_both(bench: Workbench, source: Path | str, launcher: Command = ()) -> None:
    race(bench, "script", ["script", "-i", source], launcher)
    race(bench, "report", ["report", "--stdio", "-i", source], launcher)


def read(recording: Recording, bench: Workbench) -> None:
    path = recordings.obtain(bench, recording)
    recordings.announce(bench, recording.name, path)
    race_both(bench, path)


def read_python(bench: Workbench) -> None:
    if shutil.which("python3-dbg", path=bench.environment["PATH"]):
        read(PYTHON, bench)
    else:
        print("python: skipped, since the package python3-dbg has its debug information")


def read_clang(bench: Workbench) -> None:
    """One compilation, whatever the scale: the cost is in the size of the program."""
    if not shutil.which("clang++", path=bench.environment["PATH"]):
        print("clang: skipped, since clang++ is not installed")
        return
    source = PROGRAMS / "workload.cpp"
    compiler: Command = ["clang++", "-O2", "-g", "-std=c++17", "-c", source, "-o", "workload.o"]
    period = round(250_000 / min(bench.scale, 1))
    flags = f"-e cpu-clock -c {period} --call-graph dwarf -m 16M"
    path = recordings.obtain(bench, Recording("clang", 1, flags, lambda *_: compiler))
    recordings.announce(bench, "clang", path)
    race_both(bench, path)


def read_pipe(bench: Workbench) -> None:
    stream = bench.home / "stream"
    path = recordings.obtain(bench, recordings.FRAME_POINTERS)
    with stream.open("wb") as output:
        bench.run([bench.perk, "inject", "-i", path, "-o", "-"], output.fileno())
    recordings.announce(bench, "pipe", path)
    race_both(bench, "-", ["sh", "-c", 'cat "$0" | "$@"', stream])
    stream.unlink()


def read_tiny(bench: Workbench) -> None:
    path = bench.folder / "tiny.data"
    if not path.exists():
        recordings.record(bench, Recording("tiny", 100, "-e cpu-clock -c 1000000 -g"), 0.1, path)
    recordings.announce(bench, "tiny", path)
    race_both(bench, path)


CASES = {
    "build": lambda bench: read(BUILD, bench),
    "python": read_python,
    "compressed": lambda bench: read(COMPRESSED, bench),
    "compressed-dwarf": lambda bench: read(COMPRESSED_DWARF, bench),
    "clang": read_clang,
    "pipe": read_pipe,
    "tiny": read_tiny,
}
