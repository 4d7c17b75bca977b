"""CoreSight traces of a program that ran under an emulator, against what it really did."""

import json
import random
import re
import struct
from collections import Counter

import pytest

from support import etmtrace as etm
from support.etmbuild import (
    CONTEXT_ID,
    ETE,
    ETM3,
    OVERWRITE,
    PID,
    RAW,
    TIME_ZERO,
    TIMESTAMPS,
    TRUNCATED,
    VMID,
    EtmData,
    trace_id,
)
from support.etmtrace import Trace, framed
from support.tools import need, need_library

ERROR = re.compile(r"instruction trace error .* ip (\w+) code \d+: (.*)")


@pytest.fixture(autouse=True)
def opencsd():
    need_library("OpenCSD")


def run_program(work, name, *flags):
    flags = (*etm.BUILD_FLAGS, *flags)
    path = work.build("etm_workload.c", *flags, name=name, compiler=etm.COMPILER)
    work.run(need(etm.EMULATOR), *etm.LOG_STEPS, "log", path, env=etm.ONE_STEP_AT_A_TIME)
    return etm.Program(path, work / "log")


@pytest.fixture(scope="module")
def program(shared_work):
    return run_program(shared_work, "workload", "-DROUNDS=20")


@pytest.fixture(scope="module")
def other_program(shared_work):
    """Other code at the same addresses."""
    return run_program(shared_work, "other", "-DROUNDS=2", "-O0")


def interrupts(program):
    chance = random.Random(1)
    places = chance.sample(range(len(program.steps)), 200)
    return {place: chance.choice((etm.IRQ, etm.DATA_FAULT)) for place in places}


def recording(program, **settings):
    data = EtmData(**settings)
    data.process(program)
    return data


def script(work, data, *words, tool="perk"):
    path = data.write(work / "etm.data") if isinstance(data, EtmData) else data
    output = getattr(work, tool)("script", "-i", path, *words).stdout
    return [" ".join(line.split()) for line in output.splitlines()]


def branches(work, data, *words, letters="be"):
    """As Trace has them. An error is its message and its address."""
    rows = []
    for row in script(work, data, f"--itrace={letters}", "-F", "flags,ip,addr", *words):
        if error := ERROR.match(row):
            rows.append((error[2], int(error[1], 16)))
        else:
            flags, source, _, target = row.rsplit(" ", 3)
            flags = {"tr strt": "tr strt jmp", "tr end": "tr end jmp"}.get(flags, flags)
            rows.append((flags, int(source, 16), int(target, 16)))
    return rows


def truth(*traces):
    """Nothing tells that a queue's last range is its last."""
    return [branch for trace in traces for branch in trace.branches][:-1]


def in_frames(trace, cpu=0):
    return framed({trace_id(cpu): trace.packets})


@pytest.mark.parametrize("has_kernel", (False, True))
@pytest.mark.parametrize("jobs", (1, 3))
def test_every_branch_of_a_stream_that_is_cut_into_parts(work, program, has_kernel, jobs):
    trace = Trace(program, PID, has_kernel=has_kernel).run(program.steps, interrupts(program))
    data = recording(program)
    data.hand_over(in_frames(trace))
    assert len(trace.packets) > 25_000
    assert branches(work, data, f"--jobs={jobs}") == truth(trace)


def test_a_stream_without_a_second_sync(work, program):
    trace = Trace(program, PID, sync_bytes=2**30)
    for _ in range(7):
        trace.run(program.steps)
    data = recording(program)
    data.hand_over(framed({trace_id(0): etm.SYNC + trace.packets.replace(etm.SYNC, b"")}))
    assert len(trace.branches) > 2**16
    assert branches(work, data) == truth(trace)


@pytest.mark.parametrize(
    "settings",
    (
        {"version": 0},
        {"version": 1},
        {"config": 0},
        {"config": VMID, "per_cpu": True},
        {"magic": ETE},
        {"config": TIMESTAMPS | CONTEXT_ID},
    ),
    ids=str,
)
def test_a_thread_that_moves_between_cpus(work, program, settings):
    is_raw, in_vmid = "magic" in settings, settings.get("config") == VMID
    cpus = (0, 0, 0) if in_vmid else (0, 1, 0)
    data = recording(program, **settings)
    traces = []
    for turn, cpu in enumerate(cpus):
        steps = program.steps[turn * 3000 :][:3000]
        trace = Trace(program, PID, 1000 + turn * 4000, True, in_vmid, is_ete=is_raw)
        traces.append(trace.run(steps))
        packets = bytes(traces[-1].packets) if is_raw else in_frames(traces[-1], cpu)
        data.hand_over(packets, flags=RAW if is_raw else 0, cpu=cpu)
    assert branches(work, data) == truth(*traces)
    starts = [row for row in script(work, data, "--itrace=b", "-Fcpu,flags") if "strt" in row]
    assert [int(row[1:4]) for row in starts] == list(cpus)


def test_aux_records_cut_a_buffer(work, program):
    """The first fragment ends in the middle of a packet, which must not swallow the next."""
    traces = [Trace(program, PID).run(program.steps[start:][:500]) for start in (0, 900)]
    data = recording(program, magic=ETE)
    data.hand_over(traces[0].packets + b"\x9d\x01", traces[1].packets, flags=RAW)
    assert branches(work, data) == truth(*traces)


@pytest.mark.parametrize("is_raw", (False, True))
def test_data_without_aux_records_in_a_pipe(work, program, is_raw):
    trace = Trace(program, PID).run(program.steps[:5000])
    data = recording(program, magic=ETE)
    data.auxtrace(0, bytes(trace.packets).ljust(4096, b"\x70") if is_raw else in_frames(trace))
    (work / "pipe.data").write_bytes(data.pipe_bytes())
    assert branches(work, work / "pipe.data") == truth(trace)


@pytest.mark.parametrize("period", (1, 7, 1000))
def test_instruction_samples(work, program, period):
    trace = Trace(program, PID, has_kernel=True).run(program.steps, interrupts(program))
    data = recording(program)
    data.hand_over(in_frames(trace))
    rows = script(work, data, f"--itrace=i{period}i", "-F", "ip,period")
    assert rows == [f"{period} {pc:x}" for pc in trace.ran[period - 1 :: period]]


def test_the_bytes_of_instructions(work, program):
    trace = Trace(program, PID).run(program.steps[:900])
    data = recording(program)
    data.hand_over(in_frames(trace))
    rows = script(work, data, "--itrace=i1i", "-F", "ip,insnlen,insn")
    assert rows == [f"{pc:x} ilen: 4 insn: {program.bytes_at(pc).hex(' ')}" for pc in trace.ran]
    assert "for x86 code" in work.perk_error("script", "-i", "etm.data", "-F", "ip,insn,disasm")


@pytest.mark.parametrize("letter, kinds", (("c", "call|int"), ("r", "ret")))
def test_calls_or_returns(work, program, letter, kinds):
    trace = Trace(program, PID, has_kernel=True).run(program.steps, interrupts(program))
    data = recording(program)
    data.hand_over(in_frames(trace))
    wanted = [branch for branch in truth(trace) if re.search(f"tr |{kinds}", branch[0])]
    assert branches(work, data, letters=letter) == wanted


def test_call_chains_survive_exceptions(work, program):
    trace = Trace(program, PID).run(program.steps, interrupts(program))
    data = recording(program)
    data.hand_over(in_frames(trace))
    callers, chains = [], []
    for pc in trace.ran:
        chains.append([pc, *reversed(callers)])
        if "call" in (program.kinds[pc] or "").split():
            callers.append(pc + 4)
        elif program.kinds[pc] == "indirect return":
            callers.pop()
    output = work.perk("script", "-i", data.write(work / "d"), "--itrace=i5ig", "-Fip").stdout
    found = [[int(word, 16) for word in block.split()] for block in output.strip().split("\n\n")]
    # An entry of a call chain is shown as an offset into its file.
    assert [[pc % etm.BASE for pc in chain] for chain in found] == [
        [pc - etm.BASE for pc in chain] for chain in chains[4::5]
    ]


def test_last_branches_for_autofdo(work, program):
    trace = Trace(program, PID).run(program.steps[:9000])
    data = recording(program)
    data.hand_over(in_frames(trace))
    path = data.write(work / "etm.data")
    work.perk("inject", "--itrace=i1000il8", "--strip", "-i", path, "-o", "out.data")

    expected, recent, count = [], [], 0
    for pc, following in zip(trace.ran, trace.ran[1:] + [0]):
        count += 1
        if count == 1000:
            expected.append((count, pc, recent[:8]))
            count = 0
        if program.kinds[pc] == "syscall" or not following:
            expected.append((count, pc, recent[:8]))
            recent, count = [], 0
        elif following != pc + 4:
            recent.insert(0, (pc, following))
    for tool in "perk", "perf":
        found = []
        for row in script(work, work / "out.data", "-F", "period,ip,brstack", tool=tool):
            period, ip, *entries = row.split()
            pairs = [tuple(int(end, 16) for end in entry.split("/")[:2]) for entry in entries]
            found.append((int(period), int(ip, 16), pairs))
        assert found == expected


@pytest.mark.parametrize("sink", (None, 7))
def test_two_cpus_in_one_sink_are_merged_by_time(work, program, other_program, sink):
    """The kernel has given each the id that AUXTRACE_INFO has for the other."""
    data = recording(program, per_cpu=True, config=TIMESTAMPS | CONTEXT_ID)
    data.process(other_program, PID + 1, "other")
    traces = [
        Trace(program, PID, 1000).run(program.steps),
        Trace(other_program, PID + 1, 3000).run(other_program.steps),
    ]
    for cpu in 0, 1:
        data.hardware_id(cpu, trace_id(1 - cpu), sink)
    data.hand_over(framed({trace_id(1 - cpu): traces[cpu].packets for cpu in (0, 1)}))

    words = ("--itrace=i1i", "--ns", "-F", "comm,tid,cpu,time,ip")
    rows = [row.split() for row in script(work, data, *words, "--jobs=1")]
    assert rows == [row.split() for row in script(work, data, *words, "--jobs=4")]
    times = [int(re.sub(r"\D", "", row[3])) for row in rows]
    assert times == sorted(times)
    for cpu, (trace, name) in enumerate(zip(traces, ("workload", "other"))):
        own = [i for i, row in enumerate(rows) if row[:3] == [name, str(PID + cpu), f"[00{cpu}]"]]
        assert [int(rows[i][4], 16) for i in own] == trace.ran
        # A guess lags by up to two timestamps, and they are at most a round of the program apart.
        lags = [TIME_ZERO + 2 * (trace.time + count) - times[i] for count, i in enumerate(own)]
        assert 0 <= min(lags) and max(lags) < 4 * 4000


def test_two_sinks_may_use_one_id(work, program):
    data = recording(program, per_cpu=True)
    trace = Trace(program, PID).run(program.steps[:500])
    for cpu in 0, 1:
        data.hardware_id(cpu, 1, sink=cpu + 1)
        data.hand_over(framed({1: trace.packets}), cpu=cpu)
    rows = Counter(script(work, data, "--itrace=i1i", "-F", "cpu"))
    assert rows == {"[000]": len(trace.ran), "[001]": len(trace.ran)}


def test_processes_take_turns_with_other_code_at_the_same_addresses(work, program, other_program):
    data = recording(program, per_cpu=True)
    data.process(other_program, PID + 1, "other")
    turns = [(program, PID), (other_program, PID + 1)] * 2
    traces = [Trace(code, tid).run(code.steps[:2000]) for code, tid in turns]
    data.hand_over(framed({trace_id(0): b"".join(trace.packets for trace in traces)}))
    assert branches(work, data) == truth(*traces)
    names = Counter(script(work, data, "--itrace=i1i", "-F", "comm"))
    assert names == {"workload": 2 * len(traces[0].ran), "other": 2 * len(traces[1].ran)}


@pytest.mark.parametrize("is_timed", (False, True))
def test_code_before_and_after_an_exec(work, program, other_program, is_timed):
    data = recording(program, config=CONTEXT_ID | (TIMESTAMPS if is_timed else 0))
    traces = [Trace(program, PID, 1000), Trace(other_program, PID, 20_000)]
    data.hand_over(in_frames(traces[0].run(program.steps[:2000])), time=TIME_ZERO + 10_000)
    data.process(other_program, name="other")
    data.hand_over(in_frames(traces[1].run(other_program.steps[:2000])), time=TIME_ZERO + 90_000)
    data.exit(PID, 1)
    assert branches(work, data) == truth(*traces)


def test_timestamps_of_another_clock(work, program):
    data = recording(program, per_cpu=True, config=TIMESTAMPS | CONTEXT_ID, time_source=0)
    for cpu, start in (0, 9000), (1, 1000):
        trace = Trace(program, PID, start).run(program.steps[:500])
        data.hand_over(in_frames(trace, cpu), cpu=cpu, time=5 * TIME_ZERO)

    def moments(letters, fields="cpu,time"):
        return list(dict.fromkeys(script(work, data, f"--itrace={letters}", "-F", fields)))

    assert moments("b") == ["[001] 5.000000:", "[000] 5.000000:"]
    assert "add T to --itrace" in work.perk("script", "-i", "etm.data").stderr
    assert moments("bT")[0] == "[001] 1.000002:"
    assert moments("bZ", "cpu") == ["[000]", "[001]"]


def test_snapshots_that_overlap_and_start_anywhere(work, program):
    traces = [Trace(program, PID).run(program.steps[i * 4000 :][:4000]) for i in range(3)]
    fragments = [in_frames(trace) for trace in traces]
    ring, data, end = b"".join(fragments), recording(program, snapshot=True), 0
    for fragment in fragments:
        end += len(fragment)
        data.aux(end, len(fragment), OVERWRITE)
    second, third = len(fragments[0]), len(ring) - len(fragments[2])
    data.auxtrace(second - 32, ring[second - 32 : third])
    data.auxtrace(second + 64, ring[second + 64 :])
    assert branches(work, data) == truth(*traces[1:])


def joined(work, program, between, **options):
    """Decodes two runs with something in between. Returns what came between their branches."""
    first, second = (Trace(program, PID).run(program.steps[at:][:900]) for at in (0, 2000))
    data = recording(program)
    if between == etm.BARRIER:
        data.hand_over(in_frames(first) + between + in_frames(second), **options)
    else:
        data.hand_over(framed({trace_id(0): first.packets + between + second.packets}), **options)
    rows, tail = branches(work, data), truth(second)
    assert rows[: len(first.branches)] == first.branches
    start = next(i for i in range(len(first.branches), len(rows)) if rows[i] == tail[0])
    assert rows[start:][: len(tail)] == tail
    return rows[len(first.branches) : start] + rows[start + len(tail) :], first


def test_overflow(work, program):
    rows, first = joined(work, program, etm.OVERFLOW)
    assert rows == [("Overflow packet", first.ran[-1])]


def test_a_bad_packet_is_placed_and_decoding_resumes(work, program):
    rows, first = joined(work, program, etm.RESERVED + b"\xf7" * 9)
    message = f"Bad packet before byte {len(first.packets) + 1} after AUX offset 0"
    assert rows == [(message, first.ran[-1])]


def test_a_barrier(work, program):
    assert joined(work, program, etm.BARRIER)[0] == []


def test_lost_data_is_reported(work, program):
    data = recording(program)
    data.hand_over(in_frames(Trace(program, PID).run(program.steps[:900])), flags=TRUNCATED)
    assert branches(work, data, letters="e") == [("Lost trace data", 0)]


def test_missing_code_makes_no_branch_up(work, program):
    call = next(i for i, pc in enumerate(program.steps) if program.kinds[pc] == "indirect call")
    source, missing = program.steps[call], 0x900000
    trace = Trace(program, PID)
    trace.add_sync()
    trace.start(source)
    for target in missing, missing + 64, source + 4:
        trace.atoms.append(True)
        trace.add_address(target)
    trace.add(b"\xf6")
    data = recording(program)
    data.hand_over(in_frames(trace))
    assert branches(work, data) == [
        ("tr strt jmp", 0, source),
        ("call", source, missing),
        ("Failed to get instruction", missing),
        ("tr strt jmp", 0, source + 4),
    ]


def test_a_guests_kernel_is_not_decoded_as_the_hosts(work, program):
    trace = Trace(program, PID, in_vmid=True)
    trace.add_sync()
    trace.add_context(program.steps[0], level=1)
    data = recording(program, config=VMID)
    data.hand_over(framed({trace_id(0): trace.packets + b"\xf7"}))
    assert branches(work, data, letters="i1ie") == [("Failed to get instruction", program.steps[0])]


def test_an_unknown_trace_id_is_named(work, program):
    trace = Trace(program, PID).run(program.steps[:900])
    data = recording(program)
    data.hand_over(framed({0x55: trace.packets, trace_id(0): trace.packets}))
    assert branches(work, data) == truth(trace)
    assert "trace id 0x55" in work.perk("script", "-i", "etm.data").stderr


THUMB_LOOP = struct.pack("<5H", 0xBF00, 0xF3AF, 0x8000, 0xBF00, 0xE7FA)  # nop, nop.w, nop, b
ARM_LOOP = struct.pack("<2I", 0xE320F000, 0xEAFFFFFD)  # nop, b
V3_SYNC, AT_1000 = bytes(5) + b"\x80\x08", struct.pack("<I", 0x1000)


@pytest.mark.parametrize(
    "code, settings, packets, offsets",
    (
        (
            THUMB_LOOP,
            {},
            etm.SYNC + b"\x86" + etm.address_bytes(0x1000, True) + b"\x20\xff",
            (0, 2, 6, 8),
        ),
        (ARM_LOOP, {}, etm.SYNC + b"\x85" + etm.address_bytes(0x1000) + b"\x20\xff", (0, 4)),
        (
            ARM_LOOP,
            {"magic": ETM3, "registers": (0, 0x411CF312)},
            V3_SYNC + AT_1000 + b"\x28" + b"\x84" * 3 + V3_SYNC + AT_1000 + b"\x08",
            (0, 4),
        ),
        (
            ARM_LOOP,
            {"magic": ETM3, "registers": (0, 0x410CF250)},
            V3_SYNC + b"\x28" + AT_1000 + b"\x88" * 3 + V3_SYNC + b"\x08" + AT_1000,
            (0, 4),
        ),
    ),
    ids=("T32", "A32", "PTM", "ETMv3"),
)
def test_32_bit_code(work, program, code, settings, packets, offsets):
    (work / "code").write_bytes(program.code.ljust(0x20000) + code + bytes(8))
    data = EtmData(config=0, arch="armv7l", **settings)
    data.comm(PID, "loop")
    data.mmap2(PID, 0x1000, 0x1000, work / "code", offset=0x20000)
    data.hand_over(framed({trace_id(0): packets}))
    ran = [f"{0x1000 + offset:x}" for offset in offsets] * 3
    assert script(work, data, "--itrace=i1i", "-Fip") == ran
    first = script(work, data, "--itrace=i1i", "-Finsn")[: len(offsets)]
    assert bytes.fromhex("".join(first).replace("insn:", "")) == code
    assert script(work, data, "--itrace=i3i", "-Fip") == ran[2::3]
    assert branches(work, data)[1:] == [("jmp", int(ran[-1], 16), 0x1000)] * 2


def test_views_take_its_events(work, program):
    trace = Trace(program, PID, 1000).run(program.steps)
    data = recording(program, config=TIMESTAMPS | CONTEXT_ID)
    data.hand_over(in_frames(trace))
    path = data.write(work / "etm.data")
    count = len(trace.ran) // 10

    report = work.perk("report", "--stdio", "-n", "-ssym", "--itrace=i10i", "-i", path).stdout
    assert sum(map(int, re.findall(r"% +(\d+) +\[\.\] \w+", report))) == count
    assert "of event 'branches" in work.perk("report", "--stdio", "-i", path).stdout

    def export(kind, letters):
        return work.perk(
            "export", "--format", kind, f"--itrace={letters}", "-i", path, "-o-"
        ).stdout

    stacks = dict(line.rsplit(" ", 1) for line in export("folded", "i10ig").splitlines())
    assert "workload;begin;sort;is_less" in stacks
    rows = [json.loads(line) for line in export("jsonl", "i10i").splitlines()]
    assert len(rows) == count


def test_packets_in_the_dump(work, program):
    """perf 6.1 reads version 1."""
    if not re.search(r"libopencsd: \[ on", work.perf("version", "--build-options").stdout) and (
        "libopencsd" not in work.run(need("ldd"), need("perf")).stdout
    ):
        pytest.skip("perf was built without OpenCSD")
    traces = {trace_id(cpu): Trace(program, PID, 1).run(program.steps[:3000]) for cpu in (0, 1)}
    data = recording(program, version=1, config=TIMESTAMPS | CONTEXT_ID, per_cpu=True)
    data.hand_over(framed({id: trace.packets for id, trace in traces.items()}))
    path = data.write(work / "etm.data")
    ours, theirs = (
        re.findall(
            r"^(?:\t(?!TS_|TRCDEVARCH).*|\. \.\.\. CoreSight.*)",
            run("report", "-D", "-i", path).stdout,
            re.M,
        )
        for run in (work.perk, work.perf)
    )
    assert len(ours) > 1000 and ours == theirs


def test_without_the_library_other_events_remain(work, program):
    data = recording(program)
    data.hand_over(in_frames(Trace(program, PID).run(program.steps[:900])))
    data.sample(data.events[1], PID, program.steps[0])
    (work / "libopencsd_c_api.so.1").write_text("no library, but found first" * 9)
    words, env = ("script", "-Fip", "-i", data.write(work / "d")), {
        "LD_LIBRARY_PATH": str(work.folder)
    }
    done = work.perk(*words, env=env)
    assert "OpenCSD" in done.stderr and done.stdout.split() == [f"{program.steps[0]:x}"]
    assert "libopencsd_c_api.so.1" in work.perk_error(*words, "--itrace=b", env=env)


@pytest.mark.parametrize(
    "word, value, message",
    (
        (0, 3, "version 3"),
        (1, 9 << 32 | 2**32 - 1, "trace unit 2 of CoreSight's AUXTRACE_INFO record is missing"),
        (1, 8 << 32 | 2, "no event that made it"),
        (3, 7, "trace unit 0 of CoreSight's AUXTRACE_INFO record is of an unknown kind"),
        (5, 2, "trace unit 0 of CoreSight's AUXTRACE_INFO record lacks"),
        (5, 2**61, "trace unit 0 of CoreSight's AUXTRACE_INFO record lacks"),
    ),
)
def test_bad_settings(work, word, value, message):
    data = EtmData()
    info, at = data.records[-1], 16 + 8 * word
    data.records[-1] = info[:at] + data.words(value) + info[at + 8 :]
    assert message in work.perk_error("script", "-i", data.write(work / "d"))


@pytest.mark.parametrize("seed", range(12))
def test_garbage_spoils_only_its_own_fragment(work, program, seed):
    chance = random.Random(seed)
    trace = Trace(program, PID, 1000, has_kernel=True).run(program.steps)
    for _ in range(chance.choice((20, 2000))):
        trace.packets[chance.randrange(len(trace.packets))] = chance.randrange(256)
    is_raw = seed % 2
    data = recording(program, config=CONTEXT_ID | TIMESTAMPS * (seed % 3 > 0), magic=ETE)
    data.hand_over(bytes(trace.packets) if is_raw else in_frames(trace), flags=RAW * is_raw)
    data.hand_over(chance.randbytes(4099))
    sound = Trace(program, PID, 10**6).run(program.steps[:3000])
    data.hand_over(in_frames(sound))
    data.aux(chance.getrandbits(64), chance.getrandbits(64), chance.getrandbits(9))
    assert branches(work, data, letters="b")[-len(truth(sound)) :] == truth(sound)
    work.perk("script", "--itrace=bei99igl4", "-i", "etm.data")
    work.perk("report", "-D", "-i", "etm.data")


def test_a_selection_of_threads(work, program):
    data = recording(program)
    data.process(program, PID + 1)
    traces = [Trace(program, tid).run(program.steps[:500]) for tid in (PID, PID + 1)]
    for trace in traces:
        data.hand_over(in_frames(trace), tid=trace.tid)
    assert branches(work, data, "--tid", PID + 1) == truth(traces[1])


def test_aux_records_are_not_compressed(work, program):
    """perf looks for them in the file as it is, and decodes nothing that none covers."""
    trace = Trace(program, PID).run(program.steps[:500])
    data = recording(program)
    data.hand_over(in_frames(trace))
    work.perk("inject", "-z", "-i", data.write(work / "etm.data"), "-o", "packed.data")
    assert data.records[-2] in (work / "packed.data").read_bytes()
    assert branches(work, work / "packed.data") == truth(trace)
