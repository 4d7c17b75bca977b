"""Arm SPE's samples, against the operations that the traces were made from."""

import random
import re
import struct
import subprocess
from collections import Counter

import pytest

from support import spe
from support.spe import CODE, LOAD, START, STORE, Operation, Recording, time_of
from support.tools import BUILD, PERK, ROOT, as_root, need, need_library

INCLUDE = f"-I{ROOT}/include/perk/plugin"
FIELDS = "tid,cpu,time,event,addr,weight,ip,phys_addr"
EVENT_BITS = {
    "l1d-miss": spe.L1_MISS,
    "l1d-access": spe.L1_ACCESS,
    "llc-miss": spe.LLC_MISS,
    "llc-access": spe.LLC_ACCESS,
    "tlb-miss": spe.TLB_MISS,
    "tlb-access": spe.TLB_ACCESS,
    "remote-access": spe.REMOTE,
}


def events_of(operation):
    names = [name for name, bit in EVENT_BITS.items() if operation.events & bit]
    names += {0x49: ["memory"], 0x4A: ["branch"]}.get(operation.kind[0], [])
    return [*names, "instructions"]


def true_rows(cpu, operation):
    seconds, fraction = divmod(time_of(operation.ticks), 10**9)
    for event in events_of(operation):
        address = operation.target if event in ("branch", "instructions") else operation.address
        yield (
            f"{operation.tid} [{cpu:03}] {seconds}.{fraction:09}: {event}: {address:x} "
            f"{operation.latency} {operation.ip:x} {operation.physical:x}"
        )


def rows(text):
    return [" ".join(line.split()) for line in text.splitlines()]


def script(work, recording, fields, *words):
    done = work.perk("script", "-i", recording.write(work / "spe.data"), "-F", fields, *words)
    return rows(done.stdout)


def trace_of(operations, size=0):
    return b"".join(operation.encode(size) for operation in operations)


def with_trace(operations, **options):
    recording = Recording(**options)
    recording.start_process(7, "demo", "/demo")
    recording.add_trace(0, trace_of(operations), tid=7)
    return recording


def numbered(count, timed=True):
    """Loads that their latency tells apart."""
    return [
        Operation(CODE, LOAD, latency=i, address=0x1000 + i, ticks=START + i if timed else None)
        for i in range(count)
    ]


def latencies(lines):
    return [int(line) for line in lines]


@pytest.fixture(scope="module")
def busy(shared_work):
    """Three CPUs with buffers of several segments, and their operations in time order."""
    generator = random.Random(1)
    recording, operations = Recording(), []
    recording.start_process(7, "demo", "/demo", threads=[8, 9])
    for buffer in range(6):
        cpu, trace = buffer % 3, b""
        for i in range(2000):
            operation = spe.random_operation(generator, CODE + 4 * generator.randrange(50))
            operation.ticks = START + 30 * (buffer // 3 * 2000 + i) + 3 * generator.randrange(10)
            operation.ticks += cpu
            operation.tid = generator.choice([7, 8, 9])
            operation.tag = generator.randrange(256)
            operations.append((cpu, operation))
            trace += operation.encode(generator.choice([0, 64]))
        recording.add_trace(cpu, trace)
    recording.write(shared_work / "busy.data")
    return recording, sorted(operations, key=lambda pair: pair[1].ticks)


@pytest.mark.parametrize("jobs", [1, 4])
def test_samples_are_the_operations_in_time_order(shared_work, busy, jobs):
    done = shared_work.perk("script", "-i", "busy.data", "-F", FIELDS, "--ns", f"--jobs={jobs}")
    assert rows(done.stdout) == [row for pair in busy[1] for row in true_rows(*pair)]
    assert "SPE" not in done.stderr


def test_a_pipe_gives_the_same_samples(shared_work, busy):
    words = "script", "-i", "-", "-F", FIELDS, "--ns"
    done = shared_work.perk(*words, input=busy[0].pipe_bytes(), text=False)
    assert rows(done.stdout.decode()) == [row for pair in busy[1] for row in true_rows(*pair)]


def test_report_counts_each_event(shared_work, busy):
    text = shared_work.perk("report", "-i", "busy.data", "--stdio", "-s", "comm").stdout
    counts = re.findall(r"of event '(.*)'\n# Event count \(approx.\): (\d+)", text)
    truth = Counter(event for _, operation in busy[1] for event in events_of(operation))
    assert {name: int(count) for name, count in counts if int(count)} == truth


def test_inject_writes_samples_that_stock_perf_reads(shared_work, busy):
    shared_work.perk("inject", "--itrace", "--strip", "-i", "busy.data", "-o", "plain.data")
    truth = [row for pair in busy[1] for row in true_rows(*pair)]
    for tool in shared_work.perk, shared_work.perf:
        assert rows(tool("script", "-i", "plain.data", "-F", FIELDS, "--ns").stdout) == truth


def test_an_export_that_chooses_its_own_letters_has_samples(shared_work, busy):
    done = shared_work.perk("export", "--format=perfetto", "-i", "busy.data", "-o", "trace.pb")
    assert "empty" not in done.stderr and b"branch" in (shared_work / "trace.pb").read_bytes()


def test_a_python_script_gets_the_samples(shared_work, busy):
    need_library("python")
    (shared_work / "weights.py").write_text(
        "def process_event(event):\n    print(event['ev_name'], event['sample']['weight'])\n"
    )
    words = "script", "-i", "busy.data", "--itrace=M", "-s", "weights.py"
    done = shared_work.perk(*words, env={"LSAN_OPTIONS": "detect_leaks=0"})  # Python keeps some
    assert rows(done.stdout) == [f"memory {o.latency}" for _, o in busy[1] if o.address]


def test_a_plugin_gets_the_samples(shared_work, busy):
    (shared_work / "slow.c").write_text(
        "#include <perf/perf_dlfilter.h>\n"
        "int filter_event(void *data, const struct perf_dlfilter_sample *sample, void *context)\n"
        "{ return sample->weight < 300; }\n"
    )
    plugin = shared_work.build(shared_work / "slow.c", "-shared", "-fPIC", INCLUDE, name="slow.so")
    words = "-i", "busy.data", "-F", FIELDS, "--ns", "--dlfilter", plugin
    truth = [row for cpu, o in busy[1] if o.latency >= 300 for row in true_rows(cpu, o)]
    assert rows(shared_work.perk("script", *words).stdout) == truth


@pytest.mark.parametrize(
    "letters, events",
    [
        ("f", {"l1d-miss", "l1d-access"}),
        ("m", {"llc-miss", "llc-access"}),
        ("t", {"tlb-miss", "tlb-access"}),
        ("ab", {"remote-access", "branch"}),
        ("Mi1i", {"memory", "instructions"}),
    ],
)
def test_letters_choose_events(shared_work, busy, letters, events):
    done = shared_work.perk("script", "-i", "busy.data", "-F", "event", f"--itrace={letters}")
    truth = [f"{event}:" for _, o in busy[1] for event in events_of(o) if event in events]
    assert rows(done.stdout) == truth


def test_a_period_counts_records(work):
    recording = with_trace(numbered(10))
    assert script(work, recording, "period,weight", "--itrace=i4i") == ["4 3", "4 7"]
    assert script(work, recording, "weight", "--itrace=Ms8") == ["8", "9"]
    assert "--itrace=i100i" in work.perk_error("script", "-i", "spe.data", "--itrace=i1ms")


def data_source(operation, level, number, snoop, peer=0, remote=0, tlb=0):
    """As linux/perf_event.h lays it out."""
    bits = operation | level << 5 | snoop << 19 | tlb << 26 | number << 33
    return f"{bits | remote << 37 | peer << 39:x}"


IS_LOAD, IS_STORE = 2, 4
NA, HIT, MISS, L1, LFB, L2, L3, RAM, FAR_RAM = (1 << bit for bit in range(9))
NO_SNOOP, SNOOP_HIT, SNOOP_HITM = 2, 4, 16
IN_LFB, IN_RAM, NOWHERE = 12, 13, 15
MISSES_L1 = spe.L1_ACCESS | spe.L1_MISS


@pytest.mark.parametrize(
    "midr, kind, source, events, truth",
    [
        (spe.NEOVERSE_N1, LOAD, 0, 0, (IS_LOAD, L1 | HIT, 1, NO_SNOOP)),
        (spe.NEOVERSE_V1, LOAD, 9, 0, (IS_LOAD, L2 | HIT, 2, NA, 1)),
        (spe.NEOVERSE_V2, LOAD, 11, 0, (IS_LOAD, L3 | HIT, 3, SNOOP_HIT)),
        (spe.NEOVERSE_V2, LOAD, 13, 0, (IS_LOAD, NA, NOWHERE, NA, 1, 1)),
        (spe.NEOVERSE_V2, LOAD, 14, spe.TLB_MISS, (IS_LOAD, RAM | HIT, IN_RAM, NO_SNOOP, 0, 0, 36)),
        (spe.NEOVERSE_V2, STORE, None, MISSES_L1, (IS_STORE, NA, NOWHERE, NA)),
        (None, LOAD, 8, spe.TLB_ACCESS, (IS_LOAD, L2 | HIT, 2, NO_SNOOP, 0, 0, 34)),
        (spe.AMPERE_ONE, LOAD, 8, 0, (IS_LOAD, L1 | HIT, 1, NO_SNOOP)),
        (spe.HIP12, LOAD, 1, 0, (IS_LOAD, L2 | HIT, 2, SNOOP_HITM, 1)),
        (spe.HIP12, LOAD, 9, 0, (IS_LOAD, FAR_RAM | HIT, IN_RAM, NA, 0, 1)),
        (spe.UNKNOWN_CORE, LOAD, 0, MISSES_L1 | spe.L2_ACCESS, (IS_LOAD, L2 | HIT, 2, NA)),
        (spe.UNKNOWN_CORE, LOAD, 0, MISSES_L1 | spe.FETCHED, (IS_LOAD, LFB | HIT, IN_LFB, NA)),
        (spe.UNKNOWN_CORE, LOAD, 0, MISSES_L1 | spe.LLC_MISS, (IS_LOAD, L3 | MISS, 3, NA)),
        (spe.UNKNOWN_CORE, STORE, 0, spe.L1_ACCESS | spe.L2_MISS, (IS_STORE, L2 | MISS, 2, NA)),
        (spe.UNKNOWN_CORE, LOAD, 0, spe.SNOOPED | spe.MODIFIED, (IS_LOAD, NA, NOWHERE, SNOOP_HITM)),
    ],
)
def test_the_data_source_depends_on_the_core(work, midr, kind, source, events, truth):
    """The core is the second of two that differ, or in the first layout the header's."""
    recording = Recording((spe.AMPERE_ONE, midr) if midr else ())
    recording.add_trace(1, Operation(CODE, kind, events, source=source, ticks=START).encode())
    (row,) = script(work, recording, "data_src", "--itrace=M")
    assert row.split()[0] == data_source(*truth)


def test_vector_operations_count_as_memory_but_calls_do_not(work):
    kinds = [b"\x48\x08", b"\x48\x88", b"\x48\x04", b"\x48\x02", spe.CALL, spe.RETURN]
    operations = [Operation(CODE, kind, latency=i, ticks=START) for i, kind in enumerate(kinds)]
    assert latencies(script(work, with_trace(operations), "weight", "--itrace=M")) == [0, 1, 2]


def test_the_simd_key_tells_the_set_and_the_predicate(work):
    kinds = {
        "[f] SVE": (b"\x49\x0c", 0),
        "[p] SVE": (b"\x48\x0c", spe.PARTIAL),
        "[e] SVE": (b"\x49\x0d", spe.EMPTY),
        "[d] SVE": (b"\x48\x08", 0),
        "[.] SME": (b"\x48\x88", 0),
        "[.] ASE": (b"\x49\x04", 0),
        "": (LOAD, 0),
    }
    counted = list(enumerate(kinds.items(), 1))
    operations = [Operation(CODE, *kind, ticks=START) for n, (_, kind) in counted for _ in range(n)]
    with_trace(operations).write(work / "perf.data")
    text = work.perk("report", "--stdio", "-q", "--itrace=M", "-F", "sample,simd", "-s", "simd")
    assert set(rows(text.stdout)) - {""} == {f"{n} {name}".strip() for n, (name, _) in counted}


def test_kernel_addresses_get_their_top_byte_back(work):
    ip, address = spe.KERNEL_CODE + 8, 0xFFFF000012345678
    recording = with_trace([Operation(ip, LOAD, address=address, ticks=START)])
    truth = f"{address:x} {ip:x} ([kernel.kallsyms])"
    assert script(work, recording, "addr,ip,dso", "--itrace=M") == [truth]


def test_a_branch_stack_has_the_branch_and_the_one_before(work):
    recording = with_trace(
        [
            Operation(0x10, spe.CALL, target=0x20, previous_target=0x8, latency=5, ticks=START),
            Operation(0x30, spe.CONDITIONAL, spe.MISPREDICTED, 6, target=0x40, ticks=START),
            Operation(0x50, LOAD, previous_target=0x40, ticks=START),
        ]
    )
    lines = script(work, recording, "brstack", "--itrace=i1il")
    assert [re.findall(r"(0x\w+/0x\w+/.)/-/-/(\d+/\w*)", line) for line in lines] == [
        [("0x10/0x20/P", "5/CALL"), ("0x0/0x8/-", "0/")],
        [("0x30/0x40/M", "6/COND")],
        [("0x0/0x40/-", "0/")],
    ]


def test_flags_tell_how_a_branch_went(work):
    branches = {
        "jmp": (spe.BRANCH, 0),
        "call/miss/": (spe.CALL, spe.MISPREDICTED),
        "return": (spe.RETURN, 0),
        "jcc/not_taken/": (spe.CONDITIONAL, spe.NOT_TAKEN),
        "jcc/miss,not_taken/": (spe.CONDITIONAL, spe.MISPREDICTED | spe.NOT_TAKEN),
        "bco": (b"\x4a\x09", 0),  # perf has no name for a conditional call or return
        "bro": (b"\x4a\x13", 0),
    }
    recording = with_trace(Operation(CODE, *branch, ticks=START) for branch in branches.values())
    assert script(work, recording, "flags", "--itrace=b") == list(branches)
    stacks = script(work, recording, "brstack", "--itrace=bl")
    assert [stack.split("/")[2] for stack in stacks] == ["P", "M", "P", "PN", "MN", "P", "P"]


def test_without_context_packets_switches_tell_the_thread(work):
    recording = Recording()
    recording.start_process(7, "first", "/first", threads=[8])
    recording.start_process(9, "second", "/second")
    recording.switch(0, (0, 0), (7, 8), START + 5)
    recording.switch(1, (0, 0), (7, 7), START + 6)
    recording.switch(0, (7, 8), (9, 9), START + 15)
    recording.start_process(9, "third", "/third", time=time_of(START + 25))
    recording.add_trace(0, trace_of(Operation(CODE, ticks=START + i) for i in (0, 10, 20, 30)))
    assert script(work, recording, "comm,pid,tid,ip,dso") == [
        f":-1 -1/-1 {CODE:x} ([unknown])",
        f"first 7/8 {CODE:x} (/first)",
        f"second 9/9 {CODE:x} (/second)",
        f"third 9/9 {CODE:x} (/third)",
    ]


@pytest.mark.parametrize("per_thread", [True, False])
def test_a_trace_without_time_has_the_last_mappings(work, per_thread):
    recording = Recording(per_thread=per_thread, timestamps=False)
    recording.add_trace(0, trace_of(numbered(3000, timed=False)), tid=7)
    recording.start_process(7, "demo", "/demo")
    recording.exit(7, 1)
    lines = script(work, recording, "comm,tid,weight,ip,dso", "--itrace=i1i")
    assert lines == [f"demo 7 {i} {CODE:x} (/demo)" for i in range(3000)]


def test_snapshots_that_overlap_give_each_record_once(work):
    """The ring has wrapped, so each starts inside a record, and its offset is in the ring."""
    trace, ring = trace_of(numbered(4000), 64), 1 << 16
    recording = Recording()
    for head in 70_000, 100_048, 100_048, 250_000:
        head -= head % 64
        recording.add_trace(0, trace[head - ring + 24 : head], offset=head % ring + 24)
    recording.write(work / "spe.data")
    done = work.perk("script", "-i", "spe.data", "-F", "weight", "--itrace=M")
    assert latencies(rows(done.stdout)) == [*range(70, 1563), *range(2883, 3906)]
    assert "damaged" not in done.stderr


@pytest.mark.parametrize("timed", [True, False])
def test_a_damaged_record_is_told_of_and_skipped(work, timed):
    """Segments are 512 of these records long, and the damage lies around their ends too."""
    trace = bytearray(trace_of(numbered(3000, timed), 64))
    damaged = [3, 511, 1024, *range(1500, 2100), 2999]
    for index in damaged:
        trace[64 * index + 9] = 0xFF
    recording = Recording(timestamps=timed)
    recording.add_trace(2, trace)
    recording.write(work / "spe.data")

    done = work.perk("script", "-i", "spe.data", "-F", "weight", "--itrace=M")
    assert latencies(rows(done.stdout)) == sorted(set(range(3000)) - set(damaged))
    assert "in 5 places, first at offset 0xc0 of CPU 2" in done.stderr
    errors = work.perk("script", "-i", "spe.data", "--itrace=e").stdout
    offsets = re.findall(r"cpu 2 .* Bad record at offset (\w+)", errors)
    assert offsets == [hex(64 * index) for index in (3, 511, 1024, 1500, 2999)]


def test_random_damage_costs_only_the_records_around_it(work):
    generator = random.Random(2)
    trace = bytearray(trace_of(numbered(20000), 64))
    near = set()
    for _ in range(200):
        start, size = generator.randrange(len(trace) - 200), generator.randrange(1, 200)
        trace[start : start + size] = generator.randbytes(size)
        near.update(range(start // 64 - 1, (start + size) // 64 + 2))
    recording = Recording()
    recording.add_trace(0, trace)
    found = [script(work, recording, "weight", "--itrace=M", f"--jobs={n}") for n in (1, 3)]
    assert found[0] == found[1]
    assert set(range(20000)) - near <= set(latencies(found[0]))


def test_a_record_cannot_go_on_for_ever(work):
    """Each of these counters holds what may be an end packet, from which a search reads on."""
    first, second, third = numbered(3)
    endless = first.encode()[:9] + b"\x99\x01\x01" * 1000 + first.encode()[9:]
    recording = Recording()
    recording.add_trace(0, endless + second.encode() + third.encode())
    assert script(work, recording, "weight", "--itrace=M") == ["1", "2"]


def test_losses_are_told_of(work):
    recording = Recording()
    recording.add_trace(0, trace_of(numbered(2)), flags=spe.TRUNCATED)
    recording.add_trace(1, trace_of(numbered(2)), flags=spe.TRUNCATED | spe.COLLISION)
    done = work.perk("script", "-i", recording.write(work / "spe.data"), "--itrace=M")
    assert len(rows(done.stdout)) == 4
    assert "was full 2 times" in done.stderr and "in 1 of its buffers" in done.stderr


@pytest.mark.parametrize(
    "words, message",
    [
        ((2, 4, spe.PMU_TYPE), "damaged header"),
        ((2, 2**61, spe.PMU_TYPE, 0), "damaged header"),
        ((2, 4, spe.PMU_TYPE, 2**63, 0, 0, 1, 0), "ends inside CPU block 2 of"),
        ((77, 1), "no event that made it"),
    ],
)
def test_bad_settings_are_refused(work, words, message):
    recording = Recording()
    recording.records[1] = recording.encode(spe.AUXTRACE_INFO, recording.words(4, *words))
    assert message in work.perk_error("script", "-i", recording.write(work / "spe.data"))


@pytest.mark.parametrize("overwrites", [False, True])
def test_a_file_that_changes_under_the_workers_is_noticed(work, overwrites):
    recording = Recording()
    recording.add_trace(0, numbered(1)[0].encode(64) * 100_000)
    path = recording.write(work / "spe.data")
    words = [PERK, "script", "-i", path, "--jobs=2"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(words, env=work.environment, **pipes) as perk:
        perk.stdout.readline()  # the full pipe then holds it up
        path.write_bytes(bytes(path.stat().st_size if overwrites else 0))
        message = perk.communicate()[1]
    assert perk.returncode > 0 and b"cut or overwritten" in message


PACKETS = {
    b"\xb0" + struct.pack("<Q", 0xC0FF800080001234): "PC 0xff800080001234 el2 ns=1",
    b"\xb1" + struct.pack("<Q", 0x8000000000400000): "TGT 0x400000 el0 ns=1",
    b"\xb2" + struct.pack("<Q", 0x0A00FFFF00001000): "VA 0xa00ffff00001000",
    b"\xb3" + struct.pack("<Q", 0xC500000080001000): "PA 0x80001000 ns=1 ch=1 pat=5",
    b"\xb4" + struct.pack("<Q", 0x1000): "PBT 0x1000 el0 ns=0",
    b"\x21\xb1" + struct.pack("<Q", 0x77): "ADDR 0x77 (9)",
    b"\x98\x2c\x01": "LAT 300 TOT",
    b"\x20\x9a\x01\x00": "LAT 1 XLAT",
    b"\x65\x07\x00\x00\x00": "CONTEXT 0x7 el2",
    b"\x62\x0e\x30\x20\x00": "EV RETIRED L1D-ACCESS L1D-REFILL HITM LATE-PREFETCH IMPDEF:13",
    b"\x48\x01": "OTHER COND-SELECT",
    b"\x48\x3e": "SVE-OTHER EVLEN 256 FP PRED",
    b"\x48\x9c": "SME-OTHER ETS 1024",
    b"\x49\x1b": "ST EXCL AR",
    b"\x49\xac": "LD SVE-SME-REG EVLEN 128 PRED SG",
    b"\x49\x25": "ST MEMSET",
    b"\x4a\x0b": "B COND IND CR-BL",
    b"\x53\x0e\x00": "DATA-SOURCE 14",
    bytes(16): "PAD",
    b"\x01": "END",
    b"\xff": "Bad packet!",
    b"\x71" + struct.pack("<Q", 12345): "TS 12345",
}


def test_dump_shows_the_settings_and_each_packet(work):
    recording = Recording((spe.NEOVERSE_N1,))
    recording.add_trace(0, b"".join(PACKETS))
    text = work.perk("script", "-D", "-i", recording.write(work / "spe.data")).stdout
    assert "  CPU number         :1\n" in text and "    MIDR             :0x413fd0c1\n" in text

    lines, offset = [], 0
    for packet, words in PACKETS.items():
        lines.append(f".  {offset:08x}:  {packet.hex(' '):47} {words}\n")
        offset += len(packet)
    assert f"ARM SPE data: size {offset + -offset % 8:#x} bytes\n" + "".join(lines) in text


@as_root
@pytest.mark.parametrize("flags", [[], ["--per-thread"]])
def test_what_perk_records_on_a_model_is_decoded(work, flags):
    trace_step, trace = 1000, trace_of(numbered(100), 64)
    (work / "feed").write_bytes(struct.pack("IIQ", trace_step, 0, len(trace)) + trace)
    model = {"MODEL": "neoverse 7.2", "SYSFS_PATH": work / "sys"}
    with subprocess.Popen([need("cat")], stdin=subprocess.PIPE, env={}) as idle:
        words = "feed", "-o", "perf.data", "--pid", idle.pid, "-e", "arm_spe//u", *flags
        work.run(BUILD / "tests/simulated_record", *words, env=model)
    lines = rows(work.perk("script", "--itrace=M", "-F", "tid,weight").stdout)
    assert lines == [f"{idle.pid} {i}" for i in range(100)]


def test_a_flame_graph_has_every_operation(work):
    missed = Operation(CODE, spe.LOAD, spe.L1_ACCESS | spe.L1_MISS, ticks=START)
    path = with_trace([missed, Operation(CODE, ticks=START + 1)]).write(work / "spe.data")
    done = work.perk("export", "--format=folded", "-i", path, "-o", "-")
    assert done.stdout.split()[-1] == "2" and "only instructions" in done.stderr
    assert "only instructions" in work.perk("flamegraph", "-i", path, "-o", "out.svg").stderr


@pytest.mark.parametrize("jobs", (1, 3))
def test_repeats_are_counted_for_their_own_thread_event_and_program(work, jobs):
    """Enough for many batches, with the same addresses in each program and after an exec."""
    chance, recording, expected = random.Random(1), Recording(), Counter()
    recording.start_process(7, "same", "/first")
    recording.start_process(8, "same", "/second")
    recording.start_process(8, "same", "/third", time=time_of(START + 30_000) - 1)
    for cpu in range(3):
        operations = []
        for tick in range(cpu, 60_000, 3):
            tid, kind = chance.choice((7, 8)), chance.choice((spe.LOAD, spe.BRANCH))
            ip = CODE + 4 * chance.randrange(20)
            operations.append(Operation(ip, kind, tid=tid, ticks=START + tick))
            file = "first" if tid == 7 else "second" if tick < 30_000 else "third"
            expected["memory" if kind == spe.LOAD else "branch", file] += 1
        recording.add_trace(cpu, trace_of(operations))
    words = "--stdio", "--itrace=Mb", "-F", "sample,dso", f"--jobs={jobs}"
    report = work.perk("report", "-i", recording.write(work / "spe.data"), *words).stdout
    assert expected == {
        (table.partition("'")[0], file): int(count)
        for table in report.split("of event '")[1:]
        for count, file in re.findall(r"^ +(\d+) +(\w+)", table, re.MULTILINE)
    }
