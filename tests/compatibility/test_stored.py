"""What the first release stored must open whole in every later one.

Each of perk's additions to perf.data is spelled out here, byte by byte. A new version of one gets
a new test; these never change.
"""

import json
import os
import re
import struct
import zlib

import pytest

from support.perfdata import (
    CONTEXT_USER,
    MISC_KERNEL,
    MISC_USER,
    PerfData,
    Sample,
    c_string,
    padded,
)
from support.tools import need

PID = 2**30  # above any pid_max
BASE = 0x7000_0000
BUILD_ID = bytes(range(1, 17))
ID_DIGITS = BUILD_ID.hex() + "00" * 4
GONE = "/nonexistent/library.so"
HOSTNAME, CMDLINE, ATTACHMENTS = 3, 11, 250
MMAP2, ATTR, EVENT_TYPE, FEATURE = 10, 64, 65, 80

in_both_orders = pytest.mark.parametrize("order", ["little", "big"])


def mark(data, letters):
    return data.words(int.from_bytes(letters, "little"))


def as_file(data, is_finished=True, attached=b""):
    """Unlike perf's files, it has the features before the records, and only their table after."""
    (event,) = data.events
    body = data.words(event.id) + event.attr + data.words(104, 8)
    table, bits = b"", 0
    for number, section in data.all_features():
        table += data.words(104 + len(body), len(section))
        body += padded(section)
        bits |= 1 << number
    if attached:
        table += mark(data, b"PERKHAT1") + data.words(104 + len(body), len(attached))
        body += padded(attached)
    records = b"".join(data.records)
    entry_size = len(event.attr) + 16
    header = mark(data, b"PERFILE2") + data.words(104, entry_size, 112, entry_size)
    header += data.words(104 + len(body), len(records))
    header += (bytes(8) if is_finished else mark(data, b"PERKOPN1")) + bytes(8)
    header += data.words(*(bits >> shift & 2**64 - 1 for shift in range(0, 256, 64)))
    return header + body + records + table


def add_in_parts(data, feature, section, part_size):
    for offset in range(0, len(section), part_size):
        part = section[offset : offset + part_size]
        place = data.pack("4I", feature, len(part), offset, len(section))
        data.record(EVENT_TYPE, mark(data, b"PERKPRT1") + place + padded(part))


def zstd_frame(contents):
    """One block that is stored as it is."""
    assert len(contents) <= 128 << 10
    block_header = (len(contents) << 3 | 1).to_bytes(3, "little")
    return struct.pack("<IBI", 0xFD2FB528, 0xA0, len(contents)) + block_header + contents


def attachments(files):
    frames = {name: zstd_frame(contents) for name, contents in files.items()}
    return b"PERKATT1" + b"".join(
        name.encode() + b"\0" + struct.pack("<Q", len(frame)) + frame
        for name, frame in frames.items()
    )


def add_early(data, name, contents):
    """In pieces, after a version that an entry without a frame withdraws."""
    lists = [attachments({name: b"withdrawn"}) + name.encode() + bytes(9)]
    lists += [attachments({name: contents[at : at + 4000]}) for at in range(0, len(contents), 4000)]
    for each in lists:
        data.record(EVENT_TYPE, mark(data, b"PERKADD1") + data.words(len(each)) + padded(each))


def map_by_identity(data, path, inode, generation, stamp):
    body = data.pack("ii3Q", PID, PID, BASE, 0x100000, 0)
    body += data.pack("IIQQII", 8, 1, inode, stamp << 32 | generation, 5, 2) + c_string(path)
    data.side_band(MMAP2, body, PID, PID, None, MISC_USER)


def start(order="little", fields=Sample.BASIC):
    data = PerfData(byte_order=order)
    event = data.add_event(sample_type=fields)
    data.comm(PID, "subject")
    return data, event


def read(work, recording, *words, **options):
    (work / "stored").write_bytes(recording)
    return work.perk(*words, "-i", "stored", **options)


def names(work, recording):
    return read(work, recording, "script", "-F", "ip,sym").stdout.split()[1::2]


class Library:
    """Two functions, `outer` and `inner`, whose names only its symbol table has."""

    def __init__(self, work, build_id):
        (work / "library.s").write_text(
            "".join(
                f".type {f},%function\n{f}: .skip 16\n.size {f},16\n" for f in ("outer", "inner")
            )
        )
        link = f"-Wl,-z,max-page-size=4096,--build-id={build_id}"
        work.run(need("gcc"), "-shared", "-nostdlib", link, "library.s", "-o", "whole")
        work.run(need("objcopy"), "--only-keep-debug", "whole", "debug")
        work.run(need("objcopy"), "--strip-all", "whole", "stripped")
        self.whole, self.debug, self.stripped = (
            (work / name).read_bytes() for name in ("whole", "debug", "stripped")
        )
        self.outer = BASE + int(re.search(r"(\w+) t outer", work.run("nm", "whole").stdout)[1], 16)
        self.inner = self.outer + 16


@pytest.fixture(scope="module")
def library(shared_work):
    return Library(shared_work, "0x" + BUILD_ID.hex())


@pytest.fixture(scope="module")
def without_id(shared_work):
    return Library(shared_work, "none")


@in_both_orders
@pytest.mark.parametrize("is_finished", [True, False])
def test_a_file_and_the_mark_of_an_unfinished_one(work, order, is_finished):
    data, event = start(order)
    data.features[HOSTNAME] = data.string("somewhere")
    for ip in 1, 2, 3:
        data.sample(event, PID, ip)
    recording = as_file(data, is_finished)

    done = read(work, recording, "script", "-F", "comm,ip")
    assert done.stdout.split() == "subject 1 subject 2 subject 3".split()
    assert len(done.stderr.splitlines()) == (0 if is_finished else 1)
    assert "hostname : somewhere" in read(work, recording, "report", "--header-only").stdout
    read(work, recording, "script", "--strict", status=0 if is_finished else 1)


@in_both_orders
@pytest.mark.parametrize(
    "bit, words",
    [(1, "only the end"), (4, "--max-size"), (8, "a copy"), (16, "threads"), (512, "partial")],
)
def test_the_mark_of_a_partial_recording(work, order, bit, words):
    data, event = start(order)
    data.sample(event, PID, 1)
    data.record(EVENT_TYPE, mark(data, b"PERKOMT1"), misc=bit)
    assert words in read(work, as_file(data, True), "script", "--strict").stderr
    work.perk("inject", "-i", "stored", "-o", "copy")
    assert words in work.perk("script", "-i", "copy").stderr


@in_both_orders
def test_a_stream_that_promises_to_mark_its_end(work, order):
    data, event = start(order)
    data.record(FEATURE, data.words(32), misc=1 << 15)
    data.sample(event, PID, 1)
    read(work, data.pipe_bytes(), "script", "--strict", status=1)
    data.record(EVENT_TYPE, mark(data, b"PERKEND1"))
    assert read(work, data.pipe_bytes(), "script", "--strict").stderr == ""


@in_both_orders
def test_a_feature_in_parts(work, order):
    words = [f"word{number}" for number in range(10_000)]
    data = PerfData(byte_order=order)
    event = data.add_event()
    section = data.pack("I", len(words)) + b"".join(map(data.string, words))
    add_in_parts(data, CMDLINE, section, 65_001)
    data.sample(event, PID, 1)
    assert " ".join(words) in read(work, data.pipe_bytes(), "report", "--header-only").stdout


@in_both_orders
def test_ids_that_continue_in_further_attr_records(work, order):
    data = PerfData(byte_order=order)
    first, second = (data.add_event(name, Sample.BASIC | Sample.IDENTIFIER) for name in "ab")
    data.record(ATTR, first.attr + data.words(first.id, 10, 11), misc=1 << 15)
    data.record(ATTR, second.attr + data.words(second.id, 20), misc=1 << 15)
    data.record(ATTR, first.attr + data.words(11, 12), misc=1 << 15)
    for id in 12, 20, 10:
        data.sample(type(first)("", id, first.sample_type, first.attr), PID, 1)

    recording = data.pipe_bytes()
    assert read(work, recording, "evlist").stdout.split() == ["a", "b"]
    assert read(work, recording, "script", "-F", "event").stdout.split() == ["a:", "b:", "a:"]


def test_repeated_markers_in_a_call_chain(work, library):
    (work / "library.so").write_bytes(library.whole)
    data, event = start(fields=Sample.BASIC | Sample.CALLCHAIN)
    data.mmap2(PID, BASE, 0x100000, work / "library.so", build_id=BUILD_ID)
    leaf, caller = library.inner + 4, library.outer + 15
    interrupted = [CONTEXT_USER, leaf, CONTEXT_USER, library.inner, caller]
    cut = [CONTEXT_USER, leaf, caller, CONTEXT_USER]
    gap = [CONTEXT_USER, leaf, CONTEXT_USER, CONTEXT_USER, caller]
    for chain in interrupted, cut, gap:
        data.sample(event, PID, leaf, callchain=chain)

    folded = read(work, as_file(data), "export", "--format", "folded", "-o", "-").stdout
    assert sorted(folded.splitlines()) == [
        "subject;[cut];outer;inner 1",
        "subject;outer;[gap];inner 1",
        "subject;outer;inner;inner 1",
    ]


@in_both_orders
def test_interpreted_functions(work, order):
    data, event = start(order, Sample.BASIC | Sample.CALLCHAIN)
    outer, inner = 0xF_0000_0000_0000, 0xF_0000_0100_0000
    data.mmap2(PID, outer, 0x100_0000, "[python] /srv/server.py: <module>")
    data.mmap2(PID, inner, 0x100_0000, "[python] /srv/server.py: Handler.post")
    leaf, caller = inner + 2 * 89 + 1, outer + 2 * 147 + 1
    data.sample(event, PID, leaf, callchain=[CONTEXT_USER, leaf, caller])

    shown = read(work, as_file(data), "script", "-F", "ip,sym,srcline").stdout
    assert re.findall(r"(\S+) \(server.py\)\s+server.py:(\d+)", shown) == [
        ("Handler.post", "89"),
        ("<module>", "147"),
    ]


def test_the_version_of_a_file_without_a_build_id(work, without_id):
    path, modified = work / "library.so", 1_600_000_000 * 10**9
    path.write_bytes(without_id.whole)
    stamp = zlib.crc32(struct.pack("<QQ", len(without_id.whole), modified)) % (2**32 - 2) + 1
    data, event = start()
    map_by_identity(data, path, 1234, 56, stamp)
    data.sample(event, PID, without_id.inner)

    os.utime(path, ns=(modified, modified))
    assert names(work, as_file(data)) == ["inner"]
    os.utime(path, ns=(modified, modified + 10**9))
    assert names(work, as_file(data)) == ["[unknown]"]


def test_a_copy_in_the_store(work, library):
    (work / ".cache/perk/store").mkdir(parents=True, mode=0o700)
    (work / f".cache/perk/store/{ID_DIGITS}.elf").write_bytes(library.whole)
    data, event = start()
    data.mmap2(PID, BASE, 0x100000, GONE, build_id=BUILD_ID)
    data.sample(event, PID, library.inner)
    assert names(work, as_file(data)) == ["inner"]


@pytest.fixture(
    params=[
        "feature",
        "stream",
        "big-endian feature",
        "entry",
        "big-endian entry",
        "early",
        "big-endian early",
    ]
)
def bundle(request, work):
    """A recording to fill, and a function that attaches files and gives its samples' names."""
    data, event = start("big" if "big" in request.param else "little")

    def names_with(files, ip, **sample):
        data.sample(event, PID, ip, **sample)
        assert names(work, as_file(data)) == ["[unknown]"]
        if request.param == "stream":
            add_in_parts(data, ATTACHMENTS, attachments(files), 4000)
            return names(work, data.pipe_bytes())
        if "entry" in request.param:
            return names(work, as_file(data, attached=attachments(files)))
        if "early" in request.param:
            for name, contents in files.items():
                add_early(data, name, contents)
            return names(work, as_file(data, is_finished=False))
        data.features[ATTACHMENTS] = attachments(files)
        return names(work, as_file(data))

    return data, names_with


def test_a_bundled_binary(bundle, library):
    data, names_with = bundle
    data.mmap2(PID, BASE, 0x100000, GONE, build_id=BUILD_ID)
    assert names_with({f"{ID_DIGITS}.elf": library.whole}, library.inner) == ["inner"]


def test_a_bundled_debug_file(bundle, library):
    data, names_with = bundle
    data.mmap2(PID, BASE, 0x100000, GONE, build_id=BUILD_ID)
    files = {f"{ID_DIGITS}.elf": library.stripped, f"{ID_DIGITS}.debug": library.debug}
    assert names_with(files, library.inner) == ["inner"]


def test_a_bundled_binary_without_a_build_id(bundle, without_id):
    data, names_with = bundle
    map_by_identity(data, GONE, 1234, 56, 789)
    name = struct.pack("<5I", 8 << 8 | 1, 1234, 56, 789, zlib.crc32(GONE.encode())).hex()
    assert names_with({f"{name}.elf": without_id.whole}, without_id.inner) == ["inner"]


def test_a_bundled_vdso(bundle, library):
    data, names_with = bundle
    data.mmap2(PID, BASE, 0x100000, "[vdso]", build_id=BUILD_ID)
    assert names_with({f"{ID_DIGITS}.vdso": library.whole}, library.inner) == ["inner"]


def test_bundled_kernel_symbols(bundle):
    data, names_with = bundle
    text = 0xFFFFFFFF81000000
    data.add_build_id("[kernel.kallsyms]", BUILD_ID, MISC_KERNEL)
    data.mmap(-1, text, 0x1000, "[kernel.kallsyms]_text", offset=text, misc=MISC_KERNEL)
    symbols = f"{text:x} T _text\n{text + 16:x} t in_kernel\n{text + 32:x} T _etext\n"
    files = {f"{ID_DIGITS}.kallsyms": symbols.encode()}
    assert names_with(files, text + 20, misc=MISC_KERNEL) == ["in_kernel"]


def test_an_attached_jit_map(bundle):
    data, names_with = bundle
    data.mmap2(PID, BASE, 0x1000, "//anon")
    assert names_with({f"/tmp/perf-{PID}.map": b"%x 10 compiled\n" % BASE}, BASE) == ["compiled"]


def test_the_attached_maps_of_processes_with_one_pid(bundle):
    data, names_with = bundle
    data.mmap2(PID, BASE, 0x1000, "//anon")
    files = {f"jit/{PID}": b""}
    for serial, seen_at, name in (7, 0, b"compiled"), (9, 2**63, b"later"):
        files[f"jit/{PID}"] += struct.pack("<5Q", serial, seen_at, 1, 2, 0)
        files[f"jit/{PID}/{serial}/tmp/perf-{PID}.map"] = b"%x 10 %s\n" % (BASE, name)
    assert names_with(files, BASE) == ["compiled"]


@pytest.mark.parametrize("is_rewritten", [False, True])
def test_the_attached_history_of_a_map(bundle, is_rewritten):
    data, names_with = bundle
    data.mmap2(PID, BASE, 0x1000, "//anon")
    name = f"/tmp/perf-{PID}.map"
    first, later = (b"%x 10 %s\n" % (BASE, text) for text in (b"first", b"later"))
    files = {name: first + later}
    growths = [(len(first), 0, 0), (len(first + later), 2**62, 2**62)]
    if is_rewritten:
        files = {name: later, name + "-": first + b"\0"}
        growths = [(len(first), 2**61, 2**61), (0, 1, 2**62), (len(later), 2**62, 2**62)]
    files[name + "@"] = b"".join(struct.pack("<3Q", *growth) for growth in growths)
    assert names_with(files, BASE) == ["first"]


@pytest.mark.parametrize("stale_at, expected", [(1, "[unknown]"), (2**62, "compiled")])
def test_an_attached_map_that_went_stale(bundle, stale_at, expected):
    data, names_with = bundle
    data.mmap2(PID, BASE, 0x1000, "//anon")
    name, line = f"/tmp/perf-{PID}.map", b"%x 10 compiled\n" % BASE
    growths = struct.pack("<9Q", *(len(line), 0, 0), *(0, 4, stale_at), *(0, 5, 2**64 - 1))
    assert names_with({name: line, name + "@": growths}, BASE) == [expected]


def test_an_attached_jitdump(bundle):
    data, names_with = bundle
    path = f"/nonexistent/jit-{PID}.dump"
    data.mmap2(PID, BASE + 0x10000, 0x1000, path)
    data.mmap2(PID, BASE, 0x1000, "//anon")
    load = struct.pack("<II4Q", PID, PID, BASE, BASE, 16, 1) + b"compiled\0" + bytes(16)
    dump = struct.pack("<6I2Q", 0x4A695444, 1, 40, 62, 0, PID, 1, 0)
    dump += struct.pack("<IIQ", 0, 16 + len(load), 2) + load
    assert names_with({path: dump}, BASE) == ["compiled"]


def test_a_wait_and_its_waker(work):
    """A note that is cut short, or that claims more frames than it has, is as good as none."""
    data = PerfData()
    data.add_event("offcpu-time", Sample.BASIC | Sample.CALLCHAIN | 1 << 20, config=3)
    data.comm(PID, "sleeper")
    data.comm(PID + 1, "waker")

    def note(count):
        head = mark(data, b"PERKWAT1") + data.pack("iiHHI", PID + 1, PID + 1, 1, 0, count)
        return head + data.words(CONTEXT_USER, BASE)

    for time, aux in enumerate([note(2), note(3), note(2**32 - 1), note(2)[:16], b""], start=10):
        fixed = data.words(4) + data.pack("ii", PID, PID) + data.words(time * 10**9, 500)
        data.record(9, fixed + data.words(2, CONTEXT_USER, 4, len(aux)) + aux, MISC_USER)
    data.write(work / "perf.data")
    rows = list(map(json.loads, work.perk("export", "--format", "jsonl").stdout.splitlines()))
    assert {(r["state"], r["period"], r["symbol"]) for r in rows} == {
        ("blocked", 500, "[stack lost]")
    }
    waker, *others = (row["waker"] for row in rows)
    assert (waker["tid"], waker["comm"], len(waker["stack"])) == (PID + 1, "waker", 1)
    assert others == [None] * 4
