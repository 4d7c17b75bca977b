"""Recordings with known stacks, and a reader for the flame graphs that are drawn of them."""

import os
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

from support.perfdata import CONTEXT_USER, PerfData, Sample

SVG = "{http://www.w3.org/2000/svg}"
CODE_START, FUNCTION_SIZE = 0x10000000, 16
FIELDS = Sample.BASIC | Sample.IDENTIFIER

# Thread, then functions from the outermost, and the periods of the samples. They add up to 1000.
STACKS = {
    ("app", "main", "parse", "alloc"): [100, 100],
    ("app", "main", "parse"): [100],
    ("app", "main", "walk", "walk", "walk"): [250],
    ("app", "main", "walk", "alloc"): [50, 50, 50],
    ("app", "main"): [100],
    ("helper", "start", "alloc"): [200],
}

# As recorded, and as shown.
AWKWARD_NAMES = {
    b'</script>&"a;b': '</script>&"a;b',
    b"<!--<script>": "<!--<script>",
    b"]]><img src=x>": "]]><img src=x>",
    b"two\nlines\x1b[31m": r"two\x0alines\x1b[31m",
    b"bad\xff\xc3": r"bad\xff\xc3",
    b"back\\slash\\": "back\\slash\\",
    "größe 日本".encode(): "größe 日本",
}


def draw(work, output, *flags, events=None, stacks=STACKS, callers=True, **options):
    """Draws `stacks`, or those of each of `events`."""
    # No process has so high an id, so the map file is this test's alone.
    pid = 2**23 + os.getpid()
    addresses, threads = {}, {}
    data = PerfData()
    fields = FIELDS | Sample.CALLCHAIN if callers else FIELDS
    by_event = [
        (data.add_event(name, fields, config=0 if name == "cpu-clock" else 2), samples)
        for name, samples in (events or {"cpu-clock": stacks}).items()
    ]
    data.comm(pid, "app")
    data.mmap2(pid, CODE_START, CODE_START, "//anon", offset=CODE_START)

    for event, samples in by_event:
        for (thread, *functions), periods in samples.items():
            if thread not in threads:
                threads[thread] = pid + len(threads)
                data.comm(pid, thread, tid=threads[thread])
            chain = [
                addresses.setdefault(name, CODE_START + FUNCTION_SIZE * len(addresses)) + 4
                for name in reversed(functions)
            ]
            for period in periods:
                details = {"tid": threads[thread], "callchain": [CONTEXT_USER, *chain]}
                data.sample(event, pid, chain[0], period=period, **details)
    data.write(work / "known.data")

    names = Path(f"/tmp/perf-{pid}.map")
    lines = (f"{at:x} {FUNCTION_SIZE:x} {name}\n" for name, at in addresses.items())
    names.write_text("".join(lines))
    try:
        return work.perk("flamegraph", "-i", "known.data", "-o", output, *flags, **options)
    finally:
        names.unlink()


def totals(stacks):
    """The period of each path from a root."""
    periods = Counter()
    for stack, samples in stacks.items():
        for depth in range(len(stack)):
            periods[stack[: depth + 1]] += sum(samples)
    return periods


def read_picture(path):
    """Each frame's width and tooltip by its path, from the geometry that a viewer would see."""
    boxes = []
    for group in ElementTree.parse(path).find(f"{SVG}g[@id='frames']"):
        x, y, width = (float(group.find(f"{SVG}rect").get(key)) for key in ("x", "y", "width"))
        boxes.append((y, x, width, group.find(f"{SVG}title").text))

    frames, below = {}, [(0, float("inf"), ())]
    for row in sorted({box[0] for box in boxes}, reverse=True):
        placed = []
        for _, x, width, title in (box for box in boxes if box[0] == row):
            (parent,) = (path for left, right, path in below if left <= x + width / 2 < right)
            placed.append((x, x + width, (*parent, title.split("\n")[0])))
            frames[placed[-1][2]] = (width, title)
        below = placed
    return frames
