"""Hierarchies, switches, blocks and other flags of the views, against perf or a known answer."""

import random
import re
import struct

import pytest

from support.accesses import DATA_SRC, SOURCES
from support.perfdata import CONTEXT_USER, PerfData, Record, Sample
from support.tools import IS_EMULATED, need, need_library
from support.tracepoints import format_text, write_pipe

PID, READ_RECORD, BRANCH_STACK = 100, 8, 1 << 11
ANY_BRANCH, CALL_STACK, HW_INDEX = 1 << 3, 1 << 11, 1 << 17
NRCPUS, TOPOLOGY, HAS_BRANCHES, GROUPS, CPU_CAPS = 7, 13, 15, 17, 28
FIELDS = Sample.BASIC | Sample.IDENTIFIER | Sample.CPU
FOLDED = ("-q", "--no-children", "-s", "comm", "-g", "folded,0,caller,count")


@pytest.fixture(scope="module")
def program(shared_work):
    """The path of a program, and the offsets of f0 to f7, which have a line each."""
    source = shared_work / "flags.c"
    body = "{ while (x--) x ^= x * x; return x; }"
    source.write_text("".join(f"int f{i}(int x) {body}\n" for i in range(8)) + "int main() {}\n")
    path = shared_work.build(source, "-O0", "-g", "-fPIE", "-pie")
    symbols = shared_work.run(need("nm"), "-n", path).stdout
    return path, [int(start, 16) for start in re.findall(r"(\w+) T f\d", symbols)]


def start(program, names=("cpu-clock",), fields=FIELDS, branches=0):
    data = PerfData()
    for number, name in enumerate(names):
        event = data.add_event(name, fields, config=number)
        event.attr = event.attr[:72] + data.words(branches) + event.attr[80:]
    data.comm(PID, "one")
    data.comm(PID, "a-long-name", tid=PID + 1)
    data.mmap2(PID, 0, 0x10000, program[0])
    return data


def extend_sample(data, *words):
    data.record(Record.SAMPLE, data.records.pop()[8:] + data.words(*words), misc=2)


def write_mixed(path, program, seed=0):
    """Three events, of which the last has no samples, on two sockets."""
    rng = random.Random(seed)
    data = start(program, ["cpu-clock", "task-clock", "page-faults"], FIELDS | Sample.CALLCHAIN)
    siblings = data.pack("I", 1) + data.pack("I64s", 64, b"0-3")
    data.features[NRCPUS] = data.pack("II", 4, 4)
    data.features[TOPOLOGY] = 2 * siblings + data.pack("8I", 0, 0, 1, 0, 0, 1, 1, 1)
    for _ in range(300):
        stack = [first + 4 for first in rng.choices(program[1][seed:], k=rng.randint(1, 4))]
        more = {"tid": PID + rng.randrange(2), "cpu": rng.randrange(4)}
        more |= {"period": rng.randint(1, 99999), "callchain": [CONTEXT_USER, *stack]}
        data.sample(rng.choice(data.events[:2]), PID, stack[0], **more)
    data.write(path)


def lines_of(text):
    lines = [" ".join(re.sub(r"\.{3,}", "...", line).split()) for line in text.splitlines()]
    return [line for line in lines if line.strip("#") and not re.match(r"# (To disp|\()", line)]


def assert_as_perf(work, *words):
    expected = lines_of(work.perf(*words).stdout)
    assert len(expected) > 2
    assert lines_of(work.perk(*words).stdout) == expected


@pytest.mark.parametrize(
    "flags",
    [
        "--hierarchy -g none",
        "--hierarchy -g none -n -s pid,cpu,sym --percent-limit 3",
        "--hierarchy -g none -s {comm,cpu},sym",
        "--hierarchy -g none --group -s cpu,sym",
        "--hierarchy -g folded,0,callee -s comm,sym",
        "-g none --group --symbol-filter 3",
        "-g none --no-children --symbol-filter f --percentage relative",
        "-g none --no-children --group --group-sort-idx 1",
        "-g none --no-children --stdio-color always",
        "-g none --no-children --showcpuutilization",
        "--no-children -g folded,0,callee --ignore-callees f[12]",
        "-g none --no-children --switch-on task-clock --switch-off cpu-clock --show-on-off-events",
        "-g none --no-children --switch-on task-clock --switch-off task-clock -c one",
    ],
)
def test_report_as_perf(work, program, flags):
    write_mixed(work / "perf.data", program)
    assert_as_perf(work, "report", "-i", "perf.data", "--stdio", *flags.split())


def test_hierarchy_is_indented_as_in_perf(work, program):
    write_mixed(work / "perf.data", program)
    words = "report -i perf.data --stdio -q -g none --hierarchy -s pid,cpu,sym --percent-limit 3"
    perf, perk = (run(*words.split()).stdout.split("\n") for run in (work.perf, work.perk))
    assert [x.rstrip() for x in perk if x] == [x.rstrip() for x in perf if x]


def test_sockets_and_empty_events(work, program):
    write_mixed(work / "perf.data", program)

    def report(*flags):
        return lines_of(work.perk("report", "-g", "none", "--no-children", *flags).stdout)

    by_cpu = report("-q", "-s", "cpu")
    assert report("-q", "-s", "cpu", "--socket-filter", "1") == [
        line for line in by_cpu if line.endswith(("002", "003"))
    ]
    whole = report("-q", "--group")
    without = [line.split()[:2] + line.split()[3:] for line in whole]
    assert [line.split() for line in report("-q", "--group", "--skip-empty")] == without


@pytest.mark.parametrize("flags", ["", "-c ratio -p", "-c wdiff:1,2 -o 2", "-c delta -o 0"])
def test_diff_of_many(work, program, flags):
    for seed in 1, 0, 2:
        write_mixed(work / str(seed), program, seed)
    words = ["diff", "-s", "sym", *flags.split(), "1", "0", "2"]
    perf, perk = (lines_of(run(*words).stdout) for run in (work.perf, work.perk))
    assert sorted(perk) == sorted(perf) and "#  [2] 2".split() in map(str.split, perk)
    assert perk[:10] == perf[:10]
    assert "two recordings" in work.perk_error("diff", "--fail-over=1", "1", "0", "2")
    assert "0 to 1" in work.perk_error("diff", "-o2", "1", "0")


def test_dumps(work, program):
    data = start(program)
    for time in 5, 3, 4:
        data.sample(data.events[0], PID, program[1][0], time=time * 10**9)
    data.write(work / "perf.data")

    def times(*words):
        return re.findall(r"(\d)0{9} 0x.*RECORD_SAMPLE", work.perk(*words).stdout)

    assert times("annotate", "-D") == list("345")
    assert times("diff", "-D", "perf.data", "perf.data") == list("345345")
    assert times("report", "-D", "--disable-order") == list("534")
    assert times("script", "--dump-unsorted-raw-trace") == list("534")
    assert "is for -D" in work.perk_error("report", "--disable-order")

    data.finish_round()
    data.finish_round()
    data.sample(data.events[0], PID, program[1][0], time=2 * 10**9)
    data.write(work / "perf.data")
    done = work.perk("script", "-d")
    assert not done.stdout and "Misordered timestamps: 1\n" in done.stderr


def test_script_flags(work, program):
    write_mixed(work / "perf.data", program)
    script = ["script", "-i", "perf.data"]
    assert_as_perf(work, *script, "-F", "comm,ip,sym", "--stop-bt", "f1,f5")
    assert_as_perf(work, *script, "-G", "-F", "comm,cpu,time", "-L")
    first, size = program[1][2], program[1][4] - program[1][2]
    chosen = work.perk(*script, "-G", "-F", "ip,sym", "-S", hex(first), "--addr-range", size)
    assert set(chosen.stdout.split()[1::2]) == {"f2", "f3"}


@pytest.mark.skipif(IS_EMULATED, reason="the program is of another architecture")
def test_instructions_as_text(work, program):
    need_library("Zydis")
    need_library("Capstone")
    if "x86-64" not in work.run(need("objdump"), "-f", program[0]).stdout:
        pytest.skip("this needs x86 code")
    data = start(program)
    data.sample(data.events[0], PID, program[1][0])
    data.write(work / "perf.data")
    assert work.perk("script", "-F", "ip,insn", "--xed").stdout.split()[1] in ("push", "endbr64")

    listed = work.run("objdump", "--disassemble=f0", "--no-show-raw-insn", program[0]).stdout
    jumps = re.findall(r"(\w+):\tj\w+ +(\w+) <f0\+0x(\w+)>", listed)
    text = work.perk("annotate", "--stdio2", "--no-source", "f0").stdout
    assert re.findall(r"([↑↓]) j\w+ +(\w+)", text) == [
        ("↓" if int(to, 16) > int(at, 16) else "↑", offset) for at, to, offset in jumps
    ]
    assert set(re.findall(r" (\w+): ", text.split("Percent")[1])) == {jump[2] for jump in jumps}
    assert re.findall(r"\d+\.\d\d ", text) == ["100.00 "] and "← ret" in text
    assert "\033[31m  100.00\033[m" in work.perk("annotate", "--stdio-color", "always").stdout


def test_threads(work, program):
    data = start(program, ["cpu-clock", "task-clock"])
    data.sample(data.events[0], PID, program[1][0])
    for event, tid, value in [(0, 101, 7), (1, 101, 10**12), (0, 101, 5), (1, 102, 3)]:
        data.side_band(READ_RECORD, data.pack("iiQ", PID, tid, value), PID, tid, None)
        data.records[-1] = data.records[-1][:-8] + data.words(data.events[event].id)
    data.write(work / "perf.data")
    table = ["# PID TID cpu-clock task-clock", "100 101 12 1000000000000", "100 102 0 3"]
    for run in work.perf, work.perk:
        assert lines_of(run("report", "-i", "perf.data", "--stdio", "-T").stdout)[-3:] == table
    assert lines_of(work.perk("report", "-T", "--pretty", "raw").stdout)[-3:] == [
        "100 101 cpu-clock 0 12",
        "100 101 task-clock 1 1000000000000",
        "100 102 task-clock 1 3",
    ]


def test_raw_trace(work):
    text = format_text([("int count", 8, 4, 1)], '"%d things", REC->count + 1')
    write_pipe(work / "perf.data", [text], [(0, bytes(8) + struct.pack("<i", 41))])
    assert lines_of(work.perk("report", "-q").stdout) == ["100.00% 42 things"]
    assert lines_of(work.perk("report", "-q", "--raw-trace").stdout) == ["100.00% count=41"]


@pytest.fixture
def branches(work, program):
    """f4 has called f3, and f3 calls f1, which loops three times and calls f2."""
    f = program[1]
    data = start(program, fields=FIELDS | Sample.CALLCHAIN | BRANCH_STACK, branches=ANY_BRANCH)
    data.features[HAS_BRANCHES] = b""
    taken = [(f[1] + 16, f[2], 900), *[(f[1] + 10, f[1] + 4, 20)] * 3, (f[3] + 16, f[1], 40)]
    chain = [CONTEXT_USER, f[2] + 7, f[1] + 21, f[3] + 21, f[4] + 21]
    for _ in range(2):
        data.sample(data.events[0], PID, chain[1], callchain=chain)
        extend_sample(data, 5, *(word for a, b, cycles in taken for word in (a, b, cycles << 4)))
    data.write(work / "perf.data")


def test_branch_history(work, branches):
    report = work.perk("report", *FOLDED[:-1], "folded,0,caller,function,branch,count").stdout
    assert lines_of(report)[1:] == ["2 f4;f3;f1;f1;f1;f1;f2;f2"]
    report = work.perk("report", "-q", "--branch-history").stdout
    assert re.findall(r"flags\.c:(\d)", report) == list("333222245")


def test_total_cycles(work, branches):
    assert lines_of(work.perk("report", "-q", "--total-cycles").stdout) == [
        "90.00% 1.8K 93.75% 900 [flags.c:2 -> flags.c:2] flags",
        "6.00% 120 2.08% 20 [flags.c:2 -> flags.c:2] flags",
        "4.00% 80 4.17% 40 [f3+0 -> f3+10] flags",
    ]
    assert (
        len(lines_of(work.perk("report", "-q", "--total-cycles", "--percent-limit=5").stdout)) == 2
    )


def test_stitching(work, program):
    """A ring of four calls, under stacks that grow past it. Another thread shares nothing."""
    f = program[1]
    fields = FIELDS | Sample.ADDR | Sample.CALLCHAIN | BRANCH_STACK | DATA_SRC
    data = start(program, fields=fields, branches=CALL_STACK | HW_INDEX)
    data.features[CPU_CAPS] = data.pack("I", 1) + data.string("branches") + data.string("4")
    for tid, depth in (PID, 3), (PID, 5), (PID + 1, 6), (PID, 7):
        calls = [(f[i - 1] + 4, f[i], 0) for i in range(depth, 0, -1)][:4]
        data.sample(
            data.events[0], PID, f[depth], tid=tid, addr=64, callchain=[CONTEXT_USER, f[depth]]
        )
        extend_sample(data, len(calls), (depth - 1) % 4, *(word for call in calls for word in call))
        extend_sample(data, SOURCES["intel"]["near"])
    data.write(work / "perf.data")

    def stacks(*flags):
        text = work.perk("script", "-F", "ip,sym", *flags).stdout
        return ["".join(re.findall(r" f(\d)\n", part + "\n")) for part in text.split("\n\n")[:4]]

    assert stacks() == ["3210", "54321", "65432", "76543"]
    assert stacks("--stitch-lbr") == ["3210", "543210", "65432", "76543210"]
    assert (
        "1 f0;f1;f2;f3;f4;f5;f6;f7\n"
        in work.perk("report", *FOLDED, "--no-branch-stack", "--stitch-lbr").stdout
    )
    c2c = ("c2c", "report", "-g", "folded,0,caller,count")
    assert "1 f3;f4;f5;f6;f7\n" in work.perk(*c2c).stdout
    assert "1 f0;f1;f2;f3;f4;f5;f6;f7\n" in work.perk(*c2c, "--stitch-lbr").stdout
