"""Code that a process has moved to anonymous memory keeps its names, and other code gets none."""

from collections import Counter

import pytest

from support.perfdata import PerfData
from support.ptbuild import script

PID, PROGRAM, LIBRARY, HUGE_PAGE = 4194398, 0x400000, 0x7F0000000000, 2 << 20


@pytest.mark.parametrize("place", ["program", "library"])
def test_moved_code_is_named(work, place):
    work.need_perf_events()
    if place == "program":
        program = work.build("moved_text.c")
    else:
        library = work.build("moved_text.c", "-O2", "-shared", "-fPIC", name="libmoved.so")
        program = work / "program"
        work.run("gcc", library, "-o", program)
    work.perk("record", "-e", "cpu-clock:u", program)
    names = Counter(row.split()[1] for row in script(work, "perk", "perf.data", "-Fip,sym"))
    assert names["moved_loop"] > 0.8 * names.total()


@pytest.mark.parametrize(
    "offset, size", [(0x1000, 0x1000), (0, 0x10000), (HUGE_PAGE, 2 * HUGE_PAGE)]
)
def test_a_jit_where_a_library_was(work, offset, size):
    data = PerfData()
    event = data.add_event()
    data.comm(PID, "runtime")
    data.mmap2(PID, PROGRAM, 0x1000, "/nonexistent/program")
    data.mmap2(PID, LIBRARY, 2 * HUGE_PAGE, "/nonexistent/unloaded.so")
    data.mmap2(PID, LIBRARY + offset, size, "//anon")
    data.sample(event, PID, LIBRARY + offset)
    (row,) = script(work, "perk", data.write(work / "perf.data"), "-Fip,dso")
    assert row.endswith(f"(/tmp/perf-{PID}.map)")
