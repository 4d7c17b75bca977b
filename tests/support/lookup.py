"""Asks src/symbols, and other tools, about the addresses of an ELF file."""

import re

from support.perfdata import PerfData
from support.tools import PROGRAMS, need

LOOKUP = PROGRAMS / "tests/symbols_lookup"


def ask(work, what, kind, path, offsets, *words, **options):
    """Runs tests/symbols/lookup.c, which prints a line for each offset."""
    lines = "".join(f"{offset:x}\n" for offset in offsets)
    return work.run(LOOKUP, what, kind, path, *words, input=lines, **options)


def symbols(work, path, offsets, *words, kind="file", **options):
    """NAME+0xOFFSET for each offset, or "" where there is no name."""
    return ask(work, "symbols", kind, path, offsets, *words, **options).stdout.splitlines()


def code(work, path, names=r"\S+"):
    """Maps each address in the executable sections to its offset in the file."""
    table = work.run(need("readelf"), "-SW", path).stdout
    rows = re.findall(rf"\] (?:{names}) +PROGBITS +(\w+) (\w+) (\w+) \w+ +AX", table)
    sections = [[int(field, 16) for field in row] for row in rows]
    assert sections
    return {start + i: offset + i for start, offset, size in sections for i in range(size)}


def functions(work, path, *flags):
    """Maps the name of each function to its offset in the file."""
    offsets = code(work, path)
    listing = work.run(need("llvm-nm"), "--defined-only", *flags, path).stdout
    rows = [line.split(" ", 2) for line in listing.splitlines()]
    return {name: offsets[int(at, 16)] for at, _, name in rows if int(at, 16) in offsets}


def build_id(work, path):
    return re.search(r"Build ID: (\w+)", work.run(need("readelf"), "-n", path).stdout)[1]


def perf_script_symbols(work, data, *flags):
    script = work.perf("script", "-i", data.write(work / "made.data"), "-Fip,sym,symoff", *flags)
    names = [line.split(None, 1)[1].strip() for line in script.stdout.splitlines()]
    return ["" if name == "[unknown]" else name for name in names]


def perf_symbols(work, path, offsets, *flags):
    """What stock perf calls each offset, in the form of symbols()."""
    base = 0x7F0000000000
    data = PerfData()
    event = data.add_event()
    data.comm(pid=7, name="demo")
    data.mmap2(pid=7, start=base, size=1 << 32, path=path)
    for offset in offsets:
        data.sample(event, pid=7, ip=base + offset)
    return perf_script_symbols(work, data, *flags)
