"""Recordings with known stacks, and a reader for the flame graphs that are drawn of them."""

import os
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from xml.etree import ElementTree

from support.perfdata import CONTEXT_USER, PerfData, Sample

SVG = "{http://www.w3.org/2000/svg}"
CODE_START, FUNCTION_SIZE = 0x10000000, 16
# No process has so high an id, so the map file is this test's alone.
PID = 2**23 + os.getpid()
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

# Two sides of a diff, with a millisecond in each sample.
OLD, NEW = (
    {(thread, "main", name): [10**6] * count for name, count in counts.items()}
    for thread, counts in [
        ("v1", {"slower": 200, "steady": 200, "removed": 200, "rare": 3}),
        ("v2", {"slower.isra.0": 700, "steady": 210, "added": 100}),
    ]
)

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


def write_recording(path, addresses, events=None, stacks=STACKS, callers=True, samples=()):
    """
    Holds `stacks`, or those of each of `events`, and then `samples`: a time, a thread's number, a
    stack and a period each. Functions get their place in `addresses`, for `known_names`.
    """
    threads = {}
    data = PerfData()
    fields = FIELDS | Sample.CALLCHAIN if callers else FIELDS
    by_event = [
        (data.add_event(name, fields, config=0 if name == "cpu-clock" else 2), each)
        for name, each in (events or {"cpu-clock": stacks}).items()
    ]
    data.comm(PID, "app")
    data.mmap2(PID, CODE_START, CODE_START, "//anon", offset=CODE_START)

    def add(event, time, number, stack, period):
        thread, *functions = stack
        if threads.get(number) != thread:
            threads[number] = thread
            data.comm(PID, thread, tid=PID + number, time=time)
        chain = [
            addresses.setdefault(name, CODE_START + FUNCTION_SIZE * len(addresses)) + 4
            for name in reversed(functions)
        ]
        details = {"tid": PID + number, "time": time, "callchain": [CONTEXT_USER, *chain]}
        data.sample(event, PID, chain[0], period=period, **details)

    numbers = {}
    for event, each in by_event:
        for stack, periods in each.items():
            for period in periods:
                add(event, None, numbers.setdefault(stack[0], len(numbers)), stack, period)
    for sample in samples:
        add(by_event[0][0], *sample)
    data.write(path)


@contextmanager
def known_names(addresses):
    names = Path(f"/tmp/perf-{PID}.map")
    names.write_text(
        "".join(f"{at:x} {FUNCTION_SIZE:x} {name}\n" for name, at in addresses.items())
    )
    try:
        yield
    finally:
        names.unlink()


def draw(work, output, *flags, others=None, status=0, **recording):
    """Draws known.data. `others` describes more recordings by their names, for `flags` to use."""
    addresses = {}
    for name, described in ({"known.data": recording} | (others or {})).items():
        write_recording(work / name, addresses, **described)
    with known_names(addresses):
        return work.perk("flamegraph", "-i", "known.data", "-o", output, *flags, status=status)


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


def read_colours(path):
    """The red, green and blue of the frames of each name."""
    colours = {}
    for group in ElementTree.parse(path).find(f"{SVG}g[@id='frames']"):
        name = group.find(f"{SVG}title").text.split("\n")[0]
        colours[name] = tuple(bytes.fromhex(group.find(f"{SVG}rect").get("fill")[1:]))
    return colours
