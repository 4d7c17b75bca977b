"""`script` and `report --stdio` on recordings without stacks, and with each kind of stack."""

import shutil
from functools import partial

from bench import agreement, recordings
from bench.measure import Rival, measure, race_against, race_with_floor
from bench.scaling import print_scaling
from bench.workbench import Command, Workbench


def read(recording: recordings.Recording, bench: Workbench) -> None:
    path = recordings.obtain(bench, recording)
    recordings.announce(bench, recording.name, path)

    race_with_floor(bench, "script", ["script"], path)
    race_with_floor(bench, "report", ["report", "--stdio"], path)
    print_scaling(bench, "script", ["script", "-i", path])
    print_scaling(bench, "report", ["report", "--stdio", "-i", path])
    agreement.check(bench, path)


def race_samply(bench: Workbench) -> None:
    samply = shutil.which("samply")
    if not samply:
        print("samply: skipped, since it is not on the PATH")
        return
    path = recordings.obtain(bench, recordings.DWARF)
    print(f"samply: `import --save-only` of {bench.run([samply, '--version']).strip()}")

    theirs = measure(bench, [samply, "import", "--save-only", "-o", "profile.json", path])
    drawing: Command = [bench.perk, "flamegraph", "-o", "flame.html", "-i", path]
    race_against(bench, "flamegraph", Rival(theirs, "samply"), drawing)


CASES = {
    recording.name: partial(read, recording)
    for recording in (recordings.FLAT, recordings.FRAME_POINTERS, recordings.DWARF)
} | {"samply": race_samply}
