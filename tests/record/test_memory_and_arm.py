"""`mem record`, `c2c record`, SPE and CoreSight, on the simulator's models of processors."""

import re
import shutil
import struct
import subprocess
import sys
from types import SimpleNamespace

import pytest
from support import spe
from support.accesses import SOURCES
from support.tools import BUILD, PERK, as_root, need

pytestmark = as_root  # physical addresses and the default sizes depend on privilege

SAMPLE, AUX, HW_ID = 9, 11, 21
AUXTRACE_INFO, AUXTRACE, TIME_CONV = 70, 71, 79
TRACE, WAIT, SIGUSR2, COUNTER = 1000, 1001, 1002, 1003
USER, RAW_FORMAT = 2, 0x100
ADDR, CPU, DATA_SRC, PHYS_ADDR, PAGE_SIZE, WEIGHTS = (1 << b for b in (3, 7, 15, 19, 22, 24))
EXCLUDE_USER, EXCLUDE_KERNEL, MMAP_DATA, SWITCHES = (1 << b for b in (4, 5, 17, 26))
SPE_TYPE, ETM_TYPE, CODE = 9, 10, 0x400000
DEVICES = "sys/bus/event_source/devices"

# Three threads that end with their input.
SLEEPER = """
import sys, threading
for _ in range(2):
    threading.Thread(target=threading.Event().wait, daemon=True).start()
print(flush=True)
sys.stdin.read()
"""


class Machine:
    """Records `pid` while the hardware takes (type, misc, body) steps, as in test_hardware.py."""

    def __init__(self, work, pid):
        self.work, self.pid = work, pid

    def run(self, model, command, flags, steps=(), status=0):
        feed = (struct.pack("IIQ", kind, misc, len(body)) + body for kind, misc, body in steps)
        (self.work / "feed").write_bytes(b"".join(feed))
        env = {"MODEL": model if " " in model else f"{model} 7.2", "SYSFS_PATH": self.work / "sys"}
        env |= {"COMMAND": command} if command else {}
        words = ("feed", "-o", "perf.data", "--pid", self.pid, *flags)
        return self.work.run(BUILD / "tests/simulated_record", *words, env=env, status=status)

    def record(self, model, flags, steps=(), command=None):
        self.run(model, command, flags.split() if isinstance(flags, str) else flags, steps)
        return read_recording(self.work / "perf.data")

    def error(self, model, flags, command=None):
        return self.run(model, command, flags.split(), status=1).stderr


@pytest.fixture(scope="module")
def sleeper():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", SLEEPER], env={}, **pipes) as process:
        process.stdout.readline()
        yield process.pid


@pytest.fixture
def machine(work):
    with subprocess.Popen([need("cat")], stdin=subprocess.PIPE, env={}) as target:
        yield Machine(work, target.pid)


def read_recording(path):
    data = path.read_bytes()
    attr_size, attrs_at, attrs_size, at, size = struct.unpack_from("5Q", data, 16)
    found = SimpleNamespace(attrs=[], records={}, pieces=[])
    for start in range(attrs_at, attrs_at + attrs_size, attr_size):
        names = "type size config period fields read_format bits wakeup bp config1 config2".split()
        stored = data[start:][: attr_size - 16] + bytes(8)  # it may end before config2
        attr = dict(zip(names, struct.unpack_from("II5QIIQQ", stored)))
        ids_at, ids_size = struct.unpack_from("2Q", data, start + attr_size - 16)
        attr["ids"] = words_of(data[ids_at:][:ids_size])
        found.attrs.append(SimpleNamespace(**attr, precision=attr["bits"] >> 15 & 3))
    end = at + size
    while at < end:
        kind, _, size = struct.unpack_from("IHH", data, at)
        body, at = data[at:][8:size], at + size
        found.records.setdefault(kind, []).append(body)
        if kind == AUXTRACE:
            size, offset, _, index, tid, cpu = struct.unpack_from("3QIii", body)
            trace, at = data[at:][:size], at + size
            found.pieces.append(
                SimpleNamespace(offset=offset, index=index, tid=tid, cpu=cpu, trace=trace)
            )
    return found


def words_of(body):
    return list(struct.unpack(f"{len(body) // 8}Q", body))


def events_of(recording):
    return [(a.type, a.config, a.config1, a.config2, a.precision) for a in recording.attrs]


DUMMY = (1, 9, 0, 0, 0)
LOADS, SKYLAKE_STORES = (4, 0x1CD, 30, 0, 3), (4, 0x82D0, 0, 0, 3)
COVE = [(4, 0x8203, 0, 0, 0), LOADS, (4, 0x2CD, 0, 0, 3)]


@pytest.mark.parametrize(
    "model, flags, events",
    [
        ("skylake-server", "", [LOADS, SKYLAKE_STORES]),
        ("ice-lake", "-t store", [SKYLAKE_STORES]),
        ("ice-lake", "-e loads --ldlat 100", [(4, 0x1CD, 100, 0, 3)]),
        ("ice-lake", "-t load --call-graph dwarf", [LOADS]),
        ("sapphire-rapids", "", COVE),
        ("alder-lake", "", [(10, 0x5D0, 30, 0, 3), (10, 0x6D0, 0, 0, 3), *COVE, DUMMY]),
        ("zen-4", "", [(11, 0, 0, 0, 0)]),
        ("zen-4", "-U", [(11, 0, 0, 1, 0)]),
        ("zen-5", "--ldlat 256", [(11, 0, 256, 0, 0)]),
        ("neoverse", "", [(SPE_TYPE, 3 | 3 << 33, 0, 30, 0), DUMMY]),
        ("neoverse", "-t store", [(SPE_TYPE, 3 | 2 << 33, 0, 0, 0), DUMMY]),
        ("neoverse", "-e spe-load -e spe-store", [(SPE_TYPE, 3 | 3 << 33, 0, 30, 0), DUMMY]),
    ],
)
def test_the_events_of_each_processor(machine, model, flags, events):
    assert events_of(machine.record(model, flags, command="mem")) == events


@pytest.mark.parametrize(
    "command, flags, fields, bits",
    [
        ("mem", "", WEIGHTS, 0),
        ("mem", "-t store -K", 0, EXCLUDE_USER),
        ("mem", "-p --data-page-size -U", WEIGHTS | PHYS_ADDR | PAGE_SIZE, EXCLUDE_KERNEL),
        ("mem", "-- --sample-cpu --all-user", WEIGHTS | CPU, EXCLUDE_KERNEL),
        ("c2c", "-u", WEIGHTS | PHYS_ADDR | CPU, EXCLUDE_KERNEL),
        ("c2c", "-k -l 5", WEIGHTS | PHYS_ADDR | CPU, EXCLUDE_USER),
    ],
)
def test_the_fields_of_memory_samples(machine, command, flags, fields, bits):
    attr = machine.record("ice-lake", flags, command=command).attrs[0]
    asked = ADDR | DATA_SRC | WEIGHTS | PHYS_ADDR | PAGE_SIZE | CPU
    assert attr.fields & asked == ADDR | DATA_SRC | fields
    assert attr.bits & (EXCLUDE_USER | EXCLUDE_KERNEL | MMAP_DATA) == bits | MMAP_DATA


@pytest.mark.parametrize(
    "model, lines",
    [
        ("ice-lake", ["ldlat-loads cpu/mem-loads,ldlat=30/P", "ldlat-stores cpu/mem-stores/P"]),
        ("zen-4", ["mem-ldst ibs_op//"]),
        ("zen-5", ["mem-ldst ibs_op/ldlat=0/"]),
    ],
)
def test_the_list_of_memory_events(machine, model, lines):
    listed = machine.run(model, "mem", ["-v", "-e", "list"]).stderr
    assert [" ".join(line.split()) for line in re.findall("(.*): available", listed)] == lines


@pytest.mark.parametrize(
    "model, flags, message",
    [
        ("big-little", "", "there is no arm_spe_0"),
        ("ice-lake", "-e spe-load", "no memory event 'spe-load'"),
        ("ice-lake", "-t fetch", "neither load nor store"),
        ("zen-4", "-t load", "no event for just loads"),
        ("zen-4", "--ldlat 128", "from Zen 5"),
        ("zen-5 6.14", "--ldlat 128", "Linux 6.15"),
        ("zen-5", "--ldlat 30", "from 128 to 2048, or 0"),
        ("zen-4 6.1", "", "use -a"),
        ("zen-4 6.12", "-U", "kernel and user space alike"),
    ],
)
def test_mem_record_says_what_is_missing(machine, model, flags, message):
    assert message in machine.error(model, flags, "mem")


def test_a_machine_without_counters_is_told_so(work):
    (work / DEVICES / "software").mkdir(parents=True)
    for command in "mem", "c2c":
        error = work.perk_error(command, "record", "true", env={"SYSFS_PATH": work / "sys"})
        assert "no hardware counters at all" in error


def test_c2c_record_follows_only_its_command(work):
    work.need_perf_events()
    env = {"LD_PRELOAD": BUILD / "tests/libmodel_preload.so", "MODEL": "ice-lake 7.2"}
    env |= {"SYSFS_PATH": work / "sys", "ATTR_LOG": work / "attrs"}
    busy = "i=0; while [ $i -lt 30000 ]; do i=$((i + 1)); done"
    work.perk("c2c", "record", "-o", "perf.data", "-u", "sh", "-c", busy, env=env)
    assert set(work.perf("script", "-F", "comm").stdout.split()) == {"sh"}
    assert "enable_on_exec: 1" in work.perf("evlist", "-v").stdout


def test_physical_addresses_are_left_out_without_the_right(work, machine):
    machine.record("neoverse", "-e dummy")
    (work / "proc/sys/kernel").mkdir(parents=True)
    (work / "proc/sys/kernel/perf_event_paranoid").write_text("2\n")
    env = {"SYSFS_PATH": work / "sys", "PROC_PATH": work / "proc"}
    perk = (need("setpriv"), "--bounding-set=-all", "--inh-caps=-all", PERK)
    listed = work.run(*perk, "c2c", "record", "-v", "-e", "list", env=env).stderr
    assert "arm_spe_0/store_filter=1/" in listed and "pa_enable" not in listed
    assert (
        "leave out -p" in work.run(*perk, "mem", "record", "-p", "true", env=env, status=1).stderr
    )


def contended_loads(pid):
    """On two CPUs, 7 and 3 loads of one line that the other core had modified."""
    load_hitm = 2 | (0x40 | 2) << 5 | 0x10 << 19
    steps = []
    for cpu, count in enumerate((7, 3)):
        fields = (cpu + 1, CODE, pid, pid, 5, 0x1000 + 8 * cpu, cpu, 1, 100, load_hitm, 0x9000)
        steps += [(COUNTER, cpu, b""), *[(SAMPLE, USER, struct.pack("QQII7Q", *fields))] * count]
    return steps


def test_perf_reads_what_c2c_record_writes(work, machine):
    machine.record("ice-lake", "", contended_loads(machine.pid), "c2c")
    shared = work.perf("c2c", "report", "--stdio").stdout
    assert re.search(r"Load Local HITM +: +10\n", shared)
    assert re.search(r"Total Shared Cache Lines +: +1\n", shared)
    for tool in work.perf, work.perk:
        rows = tool("report", "--mem-mode", "--stdio", "-n", "-s", "symbol_daddr").stdout
        assert re.findall(r"% +(\d+) +\[\.\] 0x0*(\w+)", rows) == [("7", "1000"), ("3", "1008")]


def sample_for(attr, **values):
    """The fields that the event asks for, in the kernel's order. Each has 64 bits."""
    bits = dict(identifier=16, ip=0, ids=1, time=2, addr=3, id=6, cpu=7, period=8)
    bits |= dict(weight=14, weights=24, source=15, physical=19)
    assert not attr.fields & ~sum(1 << bit for bit in bits.values())
    return b"".join(struct.pack("Q", values[n]) for n, b in bits.items() if attr.fields >> b & 1)


@pytest.mark.parametrize("command", ["mem", "c2c"])
@pytest.mark.parametrize(
    "model, vendor",
    [(name, "intel") for name in ("skylake-server", "ice-lake", "sapphire-rapids", "alder-lake")]
    + [("zen-4", "amd"), ("zen-5", "amd")],
)
def test_what_each_processor_records_is_reported(work, machine, model, vendor, command):
    """Each counter of each event that has samples gets one contended load."""
    empty = machine.record(model, "", command=command)
    opened = sorted(id for attr in empty.attrs for id in attr.ids)
    steps, pid = [], machine.pid
    for attr in empty.attrs:
        for id in attr.ids if attr.type != DUMMY[0] and attr.config != COVE[0][1] else ():
            values = dict(identifier=id, id=id, ip=CODE, ids=pid << 32 | pid, time=5, cpu=0)
            values |= dict(addr=0x1008, period=1, weight=90, weights=90, physical=0x9008)
            body = sample_for(attr, **values, source=SOURCES[vendor]["near"])
            steps += [(COUNTER, opened.index(id), b""), (SAMPLE, USER, body)]
    machine.record(model, "", steps, command)

    count = len(steps) // 2
    text = work.perk("mem", "report", "-s", "mem,symbol_daddr").stdout
    assert sum(map(int, re.findall(r"(\d+) +L3 hit +\[\.\] 0x0*1008", text))) == count > 0
    for tool in work.perk, work.perf:
        assert re.search(rf"Local HITM +: +{count}\n", tool("c2c", "report", "--stdio").stdout)


@pytest.mark.parametrize("flags", ["", "--per-thread", "-Se"])
def test_the_loads_that_spe_wrote_come_back(work, machine, flags):
    loads = (
        spe.Operation(CODE, spe.LOAD, address=0x1000 + i, ticks=2 * 10**9 + 2000 * i)
        for i in (1, 2)
    )
    machine.record(
        "neoverse", flags, [(TRACE, 0, b"".join(load.encode(64) for load in loads))], "mem"
    )
    rows = work.perk("script", "--itrace=M", "-F", "comm,time,addr").stdout.splitlines()
    assert [row.split() for row in rows] == [["cat", f"1.00000{i}:", f"100{i}"] for i in (1, 2)]


def test_spe_describes_each_cpu(machine):
    recording = machine.record("neoverse", "-e arm_spe//u")
    trace, tracker = recording.attrs
    assert (trace.type, trace.config, trace.period) == (SPE_TYPE, 1, 1024)
    assert trace.fields & (DATA_SRC | CPU | PHYS_ADDR) == DATA_SRC | CPU
    assert tracker.bits & SWITCHES

    cpus = [[0x1010101010101010, cpu, 4, 0x411FD401, SPE_TYPE, 1024, 0x608AA] for cpu in (0, 1)]
    assert words_of(*recording.records[AUXTRACE_INFO]) == [4, 2, 4, SPE_TYPE, 2, *sum(cpus, [])]
    assert words_of(*recording.records[TIME_CONV]) == [31, 1 << 30, 0, 0, 0, 1]


@pytest.mark.parametrize(
    "flags, config, period",
    [
        ("-e arm_spe_0/jitter=1,pa_enable=1/ -c 5000", 1 << 16 | 3, 5000),
        ("-e faults,arm_spe/ts_enable=0,period=2048/", 0, 2048),
        ("-e arm_spe/config=0x10000/", 1 << 16, 1024),
    ],
)
def test_the_terms_of_spe(machine, flags, config, period):
    trace = machine.record("neoverse", flags).attrs[0]
    assert (trace.config, trace.period) == (config, period)
    assert bool(trace.fields & PHYS_ADDR) == bool(config & 2)


def test_spe_on_only_some_cpus(work, machine):
    machine.record("neoverse", "-e dummy")
    (work / DEVICES / "arm_spe_0/cpumask").write_text("1\n")
    recording = machine.record("neoverse", "-e arm_spe//", [(TRACE, 0, b"12345678")])
    assert [(piece.cpu, piece.trace) for piece in recording.pieces] == [(1, b"12345678")]
    assert words_of(*recording.records[AUXTRACE_INFO])[9::7] == [2**64 - 1, SPE_TYPE]


@pytest.mark.parametrize("event", ["arm_spe//u", "cs_etm//u"])
def test_each_thread_has_its_own_trace(work, sleeper, event):
    tids = sorted(int(path.name) for path in (work / f"/proc/{sleeper}/task").iterdir())
    steps = [step for i in range(3) for step in ((COUNTER, i, b""), (TRACE, 0, bytes([i]) * 8))]
    recording = Machine(work, sleeper).record("neoverse", f"--per-thread -e {event}", steps)
    assert [(piece.index, piece.cpu, piece.trace[0]) for piece in recording.pieces] == [
        (i, -1, i) for i in range(3)
    ]
    assert sorted(piece.tid for piece in recording.pieces) == tids


@pytest.mark.parametrize("event", ["arm_spe//u", "cs_etm//u"])
def test_snapshots_repeat_nothing(machine, event):
    parts = [bytes([1]) * 9000, bytes([2]) * 104, b"", bytes([3]) * 8]
    snapshot = [(SIGUSR2, 0, b""), (WAIT, 0, b""), (WAIT, 0, b"")]
    steps = [step for part in parts for step in ((TRACE, 0, part), *snapshot)]
    recording = machine.record("neoverse", f"-S -m ,8K -e {event}", steps)
    assert [(piece.offset, piece.trace) for piece in recording.pieces] == [
        (9000 - 8192, parts[0][-8192:]),
        (9000, parts[1]),
        (9104, parts[3]),
    ]


ETM4 = [0x4040404040404040, 8, 0x28000EA1, 0x4100F442, 0x20001088, 0, 0xCC, 1]
ETE = [0x5050505050505050, 9, 0x2801CEA1, 0x4100FFF0, 0xD0001088, 0, 0xCC, 0x47705A13, 1]


@pytest.mark.parametrize(
    "model, unit, flags, config, trcconfigr",
    [
        ("neoverse", ETM4, "-e cs_etm//u", 0x8010, 0x8880),
        ("neoverse", ETM4, "-e cs_etm//u --per-thread", 0, 0),
        ("neoverse", ETM4, "-e cs_etm/contextid=0,cycacc,timestamp=5/ -Se", 0x1050, 0x810),
        ("neoverse-v2", ETE, "-e cs_etm/contextid2=0,contextid1,retstack/", 0x20004010, 0x1840),
    ],
)
def test_coresight_describes_each_unit(machine, model, unit, flags, config, trcconfigr):
    recording = machine.record(model, flags)
    assert (recording.attrs[0].config, recording.attrs[0].period) == (config, 1)

    magic, count, *registers = unit
    cpus = [[magic, cpu, count, trcconfigr, 0x10 + 2 * cpu, *registers] for cpu in (0, 1)]
    header = [3, 2, ETM_TYPE << 32 | 2, "-S" in flags]
    assert words_of(*recording.records[AUXTRACE_INFO]) == [*header, *sum(cpus, [])]


def test_a_sink_and_a_filter_reach_the_kernel(work, machine):
    program = work.build("attachable.c", "-O1")
    flags = ["-e", "cs_etm/@tmc_etr0,cycacc/u", "--filter", f"filter 0x1000 / 0x20 @ {program}"]
    assert f"filter 0x1000/0x20@{program}" in machine.run("neoverse", None, flags).stderr
    assert read_recording(work / "perf.data").attrs[0].config2 == 0x5CD2E8A1
    assert work.perf("evlist").stdout.split()[0] == "cs_etm/@tmc_etr0,cycacc/u"


def test_the_ids_and_format_of_trbe_are_kept(machine):
    steps = [(HW_ID, 0, struct.pack("Q", 1 << 56 | 5)), (TRACE, 0, bytes(16))]
    records = machine.record("neoverse-v2", "-e cs_etm//u", steps).records
    assert words_of(*records[HW_ID])[0] == 1 << 56 | 5
    assert words_of(*records[AUX])[:3] == [0, 16, RAW_FORMAT]


@pytest.mark.parametrize(
    "flags, message",
    [
        ("-e arm_spe// -F 99", "no frequency"),
        ("-e arm_spe// -m ,1", "8 KiB"),
        ("-e arm_spe// --filter start", "cannot filter"),
        ("-e arm_spe//,cs_etm//", "only one trace"),
        ("-e cs_etm// -k mono", "own clock"),
        ("-e cs_etm/@etr/", "one of tmc_etf0, tmc_etr0"),
    ],
)
def test_a_trace_that_cannot_be_is_refused(machine, flags, message):
    assert message in machine.error("neoverse", flags)


def test_what_a_trace_unit_lacks_is_named(work, machine):
    machine.record("neoverse", "-e dummy")
    (work / DEVICES / "cs_etm/cpu1/trcidr/trcidr2").write_text("0x488\n")
    assert "CPU 1 has no contextid" in machine.error("neoverse", "-e cs_etm//")
    machine.record("neoverse", "-e cs_etm// --per-thread")
    shutil.rmtree(work / DEVICES / "cs_etm/cpu1")
    assert "CPU 1 has no CoreSight trace unit" in machine.error("neoverse", "-e cs_etm//")
