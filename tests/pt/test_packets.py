"""Hand-built traces of what stepping cannot produce, against the known flow and stock perf."""

import re

import pytest

from support import ptpackets as p
from support.ptbuild import PID, Code, Config, PtData, Switches, script

TOOLS = ("perk", "perf")
FIELDS = ("-F", "flags,ip,addr")
ERROR = re.compile(r"instruction trace error .* ip (\w+) code (\d+): (.*)")
END = "tr end syscall exit 0"
WHOLE_RUN = f"""tr strt 0 start; call caller leaf; return leaf_end choice; jcc choice dispatch;
    jmp dispatch finish; {END}"""
SHORT_RUN = f"tr strt 0 finish; {END}"
UNMAPPED = 0x900000

CASES = {}


def case(flow, **settings):
    """Registers a function that returns packets, or that fills the recording by itself."""

    def register(build):
        CASES[build.__name__] = (build, flow, settings)

    return register


def whole_run(code, time=None):
    return p.sync(time=time) + p.pge(code.start) + p.tnt("TT") + p.tip(code.finish) + p.pgd()


def short_run(code, time=None):
    return p.sync(time=time) + p.pge(code.finish) + p.pgd()


@case(WHOLE_RUN)
def compressed_return(code, data):
    return whole_run(code)


@case(WHOLE_RUN.replace("jcc choice dispatch;", ""), config=Config.NORETCOMP)
def full_return(code, data):
    return p.sync() + p.pge(code.start) + p.tip(code.choice) + p.tnt("N") + ending(code)


def ending(code):
    return p.tip(code.finish) + p.pgd()


@case(WHOLE_RUN)
def psb_empties_the_return_stack(code, data):
    before = p.sync() + p.pge(code.start)
    return before + p.sync(code.leaf) + p.tip(code.choice) + p.tnt("T") + ending(code)


@case(
    f"""tr strt 0 dispatch; jmp dispatch own_address; call own_address popper;
    return popper_end finish; {END}"""
)
def call_to_the_next_instruction(code, data):
    return p.sync() + p.pge(code.dispatch) + p.tip(code.own_address) + ending(code)


@case(f"tr strt 0 dispatch; {'jmp dispatch dispatch;' * 5} jmp dispatch finish; {END}")
def every_ip_compression(code, data):
    ways = (p.LOW_16, p.LOW_32, p.SIGNED_48, p.LOW_48, p.FULL)
    jumps = b"".join(p.tip(code.dispatch, way) for way in ways)
    return p.sync() + p.pge(code.dispatch) + jumps + ending(code)


@case(f"tr strt 0 loop; {'jcc loop_end loop;' * 48} jmp loop_exit finish; {END}")
def long_tnt(code, data):
    return p.sync() + p.pge(code.loop) + p.long_tnt("T" * 47) + p.long_tnt("TN") + ending(code)


@case(
    f"""tr strt 0 loop; jcc loop_end loop; jmp loop_exit loop; jmp loop_exit choice;
    jcc choice dispatch; jmp dispatch finish; {END}"""
)
def deferred_tips(code, data):
    deferred = p.tip(code.loop) + p.tip(code.choice)
    return p.sync() + p.pge(code.loop) + p.tnt("TNNT") + deferred + ending(code)


@case(WHOLE_RUN)
def packets_without_flow(code, data):
    noise = p.PAD * 20 + p.pip(0x1000) + p.vmcs(0x2000) + p.mnt(7) + p.cbr(30)
    return p.sync() + noise + p.pge(code.start) + noise + p.tnt("TT") + noise + ending(code)


@case(WHOLE_RUN)
def bytes_before_the_first_psb(code, data):
    return p.tnt("TNT") + p.BAD + p.tip(code.loop) + whole_run(code)


@case(WHOLE_RUN)
def two_records(code, data):
    data.trace(p.sync() + p.pge(code.start) + p.tnt("T"))
    data.trace(p.tnt("T") + ending(code))


@case(
    f"""tr strt 0 loop; jcc loop_end loop; tr end async loop_middle 0; tr strt 0 loop_middle;
    jmp loop_exit finish; {END}"""
)
def interrupt(code, data):
    away = p.fup(code.loop_middle) + p.pgd() + p.pge(code.loop_middle)
    return p.sync() + p.pge(code.loop) + p.tnt("T") + away + p.tnt("N") + ending(code)


@case(f"tr strt 0 loop; hw int loop_middle finish; {END}")
def interrupt_with_a_traced_handler(code, data):
    return p.sync() + p.pge(code.loop) + p.fup(code.loop_middle) + ending(code)


@case(f"tr strt 0 start; tr end call caller leaf; {SHORT_RUN}", filter="filter 0x1000/0xb@{path}")
def call_out_of_a_filtered_range(code, data):
    return p.sync() + p.pge(code.start) + p.pgd(code.leaf) + p.pge(code.finish) + p.pgd()


@case(f"tr strt 0 transaction; jmp committed finish; {END}")
def transaction_commits(code, data):
    begin = p.mode_tsx(inside=True) + p.fup(code.transaction)
    return p.sync() + p.pge(code.transaction) + begin + p.mode_tsx() + p.fup(code.commit) + p.pgd()


@case(f"tr strt 0 transaction; tx abrt inside fallback; jmp fallback finish; {END}")
def transaction_aborts(code, data):
    begin = p.mode_tsx(inside=True) + p.fup(code.transaction)
    abort = p.mode_tsx(aborted=True) + p.fup(code.inside) + p.tip(code.fallback)
    return p.sync() + p.pge(code.transaction) + begin + abort + p.pgd()


@case(f"tr strt 0 write; jmp written finish; {END}", config=Config.PTWRITE | Config.FUP_ON_PTWRITE)
def ptwrite_with_ip(code, data):
    return p.sync() + p.pge(code.write) + p.ptw(0xABCD, has_ip=True) + p.fup(code.write) + p.pgd()


@case(f"tr strt 0 write; jmp written finish; {END}", config=Config.PTWRITE)
def ptwrite_without_ip(code, data):
    return p.sync() + p.pge(code.write) + p.ptw(0x1122334455667788, size=8) + p.pgd()


@case(f"tr strt 0 sleep; jmp awake finish; {END}", config=Config.POWER_EVENTS)
def power_events(code, data):
    asleep = p.mwait(0x20, 1) + p.pwre(2, 1) + p.exstop(has_ip=True) + p.fup(code.sleep)
    return p.sync(status=p.cbr(30)) + p.pge(code.sleep) + asleep + p.pwrx(2, 2, 1) + p.pgd()


@case(f"tr strt 0 either; jmp either_end finish; {END}")
def code_of_64_bits(code, data):
    return p.sync() + p.pge(code.either) + p.pgd()


@case("tr strt 0 either; jmp hidden either_end; jmp either_end finish; tr end int exit 0", bits=32)
def code_of_32_bits(code, data):
    return p.sync(bits=32) + p.pge(code.either) + p.pgd()


@case(f"tr strt 0 loop; jcc loop_end loop; error 7 at loop: Overflow packet; {SHORT_RUN}")
def overflow(code, data):
    return p.sync() + p.pge(code.loop) + p.tnt("T") + p.OVF + p.fup(code.finish) + p.pgd()


@case(f"tr strt 0 loop; jcc loop_end loop; error 7 at loop: Overflow packet; {SHORT_RUN}")
def overflow_that_ends_in_the_kernel(code, data):
    return p.sync() + p.pge(code.loop) + p.tnt("T") + p.OVF + p.pge(code.finish) + p.pgd()


@case(f"tr strt 0 loop; jcc loop_end loop; error 3 at loop: Bad packet; {SHORT_RUN}")
def bad_packet(code, data):
    return p.sync() + p.pge(code.loop) + p.tnt("T") + p.BAD + short_run(code)


@case(f"tr strt 0 {UNMAPPED:x}; error 5 at {UNMAPPED:x}: Failed to get instruction; {SHORT_RUN}")
def missing_code(code, data):
    return p.sync() + p.pge(UNMAPPED) + p.tnt("T") + p.pgd() + p.pge(code.finish) + p.pgd()


@case(f"tr strt 0 loop; error 6 at loop_end: Trace doesn't match instruction; {SHORT_RUN}")
def tip_for_a_conditional_branch(code, data):
    return p.sync() + p.pge(code.loop) + p.tip(code.start) + short_run(code)


@case(f"error 8 at 0: Lost trace data; {SHORT_RUN}; {SHORT_RUN}")
def truncated_aux_record(code, data):
    data.trace(short_run(code), truncated=True)
    data.trace(short_run(code))


@case(f"{SHORT_RUN}; {WHOLE_RUN}; {SHORT_RUN}", snapshot=True)
def overlapping_snapshots(code, data):
    data.trace(short_run(code) + whole_run(code))
    data.trace(whole_run(code) + short_run(code), offset=len(short_run(code)))


@case(f"{SHORT_RUN}; {WHOLE_RUN}; {SHORT_RUN}", snapshot=True, config=Config.TSC)
def overlapping_timed_snapshots(code, data):
    first, second, third = short_run(code, 1000), whole_run(code, 2000), short_run(code, 3000)
    data.trace(first + second, time=2500)
    data.trace(second + third, time=3500, offset=len(first))


@case(f"{WHOLE_RUN}; {SHORT_RUN}", snapshot=True, config=Config.TSC)
def separate_snapshots(code, data):
    data.trace(whole_run(code, 1000), time=1500)
    data.trace(p.tnt("TN") + short_run(code, 9000), time=9500, offset=4096)


@pytest.fixture(scope="module")
def programs(shared_work):
    return {bits: Code(shared_work, bits) for bits in (64, 32)}


def build_case(programs, name):
    build, _, settings = CASES[name]
    settings = dict(settings)
    code = programs[settings.pop("bits", 64)]
    data = PtData(filter=settings.pop("filter", "").format(path=code.path), **settings)
    data.process(code)
    if packets := build(code, data):
        data.trace(packets)
    return code, data


def by_label(code, rows):
    """Rows as the flows above spell them."""
    labels = {f"{address:x}": name for name, address in code.labels.items()}

    def spell(row):
        if error := ERROR.fullmatch(row):
            address = f"{int(error[1], 16):x}"
            return f"error {error[2]} at {labels.get(address, address)}: {error[3]}"
        return " ".join(labels.get(word, word) for word in row.split() if word != "=>")

    return [spell(row) for row in rows]


def steps(flow):
    return [step.strip() for step in flow.split(";")]


@pytest.mark.parametrize("tool", TOOLS)
@pytest.mark.parametrize("name", CASES)
def test_flow(work, programs, tool, name):
    code, data = build_case(programs, name)
    rows = script(work, tool, data.write(work / "pt.data"), "--itrace=be", *FIELDS)
    assert by_label(code, rows) == steps(CASES[name][1])


def without_quirks(rows):
    """perf's offsets leave out the bytes that it skips, it prints a missing time as 2^64 - 1, and
    it counts an instruction that did not match the trace as run."""
    quirks = r"(?<=psb offs:) \w+|(?<=time) (0|18446744073\S+)(?= )| [12](?= instructions.*finish)"
    return [re.sub(quirks, "", row) for row in rows]


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("itrace", ("bxwpe", "i1ie"))
def test_perk_prints_what_perf_does(work, programs, name, itrace):
    words = (build_case(programs, name)[1].write(work / "pt.data"), f"--itrace={itrace}")
    theirs = without_quirks(script(work, "perf", *words))
    assert theirs and without_quirks(script(work, "perk", *words)) == theirs


@pytest.mark.parametrize("tool", TOOLS)
def test_pipe(work, programs, tool):
    code, data = build_case(programs, "two_records")
    stream = data.pipe_bytes().decode("latin-1")
    rows = script(work, tool, "-", "--itrace=be", *FIELDS, input=stream, encoding="latin-1")
    assert by_label(code, rows) == steps(WHOLE_RUN)


@pytest.mark.parametrize("tool", TOOLS)
@pytest.mark.parametrize(
    "name, itrace, expected",
    [
        ("ptwrite_with_ip", "w", ["ptwrite: IP: 1 payload: 0xabcd write"]),
        ("ptwrite_without_ip", "w", ["ptwrite: IP: 0 payload: 0x1122334455667788 write"]),
        ("transaction_commits", "x", ["transactions: transaction", "transactions: commit"]),
        ("transaction_aborts", "x", ["transactions: transaction", "transactions: inside"]),
        (
            "power_events",
            "p",
            [
                "psb: psb offs: 0 0",
                "cbr: cbr: 30 freq: 3000 MHz (300%) 0",
                "mwait: hints: 0x20 extensions: 0x1 sleep",
                "pwre: hw: 0 cstate: 2 sub-cstate: 1 sleep",
                "exstop: IP: 1 sleep",
                "pwrx: deepest cstate: 2 last cstate: 2 wake reason: 0x1 sleep",
            ],
        ),
    ],
)
def test_other_events(work, programs, tool, name, itrace, expected):
    code, data = build_case(programs, name)
    fields = "event,ip" if itrace == "x" else "event,synth,ip"
    rows = script(work, tool, data.write(work / "pt.data"), f"--itrace={itrace}", "-F", fields)
    assert by_label(code, rows) == expected


@pytest.mark.parametrize("tool", TOOLS)
def test_jump_to_itself(work, programs, tool):
    code, data = programs[64], PtData()
    data.process(code)
    data.trace(p.sync() + p.pge(code.spin) + p.tnt("T") + short_run(code))
    rows = script(work, tool, data.write(work / "pt.data"), "--itrace=be", *FIELDS)
    first, *spins, error, restart, end = by_label(code, rows)
    assert first == "tr strt 0 spin" and set(spins) <= {"jmp spin spin"}
    assert error.startswith("error 10 at spin: Never-ending loop")
    assert [restart, end] == steps(SHORT_RUN)


@pytest.mark.parametrize("tool", TOOLS)
@pytest.mark.parametrize(
    "switches", (Switches.TRACEPOINT, Switches.OWN, Switches.CPU_WIDE), ids=lambda kind: kind.name
)
def test_switches_say_whose_code_runs(work, programs, tool, switches):
    """The two processes have different code at the same addresses."""
    wide, narrow, other = programs[64], programs[32], PID + 1
    data = PtData(switches=switches)
    data.process(wide)
    data.process(narrow, other, "other")
    data.start_trace(0, PID, time=100)
    data.start_trace(1, other, time=200)
    data.switch(0, 3000, leaving=PID)
    data.switch(1, 3100, leaving=other, coming=PID)
    data.switch(0, 3200, coming=other)

    def narrow_run(time):
        return p.sync(time=time, bits=32) + p.pge(narrow.finish) + p.pgd()

    data.trace(short_run(wide, 1000) + narrow_run(5000), queue=0, time=6000)
    data.trace(narrow_run(2000) + short_run(wide, 4000), queue=1, time=6001)
    words = ("--itrace=be", "--ns", "-F", "hw:tid,cpu,time,flags,ip,addr")
    if switches == Switches.TRACEPOINT:
        words += ("-F", "trace:")
    assert by_label(wide, script(work, tool, data.write(work / "pt.data"), *words)) == [
        f"{pid} [00{cpu}] 0.00000{time}: {row}"
        for pid, cpu, time in ((PID, 0, 1000), (other, 1, 2000), (PID, 1, 4000), (other, 0, 5000))
        for row in ("tr strt 0 finish", END if pid == PID else "tr end int exit 0")
    ]


@pytest.mark.parametrize("tool", TOOLS)
def test_time_from_mtc_and_cyc(work, programs, tool):
    """An MTC is 100 ns, and a cycle half a nanosecond."""
    code, data = programs[64], PtData(Config.TSC | Config.MTC | Config.CYC)
    data.process(code)
    start = p.sync(time=25430, status=p.tma(254, 30) + p.cbr(20)) + p.pge(code.dispatch)
    ticks = (p.cyc(140) + p.mtc(255), p.cyc(400) + p.mtc(1), p.cyc(40), p.cyc(8560) + p.tsc(30000))
    data.trace(start + b"".join(tick + p.tip(code.dispatch) for tick in ticks), time=40000)
    rows = script(work, tool, data.write(work / "pt.data"), "--itrace=be", "--ns", "-F", "time")
    assert rows == [f"0.0000{time}:" for time in (25430, 25500, 25700, 25720, 30000)]


def test_interrupt_after_an_overflow_that_lacks_its_fup(work, programs):
    """perf does not recover from this, and runs the code at address 0."""
    code, data = programs[64], PtData()
    resumed = p.tip(code.loop, p.FULL) + p.tnt("T") + p.fup(code.loop_middle) + ending(code)
    data.process(code)
    data.trace(p.sync() + p.pge(code.loop) + p.OVF + resumed)
    rows = script(work, "perk", data.write(work / "pt.data"), "--itrace=be", *FIELDS)
    assert by_label(code, rows) == steps(
        f"""tr strt 0 loop; error 7 at loop: Overflow packet; tr strt 0 loop;
        jcc loop_end loop; hw int loop_middle finish; {END}"""
    )


def test_events_after_an_overflow_in_the_first_psb(work, programs):
    data = PtData(Config.PTWRITE)
    data.process(programs[64])
    data.trace(p.PSB + p.OVF + p.ptw(0xABCD))
    error, write = script(work, "perk", data.write(work / "pt.data"), "--itrace=wge")[:2]
    assert f"tid {PID} " in error and error.endswith("Overflow packet")
    assert write.startswith(f"labels {PID} ") and "payload: 0xabcd" in write


@pytest.mark.parametrize("tool", TOOLS)
def test_a_psb_keeps_its_address_although_tracing_starts_after_it(work, programs, tool):
    code, data = programs[64], PtData()
    data.process(code)
    data.trace(p.sync(code.loop, status=p.cbr(30)) + p.pge(code.finish) + p.pgd())
    rows = script(work, tool, data.write(work / "pt.data"), "--itrace=p", "-F", "event,ip")
    assert by_label(code, rows) == ["psb: loop", "cbr: loop"]


@pytest.mark.parametrize("tool", TOOLS)
def test_transactions_in_missing_code_pass_unseen(work, programs, tool):
    code, data = programs[64], PtData()
    begin = p.mode_tsx(inside=True) + p.fup(UNMAPPED + 1)
    abort = p.mode_tsx(aborted=True) + p.fup(UNMAPPED + 2) + p.tip(code.finish)
    data.process(code)
    data.trace(p.sync() + p.pge(UNMAPPED) + p.tnt("T") + begin + abort + p.pgd())
    rows = script(work, tool, data.write(work / "pt.data"), "--itrace=bx", "-F", "event,flags,ip")
    assert not any("abrt" in row or "transactions" in row for row in rows)
    assert by_label(code, rows)[-1].endswith(" exit")


def test_a_renamed_sched_switch_still_says_whose_code_runs(work, programs):
    data = PtData(switches=Switches.TRACEPOINT)
    data.events[-1].name = "renamed"
    data.process(programs[64])
    data.process(programs[32], PID + 1, "other")
    data.start_trace(0, PID + 1, time=100)
    data.switch(0, 500, leaving=PID + 1, coming=PID)
    data.trace(short_run(programs[64], 1000), time=6000)
    words = ("--itrace=be", "-F", "hw:tid", "-F", "trace:")
    assert set(script(work, "perk", data.write(work / "pt.data"), *words)) == {str(PID)}
