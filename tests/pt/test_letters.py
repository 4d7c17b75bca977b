"""The letters I, o, G, L and d of --itrace, on hand-built traces."""

import pytest

from support import ptpackets as p
from support.perfdata import Sample
from support.ptbuild import EXCLUDE_KERNEL, PID, Code, Config, PtData, script

TOOLS = ("perk", "perf")
INTERRUPT, IRET, PAGE_FAULT_ADDRESS = 1, 2, 0
REGISTERS, BASIC, MEMORY, BRANCHES = 1, 4, 5, 8
AUX_OUTPUT, RECORD_HW_ID, TYPE_RAW, FEATURE_CPUID = 1 << 31, 21, 4, 9
BRANCH_STACK, WEIGHT, DATA_SOURCE, REGS_INTR = 1 << 11, 1 << 14, 1 << 15, 1 << 18
TIMED = Sample.IP | Sample.TID | Sample.TIME | Sample.IDENTIFIER


@pytest.fixture(scope="module")
def code(shared_work):
    return Code(shared_work)


def rows(work, tool, data, *words):
    return script(work, tool, data.write(work / "pt.data"), "--ns", *words)


def event_trace(code):
    def mode(interrupts):
        return p.mode_exec(64, interrupts)

    data = PtData(Config.EVENTS | Config.TSC)
    data.process(code)
    packets = p.sync(time=1000, interrupts=True) + p.pge(code.loop) + p.tnt("T")
    packets += p.evd(PAGE_FAULT_ADDRESS, 0xDEAD) + p.evd(9, 1) + p.cfe(INTERRUPT, 14)
    packets += p.fup(code.loop_middle) + mode(False) + p.tip(code.loop) + p.tnt("TTN")
    packets += p.tip(code.handler) + p.cfe(IRET, has_ip=True) + p.fup(code.handler)
    packets += mode(True) + p.tip(code.loop)
    packets += mode(False) + p.fup(code.loop_middle) + p.tnt("T")  # as if that were a CLI
    packets += p.sync(code.loop, time=2000) + p.tnt("T") + mode(True) + p.fup(code.loop)
    packets += p.cfe(INTERRUPT, 32) + p.fup(code.loop_end) + p.pgd() + p.cfe(20, 3)
    packets += p.cfe(IRET, has_ip=True) + p.fup(code.handler)
    data.trace(packets + mode(False) + p.pge(code.finish) + p.pgd(), time=9000)
    return data


@pytest.mark.parametrize("letters", ["Ibe", "be", "Ii1ie"])
def test_event_trace_is_as_perfs(work, code, letters):
    words = (event_trace(code), f"--itrace={letters}", "-F", "time,event,flags,synth,ip")
    theirs = rows(work, "perf", *words)
    assert not any("error" in row for row in theirs)
    assert any("cfe: INTR IP: 1 vector: 14 PFA: 0xdead" in row for row in theirs) == (
        "I" in letters
    )
    assert rows(work, "perk", *words) == theirs


def pebs_event(data, name, fields, config=0x5D0):
    event = data.add_event(name, TIMED | Sample.PERIOD | fields, TYPE_RAW, config, period=1000)
    data.add_flags(event, AUX_OUTPUT)
    registers = 0b11 | 1 << 8 | 1 << 23 if fields & REGS_INTR else 0  # AX, BX, IP and R15
    event.attr = event.attr[:96] + data.words(registers) + event.attr[104:]
    return event


def block(kind, *values):
    return p.bbp(kind) + b"".join(p.bip(item, value) for item, value in enumerate(values))


def pebs(code):
    data = PtData(Config.TSC)
    fields = Sample.ADDR | WEIGHT | REGS_INTR | BRANCH_STACK
    events = [pebs_event(data, name, fields) for name in ("first", "second")]
    data.process(code)
    for counter, event in enumerate(events):
        data.side_band(RECORD_HW_ID, data.words(counter + 2), PID, PID, 100 + counter)
        data.records[-1] = data.records[-1][:-8] + data.words(event.id)
    packets = p.sync(time=1000) + p.pge(code.loop)
    for turn, counters in enumerate((0b100, 0b1000, 0b1100)):
        packets += p.tnt("T") + block(REGISTERS, *range(100 * turn, 100 * turn + 18))
        packets += block(BASIC, code.loop_middle, counters, 1100 + turn)
        packets += block(MEMORY, 0x7000 + turn, 0, 30 + turn, 0)
        packets += block(BRANCHES, code.loop_end, code.loop, turn << 62 | 9)
        packets += p.bep(has_ip=True) + p.fup(code.loop_end) if turn else p.bep()
    data.trace(packets + p.tnt("N") + p.tip(code.finish) + p.pgd(), time=9000)
    return data


PEBS_FIELDS = ("-F", "raw:time,period,event,addr,weight,ip,iregs,brstack")


def test_pebs_is_as_perfs(work, code):
    theirs = rows(work, "perf", pebs(code), "--itrace=oe", *PEBS_FIELDS)
    assert [row.split()[2] for row in theirs] == ["first:", "second:", "first:", "second:"]
    assert rows(work, "perk", pebs(code), "--itrace=oe", *PEBS_FIELDS) == theirs
    assert rows(work, "perk", pebs(code), "--itrace=e") == []
    work.perk("inject", "-i", "pt.data", "--itrace=o", "-o", "out")
    assert script(work, "perf", "out", "--ns", *PEBS_FIELDS) == theirs


def data_sources(code, model, items):
    data = PtData(Config.TSC)
    data.features[FEATURE_CPUID] = data.string(f"GenuineIntel,6,{model},0")
    pebs_event(data, "loads", DATA_SOURCE)
    data.process(code)
    records = (block(MEMORY, 0, item) + p.bep() for item in items)
    data.trace(p.sync(time=1000) + p.pge(code.finish) + b"".join(records) + p.pgd(), time=9000)
    return data


@pytest.mark.parametrize(
    "model, item, words",
    [
        (190, 0x01, ["L1 hit", "TLB L1 or L2 hit", "LCK No"]),
        (190, 0x36, ["L3 hit", "SNP HitM", "TLB L2 miss", "LCK Yes"]),
        (175, 0x26, ["L3 hit", "SNP Hit|", "TLB L1 or L2 hit", "LCK Yes"]),
        (85, 0x01, ["OP N/A"]),
    ],
)
def test_pebs_data_sources(work, code, model, item, words):
    [row] = rows(
        work, "perk", data_sources(code, model, [item]), "--itrace=o", "-F", "raw:data_src"
    )
    assert all(word in row for word in words), row


def sampled(code, traces_handler):
    """An interrupt takes a sample in `leaf`. The handler, if traced, is in user code too."""
    data = PtData(Config.TSC)
    event = data.add_event("cycles", TIMED | Sample.PERIOD, type=0)
    data.add_flags(event, EXCLUDE_KERNEL)
    data.process(code)
    packets = p.sync(time=1000) + p.pge(code.loop) + p.tnt("TN") + p.tip(code.start)
    packets += p.fup(code.leaf_end) + (p.tip(code.handler) if traces_handler else p.pgd())
    packets += p.tsc(3000) + (p.tip if traces_handler else p.pge)(code.leaf_end)
    data.sample(event, PID, code.leaf_end, time=2000, period=77)
    data.trace(packets + p.tnt("TT") + p.tip(code.finish) + p.pgd(), time=9000)
    return data


@pytest.mark.parametrize("tool, traces_handler", [("perk", False), ("perk", True), ("perf", True)])
def test_recorded_samples_get_call_chains(work, code, tool, traces_handler):
    """Where the interrupt's handler is not traced, perf leaves the sampled address out."""
    shown = rows(work, tool, sampled(code, traces_handler), "--itrace=G", "-F", "period,ip")
    period, *chain = filter(None, shown)
    assert period == "77"
    assert [int(ip, 16) % 0x1000 for ip in chain] == [code.leaf_end % 0x1000, code.choice % 0x1000]


def test_interrupts_in_missing_code_leave_no_frames(work, code):
    data = PtData(Config.TSC)
    event = data.add_event("cycles", TIMED, type=0)
    data.process(code)
    away = b"".join(p.fup(0x900000 + turn) + p.tip(0xA00000) for turn in range(3))
    data.sample(event, PID, code.finish, time=2000)
    data.trace(p.sync(time=1000) + p.pge(0x900000) + away + p.tip(code.finish) + p.pgd(), time=9000)
    assert len([row for row in rows(work, "perk", data, "--itrace=G", "-F", "ip") if row]) == 1


@pytest.mark.parametrize("size", ["", "2"])
def test_recorded_samples_get_last_branches(work, code, size):
    words = (sampled(code, False), f"--itrace=L{size}", "-F", "event,period,ip,brstack")
    [theirs] = rows(work, "perf", *words)
    assert theirs.split()[3].startswith(f"{code.caller:#x}/{code.leaf:#x}/")
    assert rows(work, "perk", *words) == [theirs]
    work.perk("inject", "-i", "pt.data", words[1], "-o", "out")
    assert (
        "/".join(theirs.split("/")[:2]).split()[-1]
        in work.perf("script", "-i", "out", "-F", "hw:brstack").stdout
    )
    assert "leaf" in work.perk("report", "-i", "pt.data", words[1], "-s", "symbol_to").stdout


def log_of(work, code, letters, *words):
    data = PtData(Config.TSC)
    data.process(code)
    packets = p.sync(time=1000) + p.pge(code.loop) + p.tnt("TTTTTT") * 300 + p.tip(code.start)
    data.trace(packets + p.sync(time=2000) + p.pge(code.finish) + p.pgd(), time=9000)
    shown = rows(work, "perk", data, f"--itrace=b{letters}", *words)
    if "+o" in letters:
        return "\n".join(shown)
    assert shown == rows(work, "perk", data, "--itrace=b", *words)
    return (work / "intel_pt.log").read_text()


def test_the_log(work, code):
    loop = f"branch from {code.loop_end:#x} to {code.loop:#x}"
    log = log_of(work, code, "d+o")
    assert log.count(loop) == log.count("branches:") - 3 == 1800
    assert not (work / "intel_pt.log").exists()

    log = log_of(work, code, "d")
    assert log.count(loop) == 1800 and log.count("TNT TTTTTT") == 300 and log.count("PSBEND") == 2
    assert f"ERROR at {code.loop_end:#x}" in log and "PERF_RECORD_MMAP2" in log
    assert "PERF_RECORD" not in log_of(work, code, "d-a")
    assert "PERF_RECORD_MMAP2" not in log_of(work, code, "d", "--time=0.000001,")
    assert "PERF_RECORD_MMAP2" in log_of(work, code, "d+a", "--time=0.000001,")

    recent = log_of(work, code, "d+e")
    assert 16000 < len(recent) <= 16384 and recent in log and "ERROR" in recent.splitlines()[-1]
