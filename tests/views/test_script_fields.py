"""The fields and flags of `perk script` beyond the usual line, against stock perf."""

import os
import random
import re
from pathlib import Path

import pytest
from support import ptpackets as p
from support.perfdata import Feature, PerfData, Sample
from support.ptbuild import Code, Config, PtData, script
from support.tools import need_library

CORPUS = os.environ.get("PERK_CORPUS")
BRANCH_STACK, WEIGHT, DATA_SRC, PHYS_ADDR = 1 << 11, 1 << 14, 1 << 15, 1 << 19
DATA_PAGE_SIZE, CODE_PAGE_SIZE, WEIGHT_STRUCT = 1 << 22, 1 << 23, 1 << 24
ANY_BRANCH, ANY_CALL = 1 << 3, 1 << 4


def assert_equal(work, recording, flags, least=1):
    theirs = script(work, "perf", recording, *flags.split())
    assert len(theirs) >= least
    assert script(work, "perk", recording, *flags.split()) == theirs


def add_sample(data, event, *words, ip=0x1234):
    """`words` are the fields that PerfData does not know, which all come last."""
    data.sample(event, pid=7, ip=ip)
    record = data.records.pop()
    data.record(9, record[8:] + data.words(*words), misc=2)


def add_branch_event(data, kinds=ANY_BRANCH):
    event = data.add_event("cycles", Sample.BASIC | BRANCH_STACK, type=0)
    event.attr = event.attr[:72] + data.words(kinds) + event.attr[80:]
    return event


@pytest.fixture(scope="module")
def recorded(shared_work):
    program = shared_work.build("report_workload.c", "-O1", "-g")
    flags = "-e cpu-clock:u,page-faults:u -d -k monotonic --intr-regs --user-regs --code-page-size"
    return shared_work.perf_record(*flags.split(), program)


@pytest.mark.parametrize(
    "flags",
    [
        "-F tod,time",
        "-F tod --ns",
        "-F event,addr,data_src,code_page_size",
        "-F addr,dso",
        "-F iregs,uregs",
        "-F ip,insn,insnlen",
        "-F time,event --reltime",
        "-F time --deltatime --ns",
        "-F time,event --switch-on cpu-clock:u",
        "-F time,event --switch-on page-faults:u --switch-off cpu-clock:u --show-on-off-events",
    ],
)
def test_recorded_fields(shared_work, recorded, flags):
    assert_equal(shared_work, recorded, flags, least=1 if "--switch-off" in flags else 10)


def test_source_code_and_paths(shared_work, recorded):
    def rows(tool):
        flags = "-F ip,srcline,srccode --full-source-path --dsos".split()
        found = script(shared_work, tool, recorded, *flags, shared_work / "report_workload")
        return [row for row in found if row.startswith("|") or "report_workload.c" in row]

    theirs = rows("perf")
    assert any(row.startswith("|") for row in theirs) and any(r.startswith("/") for r in theirs)
    assert rows("perk") == theirs


def test_per_event_dump(shared_work, recorded):
    results = []
    for tool in ("perf", "perk"):
        summary = script(shared_work, tool, recorded, "--per-event-dump", "-F", "tid,time,event")
        files = sorted(shared_work.folder.glob("*.dump"))
        # perf measures the files before it has flushed them.
        summary = [re.sub(r"\S+ MB", "", row) for row in summary]
        results.append((summary, {file.name: file.read_text() for file in files}))
        for file in files:
            file.unlink()
    assert len(results[0][1]) == 2 and results[1] == results[0]


def test_event_names_stay_in_the_dump_folder(work):
    data = PerfData()
    data.sample(data.add_event("cpu/../../x/"), pid=7, ip=1)
    work.perk("script", "-i", data.write(work / "in"), "--per-event-dump", "-F", "tid")
    assert (work / "in.cpu_.._.._x_.dump").read_text().split() == ["7"]


def test_cgroup(work):
    data = PerfData()
    event = data.add_event(sample_type=Sample.BASIC | 1 << 21)
    data.side_band(19, data.words(5) + b"/a/b\0\0\0\0", 7, 7, None)
    add_sample(data, event, 5)
    add_sample(data, event, 6)
    assert script(work, "perk", data.write(work / "in"), "-F", "cgroup") == ["/a/b", "unknown"]


def test_memory_fields_are_default_for_raw_events(work):
    data = PerfData()
    fields = WEIGHT_STRUCT | DATA_SRC | PHYS_ADDR | DATA_PAGE_SIZE | CODE_PAGE_SIZE
    event = data.add_event("r1cd", Sample.BASIC | Sample.ADDR | fields, type=4)
    for source, size in ((0x10268100142, 4096), (0x5080021, 0), (0x11868100242, 2 << 20)):
        add_sample(data, event, 9 << 48 | 30 << 32 | 200, source, 0xABC000, size, 1 << 30)
    assert_equal(work, data.write(work / "in"), "")
    assert script(work, "perk", work / "in", "-F", "retire_lat") == ["9"] * 3
    dumps = (tool("report", "-D", "-i", "in").stdout for tool in (work.perf, work.perk))
    expected, found = (re.findall(r"page size: (.*)", dump) for dump in dumps)
    assert len(expected) == 6 and found == expected


@pytest.mark.parametrize("flags", ["", "--ns", "-F +misc,+pid", "-F period,time"])
def test_headings_of_many_threads_seconds_and_periods(work, flags):
    rng, data = random.Random(1), PerfData()
    for config, name in enumerate(["cpu-clock", "task-clock"]):
        data.add_event(name, Sample.BASIC | Sample.CPU | Sample.IDENTIFIER, config=config)
    data.features[Feature.NRCPUS] = data.pack("II", 4, 4)
    data.time = 99_990 * 10**9
    for _ in range(20_000):
        pid = rng.choice([7, 100_000, rng.randrange(1, 3000)])
        if rng.random() < 0.05:
            data.comm(pid, "n" * rng.randrange(1, 16))
        fields = {"cpu": rng.randrange(4), "misc": rng.choice([1, 2, 2])}
        fields["period"] = rng.choice([5, 10**10 - 1, 10**10, 7 ** rng.randrange(13)])
        fields["time"] = data.time + rng.randrange(1, 2_000_000)
        data.sample(rng.choice(data.events), pid, 0x1234, **fields)
    assert_equal(work, data.write(work / "perf.data"), flags, least=20_000)


def test_wide_weight(work):
    data = PerfData()
    add_sample(data, data.add_event(sample_type=Sample.BASIC | WEIGHT), 1 << 40)
    assert_equal(work, data.write(work / "in"), "-F weight")


def test_bpf_output(work):
    data = PerfData()
    event = data.add_event("bpf-output", Sample.BASIC | Sample.RAW, config=10)
    for raw in (b"hello, world!", b"\x01\x02abc", b"full"):
        data.sample(event, pid=7, ip=1, raw=raw)
    assert_equal(work, data.write(work / "in"), "")


@pytest.mark.parametrize(
    "arch, count",
    [("x86_64", 24), ("aarch64", 33), ("armv7l", 16), ("riscv", 32), ("ppc64le", 59)]
    + [("s390x", 34), ("mips64", 26)],
)
def test_register_names(work, arch, count):
    data = PerfData(arch=arch)
    event = data.add_event(sample_type=Sample.BASIC | Sample.REGS_USER, user_regs=2**count - 1)
    data.sample(event, pid=7, ip=1, registers=range(100, 100 + count))
    assert_equal(work, data.write(work / "in"), "-F uregs")


@pytest.mark.parametrize("first, second", [(0, Sample.CPU), (Sample.CPU, Sample.CPU)])
def test_first_event_of_a_kind_sets_the_columns(work, first, second):
    data = PerfData()
    basic = Sample.BASIC | Sample.IDENTIFIER
    for event in data.add_event("a", basic | first), data.add_event("b", basic | second, config=1):
        data.sample(event, pid=7, ip=1)
    assert_equal(work, data.write(work / "in"), "")


@pytest.fixture(scope="module")
def code(shared_work):
    return Code(shared_work, 64)


@pytest.fixture(scope="module")
def trace(shared_work, code):
    data = PtData(Config.TSC | Config.CYC)
    data.process(code)
    run = p.pge(code.start) + p.cyc(9) + p.tnt("TT") + p.cyc(4) + p.tip(code.finish) + p.pgd()
    data.trace(p.sync(time=1000, status=p.cbr(20)) + run * 3, time=9000)
    return data.write(shared_work / "pt.data")


@pytest.mark.parametrize(
    "flags",
    [
        "--call-trace",
        "--call-ret-trace",
        "--insn-trace",
        "--call-trace --graph-function missing,leaf",
        "--itrace=b -F +flags",
        "--itrace=b -F +ipc",
        "--itrace=i1i -F +ipc,+insn,+insnlen",
        "--itrace=bp -F synth:event,synth -F hw:ip,sym,addr,callindent",
        "--itrace=i1il4 -F brstacksym",
    ],
)
def test_views_of_a_trace(shared_work, trace, flags):
    def rows(tool):
        """perf cuts a long path in a call trace."""
        found = script(shared_work, tool, trace, *flags.split())
        return [re.sub(r"\((/.{1,30})[^)]*\)", r"(\1)", row) for row in found]

    assert rows("perf") and rows("perk") == rows("perf")


def test_disassembly_names_the_instruction(shared_work, trace):
    rows = script(shared_work, "perk", trace, "--itrace=b", "-F", "flags,disasm")
    kinds = {tuple(re.findall(r"[a-z]+", row)[:2]) for row in rows}
    assert {("call", "call"), ("return", "ret"), ("jmp", "jmp")} <= kinds


@pytest.mark.parametrize(
    "flags",
    [
        "-F brstack",
        "-F brstack,dso",
        "-F brstacksym",
        "-F brstackoff",
        "-F brstackinsn",
        "-F brstackinsnlen --max-blocks 1",
    ],
)
def test_branch_stacks(work, code, flags):
    data = PerfData()
    event = add_branch_event(data)
    start = code.start & ~0xFFF
    data.mmap2(7, start, 0x1000, code.path, offset=0x1000)
    branches = (code.choice, code.dispatch, 1 | 3 << 4 | 1 << 20)
    branches += (code.leaf_end, code.choice, 2 | 4 | 7 << 4 | 6 << 20)
    branches += (code.caller, code.leaf, 15 << 20 | 1 << 26)
    add_sample(data, event, 3, *branches, ip=code.dispatch)
    assert_equal(work, data.write(work / "in"), flags)


@pytest.mark.parametrize(
    "flags, message",
    [
        ("-F uregs", "record them with --user-regs"),
        ("-F +weight", "record them with -W"),
        ("-F tod", "record with -k"),
        ("-F brstackinsn", "record them with -b"),
        ("--reltime --deltatime", "exclude each other"),
        ("--switch-on cycle", "did you mean 'cycles'"),
        ("--insn-trace=text", "use raw or disasm"),
    ],
)
def test_refusals(work, flags, message):
    if "insn" in flags:
        need_library("Zydis")
    data = PerfData()
    add_sample(data, add_branch_event(data, ANY_CALL), 0)
    assert message in work.perk_error("script", "-i", data.write(work / "in"), *flags.split())


@pytest.mark.parametrize(
    "name, flags",
    [
        ("quipper-weight_struct", "-F addr,data_src,weight,ins_lat"),
        ("quipper-branch_stack_spec", "-F brstack"),
        ("simpleperf-aarch64-dwarf-stacks", "-F uregs"),
    ],
)
def test_real_hardware(work, name, flags):
    if not CORPUS:
        pytest.skip("PERK_CORPUS does not name a folder of recordings from other machines")
    assert_equal(work, Path(CORPUS) / f"{name}.data", "-f " + flags)
