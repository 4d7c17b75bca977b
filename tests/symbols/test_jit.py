"""JIT code from hand-built jitdump files, and from node and java."""

import random
import struct
from collections import Counter
from pathlib import Path

import pytest

from support.perfdata import PerfData, Sample
from support.ptbuild import script
from support.stacks import RINGS, stacks
from support.tools import TESTS, need, need_library

PID = 4194399  # above any real one, so that it has no map in /tmp
A, B = 0x10000, 0x20000
USE_CLOCKID, CLOCK_MONOTONIC = 1 << 25, 1


def build_dump(order="<"):
    def record(kind, time, layout, *values, tail=b""):
        body = struct.pack(order + layout, *values) + tail
        return struct.pack(order + "IIQ", kind, 16 + len(body), time) + body

    def load(time, address, index, name):
        return record(
            0, time, "IIQQQQ", PID, PID, address, address, 32, index, tail=name + bytes(33)
        )

    def line(address, number, file):
        return struct.pack(order + "QII", address, number, 0) + file + b"\0"

    return b"".join(
        [
            struct.pack(order + "6I2Q", 0x4A695444, 1, 40, 62, 0, PID, 0, 0),
            record(2, 10000, "QQ", A, 2, tail=line(A, 7, b"a.js") + line(A + 16, 9, b"\xff")),
            load(10000, A, 1, b"JS:^first"),
            record(1, 20000, "IIQQQQQ", PID, PID, B, A, B, 32, 1),
            load(30000, A, 2, b"second one"),
            load(40000, A, 3, b"JS:*first"),
        ]
    )


SAMPLES = [(9000, A), (11000, A), (21000, B + 17), (31000, A), (41000, A)]
NAMES = ["[unknown]", "JS:first", "JS:first", "second one", "JS:first"]


def make(work, dump, is_monotonic=True):
    path = work / f"jit-{PID}.dump"
    path.write_bytes(dump)
    data = PerfData()
    data.time = 0
    event = data.add_event()
    if is_monotonic:
        attr = bytearray(event.attr)
        attr[43] |= USE_CLOCKID >> 24
        attr[92] = CLOCK_MONOTONIC
        event.attr = bytes(attr)
    data.comm(PID, "runtime")
    data.mmap2(PID, 0x1000, 0x1000, str(path))
    data.mmap2(PID, A, 0x20000, "//anon")
    for time, address in SAMPLES:
        data.sample(event, PID, address, time=time)
    return data.write(work / "perf.data")


def names(work, recording, *flags, tool="perk"):
    return [row.split(" ", 1)[1] for row in script(work, tool, recording, "-Fip,sym", *flags)]


@pytest.mark.parametrize("order", "<>")
def test_code_is_named_as_of_its_time(work, order):
    assert names(work, make(work, build_dump(order))) == NAMES


def test_lines_move_with_the_code(work):
    rows = script(work, "perk", make(work, build_dump()), "-Fip,srcline")
    assert [row for row in rows if "a.js" in row] == ["a.js:7", "a.js:9"]


def test_compilations_share_a_row(work):
    make(work, build_dump())
    rows = [row.split() for row in work.perk("report", "-q", "-s", "sym").stdout.splitlines()]
    assert rows[0] == ["60.00%", "[.]", "JS:first"]


def test_another_clock_names_only_what_is_certain(work):
    recording = make(work, build_dump(), is_monotonic=False)
    assert names(work, recording) == ["[unknown]"] * 2 + ["JS:first"] + ["[unknown]"] * 2
    assert "-k mono" in work.perk("script").stderr
    assert "-k mono" in work.perk_error("inject", "--jit", "-i", recording, "-o", "out")


def test_a_damaged_dump_costs_only_names(work):
    whole, generator = build_dump(), random.Random(1)
    assert names(work, make(work, whole[:-5]))[:4] == NAMES[:4]
    for _ in range(25):
        damaged = bytearray(whole)
        for _ in range(3):
            damaged[generator.randrange(len(whole))] = generator.choice([0, 1, 0x80, 0xFF])
        rows = script(work, "perk", make(work, damaged), "-Ftid,ip,sym,srcline")
        assert sum(row.startswith(str(PID)) for row in rows) == len(SAMPLES)


def test_unwind_tables_lead_to_the_caller(work):
    """The code is all traps, and an old return address lies below the true one."""

    def record(kind, body):
        return struct.pack("<IIQ", kind, 16 + len(body), 1) + body

    def entry(body):
        return struct.pack("<I", len(body)) + body

    def load(address, name):
        place = struct.pack("<IIQQQQ", PID, PID, address, address, 32, address)
        return record(0, place + name + b"\0" + b"\xcc" * 11 + b"\xe8" + bytes(4) + b"\xcc" * 16)

    # The CFA is rsp + 8 with the return address below it, and from the fifth byte on rsp + 24.
    common = entry(bytes(4) + b"\1zR\0\1\x78\x10\1\x1b" + b"\x0c\7\x08\x90\1\0\0")
    table = common + entry(struct.pack("<IiI", len(common) + 4, -64, 32) + b"\0\x44\x0e\x18")
    unwinding = record(4, struct.pack("<3Q", len(table) + 20, 20, 0) + table + bytes(20))
    path = work / f"jit-{PID}.dump"
    header = struct.pack("<6I2Q", 0x4A695444, 1, 40, 62, 0, PID, 0, 0)
    path.write_bytes(
        header + unwinding + load(A, b"leaf") + load(A + 32, b"old") + load(B, b"true")
    )

    data = PerfData()
    bp_sp_ip = 7 << 6
    event = data.add_event(sample_type=Sample.DWARF, user_regs=bp_sp_ip)
    data.comm(PID, "runtime")
    data.mmap2(PID, 0x1000, 0x1000, str(path))
    data.mmap2(PID, A, 0x20000, "//anon")
    for ip in (A, A + 8):
        stack = struct.pack("<4Q", A + 48, 0, B + 16, 0)
        data.sample(event, PID, ip, registers=(1, 0x7000_0000, ip), stack=stack)
    found = stacks(work.perk, data.write(work / "perf.data"))
    assert [[frame.name for frame in stack[:2]] for stack in found] == [
        ["leaf", "old"],
        ["leaf", "true"],
    ]


@pytest.mark.parametrize("tool", ["perf", "perk"])
def test_inject_writes_files_for_perf(work, tool):
    work.perk("inject", "--jit", "-i", make(work, build_dump()), "-o", "out")
    expected = ["[unknown]", "JS:^first", "JS:^first", "second one", "JS:*first"]
    assert names(work, "out", tool=tool) == expected


def test_jitted_files_have_the_build_ids_that_the_header_lists(work):
    work.perk("inject", "--jit", "-i", make(work, build_dump()), "-o", "out")
    listed = work.perf("buildid-list", "-i", "out").stdout.splitlines()
    files = list(work.folder.glob("jitted-*.so"))
    for file in files:
        notes = work.run(need("readelf"), "-n", file).stdout
        assert f"{notes.split('Build ID: ')[1].split()[0]} {file}" in listed
    assert len({line.split()[0] for line in listed}) == len(files) > 1


def test_an_archive_holds_the_dump(work):
    work.perk("archive", make(work, build_dump()), "-o", "bundle")
    (work / f"jit-{PID}.dump").unlink()
    assert names(work, "bundle") == NAMES


def test_node(work):
    work.need_perf_events()
    (work / "hot.js").write_text(
        "function fib(n) {\n  return n < 2 ? n : fib(n - 1) + fib(n - 2);\n}\nfib(36);\n"
    )
    work.perk("record", "-e", "cpu-clock:u", "--", need("node"), "--perf-prof", "hot.js")
    [dump] = work.folder.glob("jit-*.dump")
    dump.unlink()  # the recording has a copy
    assert "use_clockid: 1, " in work.perf("evlist", "-v").stdout
    rows = work.perk("report", "-q", "-s", "sym").stdout.splitlines()
    assert [row for row in rows if "JS:fib " in row] == rows[:1]
    lines = Counter(script(work, "perk", "perf.data", "-Fip,srcline"))
    assert lines["hot.js:2"] > lines["hot.js:4"]


@pytest.mark.parametrize("output", ["jitted.data", "-"])
def test_files_that_perf_inject_made(work, output):
    (work / "hot.js").write_text(
        "function fib(n) { return n < 2 ? n : fib(n-1) + fib(n-2) }; fib(36)"
    )
    recording = work.perf_record("-k1", "-e", "cpu-clock:u", need("node"), "--perf-prof", "hot.js")
    with open(work / "piped.data", "wb") as pipe:
        work.perf("inject", "-j", "-i", recording, "-o", output, stdout=pipe)
    injected = "piped.data" if output == "-" else output
    counts = [
        sum("fib" in name for name in names(work, injected, tool=tool)) for tool in ("perf", "perk")
    ]
    assert counts[0] == counts[1] > 50


def test_java_and_native_frames_in_one_stack(work):
    need_library("libiberty")
    work.need_perf_events()
    work.run(need("javac"), "-d", ".", TESTS / "programs/HotLoop.java")
    flags = "+UnlockDiagnosticVMOptions", "+DumpPerfMapAtExit", "+PreserveFramePointer", "-Inline"
    java = need("java"), *(f"-XX:{flag}" for flag in flags), "-cp", ".", "HotLoop"
    work.perk(
        "record", "-e", "cpu-clock:u", "-F", "499", *RINGS, "--call-graph", "dwarf", "--", *java
    )
    found = stacks(work.perk, "perf.data")
    for path in {f.binary for stack in found for f in stack if f.binary.startswith("/tmp/perf-")}:
        Path(path).unlink(missing_ok=True)

    hot = [stack for stack in found if stack and "HotLoop.inner" in stack[0].name]
    whole = [s for s in hot if any(frame.name == "JavaCalls::call_helper" for frame in s[2:])]
    assert len(whole) > 0.9 * len(hot) > 0
