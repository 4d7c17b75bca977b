"""Very many mappings, threads, CPUs, events or frames give the right results in bounded memory."""

import re
import resource
import struct
import subprocess
from collections import Counter
from itertools import islice

import pytest

from support import shapes
from support.perfdata import MAGIC, Feature, PerfData, Record
from support.shapes import BASE, PID, Library, Shape
from support.tools import PERK, SANITIZERS, need

SIZES = {"mappings": 100_000, "threads": 10_000, "cpus": 512, "depth": 1000}
AUXTRACE, COMPRESSED = 71, 81

needs_limit = pytest.mark.skipif(bool(SANITIZERS), reason="sanitizers do not run under ulimit -v")


def within(megabytes):
    """Options that run a command under 'ulimit -v', where the build allows it."""
    limit = (megabytes << 20,) * 2
    return (
        {} if SANITIZERS else {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_AS, limit)}
    )


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    need("gcc")
    return Library.build(tmp_path_factory.mktemp("library"))


@pytest.fixture(scope="module", params=SIZES)
def shape(request, library):
    made = shapes.SHAPES[request.param](library, SIZES[request.param])
    made.path = made.write(library.path.parent / f"{request.param}.data")
    yield made
    made.path.unlink()


def assert_script_is_true(work, shape, *words, **options):
    fields = "comm,tid,cpu,event,ip,sym"
    output = work.perk("script", "-F", fields, *words, text=False, **within(256), **options).stdout
    samples = output.decode().split("\n\n")[:-1]
    assert len(samples) == len(shape.truth)
    for sample, (_, comm, tid, cpu, event, functions) in zip(samples, sorted(shape.truth)):
        words = sample.split()
        assert words[:4] == [comm, str(tid), f"[{cpu:03}]", f"event{event}:"]
        assert words[5::2] == [f"f{function}" for function in functions]


def test_script(work, shape):
    assert_script_is_true(work, shape, "-i", shape.path, "--jobs", "64")


def test_report(work, shape):
    output = work.perk("report", "-i", shape.path, "-n", "-s", "comm,sym", **within(256)).stdout
    counts = Counter()
    for samples, comm, function in re.findall(r"% +(\d+)  (\S+) +\[\.\] f(\d+)", output):
        counts[comm, int(function)] += int(samples)
    assert +counts == Counter((comm, functions[0]) for _, comm, *_, functions in shape.truth)


def test_folded_stacks(work, shape):
    output = work.perk("export", "--format", "folded", "-i", shape.path, **within(256)).stdout
    expected = Counter(
        ";".join([comm, *(f"f{function}" for function in reversed(functions))])
        for _, comm, _, _, event, functions in shape.truth
        if event == 0
    )
    assert {stack: int(count) for stack, count in map(str.split, output.splitlines())} == expected


def test_512_cpus_in_a_folder(work, library):
    shape = shapes.cpus(library, 512, rounds=1, run=8)
    side_band, samples = shape.records[:2], iter(shape.records[2:])
    (work / "perf.data").mkdir()
    for cpu in range(512):
        (work / f"perf.data/data.{cpu}").write_bytes(b"".join(islice(samples, 8)))
    shape.records = side_band
    shape.write(work / "perf.data/data")
    assert_script_is_true(work, shape)


def test_a_large_first_round_in_a_pipe_stays_in_time_order(work, library):
    shape = shapes.cpus(library, 512, rounds=1, run=10, depth=1000)
    stream = shape.pipe_bytes()
    assert len(stream) > 32 << 20
    output = work.perk("script", "-F", "cpu", input=stream, text=False).stdout
    assert output.split() == [b"[%03d]" % cpu for cpu in range(512)] * 10


def test_overlapping_mappings_are_listed_by_the_newest_of_each_page(work, library):
    shape = Shape(library)
    pages = {}
    for index in range(20_000):
        first, count = index * 7919 % 30_000, 1 + index % 9
        shape.mmap2(PID, 2 * BASE + (first << 12), count << 12, f"/lib{index}")
        pages |= {first + i: (f"/lib{index}", i) for i in range(count)}
    shape.write(work / "perf.data")

    listed = []
    output = work.perk("report", "--mmaps", **within(64)).stdout
    for start, end, offset, path in re.findall(r"(\w+)-(\w+) \S+ (\w+) 0 (/lib\d+)\n", output):
        first, end = ((int(address, 16) - 2 * BASE) >> 12 for address in (start, end))
        listed += [(first + i, (path, (int(offset, 16) >> 12) + i)) for i in range(end - first)]
    assert listed == sorted(pages.items())


@needs_limit
def test_report_does_not_hold_its_graphs(work, library):
    shape = Shape(library)
    for step in 1, 3, 7, 9, 11, 13, 17, 19:
        shape.hit([level * step % 1000 for level in range(1000)])
    shape.write(work / "perf.data")
    with open(work / "report.txt", "w") as output:
        work.perk("report", stdout=output, **within(64))
    assert (work / "report.txt").stat().st_size > 64 << 20
    (work / "report.txt").unlink()


@needs_limit
@pytest.mark.parametrize("words", [["export", "--format", "perfetto"], ["flamegraph"]])
def test_events_do_not_multiply_the_memory_for_stacks(work, library, words):
    shape = Shape(library, events=3000)
    for index in range(30_000):
        shape.hit([index % 200, index // 200], event=index % 3000)
    shape.write(work / "perf.data")
    work.perk(*words, "-o", "out.html", **within(128))
    assert b"event2999" in (work / "out.html").read_bytes()


@needs_limit
@pytest.mark.parametrize("words", [["flamegraph"], ["export", "--format", "firefox"]])
def test_running_out_names_the_limit_and_keeps_the_old_output(work, library, words):
    shape = Shape(library)
    for index in range(50_000):
        shape.mmap2(PID, 2 * BASE + (index << 12), 4096, f"/missing/lib{index}.so")
    shape.hit([0])
    shape.write(work / "perf.data")
    (work / "out.html").write_text("old")
    message = work.perk_error(*words, "-o", "out.html", **within(32))
    assert re.search("memory.*'ulimit -v' limits the address space to 32 MiB", message)
    assert (work / "out.html").read_text() == "old"
    assert sorted(path.name for path in work.folder.iterdir()) == ["out.html", "perf.data"]


@needs_limit
def test_debug_information_is_read_whole_or_refused(work, library):
    shape = Shape(library)
    shape.mmap2(PID, 2 * BASE, 1 << 20, PERK)
    for offset in range(0, 1 << 20, 1 << 12):
        shape.hit([0], ip=2 * BASE + offset)
    shape.write(work / "perf.data")
    words = "script", "--inline", "-F", "ip,sym,srcline"
    unlimited = work.perk(*words).stdout

    outcomes = set()
    for megabytes in *range(20, 64, 3), 256:
        done = work.perk(*words, status=None, **within(megabytes))
        outcomes.add(done.returncode)
        assert "'ulimit -v' limits" in done.stderr if done.returncode else done.stdout == unlimited
    assert outcomes <= {0, 1} and 0 in outcomes


def with_word(data, offset, value):
    changed = bytearray(data)
    struct.pack_into("<Q", changed, offset, value)
    return changed


def test_absurd_sizes_are_refused_before_anything_is_allocated(work, library):
    shape = Shape(library)
    shape.hit([0])
    whole = shape.file_bytes()
    size_of_events, size_of_ids, chain_length = 32, 104 + 8 + 128 + 8, 8 * 7
    sample_at = whole.index(shape.records[-1])
    shape.record(AUXTRACE, shape.words(1 << 40, 0, 0, 0, 0))

    for data, cause in [
        (with_word(whole, size_of_events, 144 << 40), "list of events would lie beyond its end"),
        (with_word(whole, size_of_ids, 1 << 40), "event ids do not fit"),
        (with_word(whole, sample_at + chain_length, 1 << 40), f"damaged at offset {sample_at:#x}"),
        (shape.pipe_bytes(), "larger than the limit of 1 GiB"),
    ]:
        (work / "perf.data").write_bytes(data)
        assert cause in work.perk_error("report", **within(64))


def test_an_absurd_number_of_cpus_costs_nothing(work, library):
    shape = Shape(library)
    shape.features[Feature.NRCPUS] = shape.pack("II", 2**32 - 1, 2**32 - 1)
    shape.hit([7])
    shape.write(work / "perf.data")
    output = work.perk("report", "--header", "-I", "-s", "cpu,socket,sym", **within(64)).stdout
    assert re.search(r"100.00%.* f7", output)


def test_too_many_events_are_refused(work):
    data = PerfData()
    attr = data.encode(Record.ATTR, data.add_event().attr)
    (work / "perf.data").write_bytes(data.words(MAGIC, 16) + attr * 65537)
    assert "limit of 65536 events" in work.perk_error("script", **within(256))


@needs_limit
def test_a_compressed_round_without_end_is_refused(work, library):
    shape = Shape(library)
    shape.hit([0] * 1000)
    samples = shape.records.pop() * 8000
    packed = subprocess.run([need("zstd")], input=samples, stdout=subprocess.PIPE, check=True)
    for _ in range(1000):
        shape.record(COMPRESSED, packed.stdout)
    shape.write(work / "perf.data")
    assert "'ulimit -v' limits" in work.perk_error("script", **within(128))
