"""The keys of samples, branches and memory accesses, on made-up recordings, against stock perf."""

import random
import re

import pytest

from support.perfdata import CONTEXT_USER, PerfData, Sample
from support.tools import need

BRANCH_STACK, DATA_SRC, TRANSACTION, PHYS_ADDR = 1 << 11, 1 << 15, 1 << 17, 1 << 19
CGROUP, DATA_PAGE_SIZE, CODE_PAGE_SIZE, WEIGHT_STRUCT = 1 << 21, 1 << 22, 1 << 23, 1 << 24
ANY_BRANCH, CALL_STACK = 1 << 3, 1 << 11
NRCPUS_FEATURE, TOPOLOGY_FEATURE, BRANCH_FEATURE = 7, 13, 15
CGROUP_RECORD = 19
PID, UNMAPPED, HEAP = 100, 0x7000_0000, 0x6000_0000
FIELDS = Sample.BASIC | Sample.CPU


@pytest.fixture(scope="module")
def program(shared_work):
    """The path of a program, and the offsets of its functions and of a table."""
    source = shared_work / "keys.c"
    bodies = (f"int f{i}(int x) {{ {'x *= x; ' * i}return x; }}\n" for i in range(6))
    source.write_text("".join(bodies) + "const int table[64] = {1};\nint main(void) {}\n")
    path = shared_work.build(source, "-O0", "-g", "-fPIE", "-pie")
    symbols = shared_work.run(need("nm"), "-n", path).stdout
    return path, [int(start, 16) for start in re.findall(r"(\w+) (?:T f\d|R table)", symbols)]


def start(program, fields, branch_type=0):
    data = PerfData()
    event = data.add_event("cpu-clock", fields)
    event.attr = event.attr[:72] + data.words(branch_type) + event.attr[80:]
    data.comm(PID, "one")
    data.mmap2(PID, 0, 0x10000, program[0])
    return data, event


def extend_sample(data, *words):
    """Appends the fields that come last."""
    record = data.records.pop() + data.words(*words)
    data.records.append(record[:6] + data.pack("H", len(record)) + record[8:])


def code_address(rng, program):
    return UNMAPPED if rng.random() < 0.05 else rng.choice(program[1][:6]) + rng.choice([0, 4])


def with_stacks(rng, program):
    data, event = start(program, FIELDS | Sample.CALLCHAIN | CGROUP)
    siblings = data.pack("I", 1) + data.pack("I64s", 64, b"0-3")
    data.features[NRCPUS_FEATURE] = data.pack("II", 4, 4)
    data.features[TOPOLOGY_FEATURE] = 2 * siblings + data.pack("8I", 0, 0, 1, 0, 0, 1, 1, 1)
    data.side_band(CGROUP_RECORD, data.words(7) + b"/system\0", PID, PID, None)
    for number in range(400):
        stack = [code_address(rng, program) + 1 for _ in range(rng.randint(1, 4))]
        fields = {"time": 2 * 10**9 + number * 10**6, "cpu": rng.randrange(4)}
        chain = [CONTEXT_USER, *stack]
        data.sample(event, PID, stack[0], callchain=chain, period=rng.randint(1, 9999), **fields)
        extend_sample(data, rng.choice([0, 7, 7, 8]))
    return data


def with_branches(rng, program):
    data, event = start(program, FIELDS | BRANCH_STACK, ANY_BRANCH)
    data.features[BRANCH_FEATURE] = b""
    for _ in range(100):
        data.sample(event, PID, code_address(rng, program), period=5)
        count = rng.choice([0, 3, 40])
        extend_sample(data, count)
        for _ in range(count):
            flags = rng.choice([1, 2, 2, 6, 14]) | rng.randrange(3) << 4
            extend_sample(data, code_address(rng, program), code_address(rng, program), flags)
    return data


def with_call_records(rng, program):
    data, event = start(program, FIELDS | Sample.CALLCHAIN | BRANCH_STACK, CALL_STACK)
    for _ in range(200):
        starts = rng.choices(program[1][:6], k=rng.randint(2, 4))
        ip = starts[0] + 4
        data.sample(event, PID, ip, callchain=[CONTEXT_USER, ip], period=rng.randint(1, 9999))
        extend_sample(data, len(starts) - 1)
        for callee, caller in zip(starts, starts[1:]):
            extend_sample(data, caller + 4, callee, 0)
    return data


def with_accesses(rng, program):
    more = WEIGHT_STRUCT | DATA_SRC | TRANSACTION | PHYS_ADDR | DATA_PAGE_SIZE | CODE_PAGE_SIZE
    data, event = start(program, FIELDS | Sample.ADDR | more)
    read_and_write = data.pack("iiQQQ24xII", PID, PID, HEAP, 0x1000, 0, 3, 2) + b"//anon\0\0"
    data.side_band(10, read_and_write, PID, PID, None, 2 | 1 << 13)
    levels = [0x1, 0x0A | 1 << 28, 0x12 | 12 << 28, 0x44, 0x102 | 13 << 28 | 1 << 32, 0x402]
    for _ in range(300):
        address = rng.choice([program[1][6] + 64, HEAP, UNMAPPED]) + rng.choice([0, 8, 128])
        data.sample(event, PID, code_address(rng, program), addr=address)
        source = 2 | rng.choice(levels) << 5 | 1 << rng.randrange(19, 24) | rng.randrange(3) << 24
        source |= rng.choice([1, 0x0A, 0x1A, 0x24]) << 26 | rng.choice([1, 2, 4, 6]) << 40
        weights = rng.randrange(5) * 37 | rng.randrange(3) << 32
        transaction = rng.choice([0, 2, 0x26, 1 | 0xFF << 32])
        pages = rng.choices([0, 1 << 12, 1 << 21, 1 << 30], k=2)
        extend_sample(data, weights, source, transaction, address % 256, *pages)
    return data


@pytest.fixture(scope="module")
def recordings(shared_work, program):
    makers = {
        "stacks": with_stacks,
        "branches": with_branches,
        "calls": with_call_records,
        "accesses": with_accesses,
    }
    return {k: makers[k](random.Random(k), program).write(shared_work / k) for k in makers}


def lines_of(output):
    """perf orders equal entries of some keys by the history of a search tree."""
    output = re.sub(r"\A# To display .*\n#\n|#\n# \(.*\)\n#\n\Z", "", output)
    output = re.sub(",local_p_stage_cyc|,ipc_null", "", output)
    lines = [" ".join(re.sub(r"\.{3,}", "...", line).split()) for line in output.splitlines()]
    return [line.split()[0] for line in lines if line], sorted(line for line in lines if line)


def assert_as_perf(work, path, flags):
    words = ["report", "--stdio", "-i", path, *flags.split()]
    expected = lines_of(work.perf(*words).stdout)
    assert len(expected[0]) > 8
    assert lines_of(work.perk(*words).stdout) == expected


@pytest.mark.parametrize("children", ["--children", "--no-children"])
@pytest.mark.parametrize(
    "flags",
    [
        "-s parent,sym",
        "-p f[12]",
        "-p f[12] -x",
        "-p f[12] -x --percentage relative",
        "-s symbol_size,sym",
        "-U",
    ],
)
def test_sample_keys(shared_work, recordings, flags, children):
    assert_as_perf(shared_work, recordings["stacks"], f"-g none {children} {flags}")


@pytest.mark.parametrize(
    "keys",
    [
        "time",
        "time,sym --time-quantum 30ms",
        "time --time-quantum 70000us --ns",
        "cgroup",
        "socket,cpu",
    ],
)
def test_keys_whose_children_perf_counts_twice(shared_work, recordings, keys):
    assert_as_perf(shared_work, recordings["stacks"], f"-g none --no-children -s {keys}")


@pytest.mark.parametrize(
    "flags",
    [
        "",
        "-b -n",
        "--no-branch-stack",
        "-U",
        "-s dso_from,dso_to",
        "-s +sym,dso -U",
        "-s srcline_from -U",
        "-s srcline_to -U --full-source-path",
        "-s addr_from,addr_to -U",
        "-s cycles",
        "-s mispredict",
        "-s in_tx",
        "-s abort",
    ],
)
def test_branch_keys(shared_work, recordings, flags):
    assert_as_perf(shared_work, recordings["branches"], flags)


@pytest.mark.parametrize(
    "keys",
    "symbol_daddr symbol_iaddr dso_daddr dcacheline phys_daddr data_page_size code_page_size mem "
    "snoop tlb locked blocked local_weight weight local_ins_lat ins_lat transaction +cpu".split(),
)
def test_memory_keys(shared_work, recordings, keys):
    assert_as_perf(shared_work, recordings["accesses"], f"--mem-mode -n -s {keys}")


@pytest.mark.parametrize("flags", ["--no-children", "-g folded,0,callee,count", "-g none"])
def test_call_stacks_from_branch_records(shared_work, recordings, flags):
    assert_as_perf(shared_work, recordings["calls"], flags)


def test_arm64_leaf_gets_its_caller_from_the_link_register(work):
    source = work / "leaf.c"
    source.write_text("void leaf(void) {}\nvoid mid(void) { leaf(); }\nint main(void) { mid(); }\n")
    path = work.build(source, "-O0", "-fPIE", "-pie", compiler="aarch64-linux-gnu-gcc")
    code = work.run(need("aarch64-linux-gnu-objdump"), "-d", path).stdout
    leaf = int(re.search(r"(\w+) <leaf>:", code)[1], 16)
    in_mid, in_main = (
        int(re.search(rf"(\w+):.*\sbl\s.*<{callee}>", code)[1], 16) + 4
        for callee in ("leaf", "mid")
    )
    data = PerfData(arch="aarch64")
    event = data.add_event(
        "cpu-clock", FIELDS | Sample.CALLCHAIN | Sample.REGS_USER, user_regs=1 << 30
    )
    data.mmap2(PID, 0, 0x10000, path)
    for ip in (leaf, in_mid):  # in mid, the register is left from the call that it made
        data.sample(event, PID, ip, callchain=[CONTEXT_USER, ip, in_main], registers=[in_mid])
    output = work.perk("script", "-F", "ip,sym", "-i", data.write(work / "arm64")).stdout
    assert output.split()[1::2] == ["leaf", "mid", "main", "mid", "main"]


def test_offsets_in_functions(work, program):
    data, event = start(program, FIELDS)
    for offset in (4, 4, 4, 0):
        data.sample(event, PID, program[1][2] + offset)
    output = work.perk("report", "-q", "-s", "symoff", "-i", data.write(work / "offsets")).stdout
    assert output.split() == "75.00% [.] f2+0x4 25.00% [.] f2+0x0".split()


@pytest.mark.parametrize(
    "flags, cause",
    [
        ("-b", "record with -b"),
        ("--mem-mode", "record with -d"),
        ("-b --mem-mode", "cannot be used together"),
        ("-s symbol_from", "needs branch stacks"),
        ("-p (", "not a regular expression"),
        ("--time-quantum 0", "not a time"),
        ("--percentage some", "neither relative nor absolute"),
    ],
)
def test_refusals(shared_work, recordings, flags, cause):
    result = shared_work.perk("report", "-i", recordings["stacks"], *flags.split(), status=None)
    assert result.returncode != 0 and cause in result.stderr
