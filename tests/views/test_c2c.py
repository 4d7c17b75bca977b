"""`perk c2c report` against perf, planted sharing, and the layout of a compiled program."""

import random
import re
import shutil

import pytest

from support import spe
from support.accesses import (
    HEAP,
    KERNEL,
    MEM_TOPOLOGY,
    MEMORY_BLOCK,
    NUMA_TOPOLOGY,
    PAGE,
    RING,
    Accesses,
    Program,
    planted,
)
from support.perfdata import MISC_KERNEL, Feature, PerfData
from support.tools import as_root, need

SHARING = "\n# Variables in the shared lines"
CACHE_LINE_SIZE = 34  # the feature


@pytest.fixture(scope="module")
def program(shared_work):
    need("gcc")
    return Program.build(shared_work.folder)


@pytest.fixture(scope="module")
def recordings(shared_work, program):
    def write(name, vendor, **options):
        data = planted(program, 2500, vendor, kernel=False, **options)
        return data.write(shared_work / f"{name}.data")

    paths = {vendor: write(vendor, vendor) for vendor in ("intel", "amd", "arm")}
    return paths | {
        "stacks": write("stacks", "intel", stacks=True),
        "large": write("large", "intel", nodes=8, cpus=136),
        "virtual": write("virtual", "amd", physical=False),
    }


def report(work, data, *flags):
    return work.perk("c2c", "report", "-i", data.write(work / "perf.data"), *flags).stdout


def tables(text):
    return text.partition(SHARING)[0]


def lines_of(text):
    """The address and the snoops of each line in the first table."""
    found = re.findall(r"^ +\d+ +(0x\w+) +\S+ +\d+ +[\d.]+% +(\d+)", text, re.M)
    return [(int(address, 16), int(snoops)) for address, snoops in found]


def rows_of(text):
    """The words of each row in the Pareto table, from its offset on."""
    return [row.split() for row in re.findall(r"^(?: +[\d.]+%){5}(.*)", text, re.M)]


def sharing_of(text):
    """For each line its verdict, and by offset the name, the writers and the readers."""
    lines = []
    for part in text.partition(SHARING)[2].split("# Line ")[1:]:
        pattern = r"^#   (0x\w+) +(\S+) *(?:written by (\S+))? *(?:read by (\S+))?$"
        offsets = {int(at, 16): tuple(rest) for at, *rest in re.findall(pattern, part, re.M)}
        lines.append((part.splitlines()[0].partition(": ")[2], offsets))
    return lines


def started(program, *pids, **options):
    data = Accesses(**options)
    for pid in pids or [10]:
        data.start(program, pid, threads=4)
    return data


@pytest.mark.parametrize(
    "name, flags",
    [
        ("intel", ""),
        ("intel", "--stats"),
        ("intel", "-d lcl -N --full-symbols"),
        ("intel", "-d rmt -NN --no-source"),
        ("intel", "-c pid,tid --show-all"),
        ("intel", "-c tid,iaddr,pid"),
        ("intel", "-c dso -d peer --show-all"),
        ("amd", "-N"),
        ("arm", "-d peer -N"),
        ("large", "-NN -c pid"),
        ("virtual", "-c pid"),
        ("stacks", "-c pid"),
        ("stacks", "-c tid -g"),
        ("stacks", "-c pid -g fractal,0,caller"),
        ("stacks", "-c pid -g folded,0,callee,count"),
        ("stacks", "-c pid -g none"),
    ],
)
def test_text_is_perfs(work, recordings, name, flags):
    words = ["c2c", "report", "--stdio", "-i", recordings[name], *flags.split()]
    if "iaddr" in flags or "-c" not in flags:
        need("addr2line")
    assert tables(work.perk(*words).stdout) == work.perf(*words).stdout


def test_any_data_source_counts_as_in_perf(work, program):
    chance = random.Random(1)
    data = started(program)
    l2 = 0x20 << 5  # where perf 6.1 overlooks a HITM
    for _ in range(3000):
        source = chance.getrandbits(46) & chance.getrandbits(46) & ~l2 | chance.choice([0, 2, 4])
        address = chance.choice([0, 8, HEAP + 8 * chance.randrange(64), HEAP])
        data.access(source, address, program.code("push"), 10, weight=chance.randrange(500))
    words = ["c2c", "report", "--stdio", "-c", "pid", "-i", data.write(work / "perf.data")]
    for display in ("tot", "peer"):
        ours, theirs = (tool(*words, "-d", display).stdout for tool in (work.perk, work.perf))
        assert tables(ours) == theirs


def test_arm64_shows_peer_snoops_by_default(work, recordings):
    words = ["c2c", "report", "-i", recordings["arm"]]
    assert work.perk(*words).stdout == work.perk(*words, "-d", "peer").stdout


def test_output_is_the_same_for_any_jobs_and_from_a_pipe(work, program):
    data = planted(program, 60_000, stacks=True, heap_lines=2000)
    texts = {report(work, data, "-N", "--jobs", jobs) for jobs in (1, 2, 7)}
    piped = work.perk("c2c", "report", "-N", "-i", "-", input=data.pipe_bytes(), text=False)
    assert texts == {piped.stdout.decode()}


def test_members_and_verdicts(work, program):
    data = started(program)
    for kind, part, tid in [
        ("store_hit", "counters.hits", 10),
        ("near", "counters.hits", 10),
        ("store_miss", "counters.queue.tail", 11),
        ("far", "counters.slots[2]", 12),
        ("near", "counters.slots[2]", 13),
        ("store_hit", "zeroed_counters.misses", 10),
        ("near", "zeroed_counters.misses", 11),
        ("near", "zeroed_counters.misses", 12),
        ("near", "pair.right", 10),
        ("l1", "pair.right", 11),
    ]:
        data.access(kind, program.data(part), program.code("push"), 10, tid)

    def offset(part):
        return program.data(part) % 64

    assert sharing_of(report(work, data)) == [
        (
            "false sharing",
            {
                offset("counters.hits"): ("counters.hits", "10", "10"),
                offset("counters.queue.tail"): ("counters.queue.tail", "11", ""),
                offset("counters.slots[2]"): ("counters.slots[2]", "", "12,13"),
            },
        ),
        (
            "true sharing",
            {offset("zeroed_counters.misses"): ("zeroed_counters.misses", "10", "11,12")},
        ),
        ("no write was sampled", {0: ("pair.right", "", "10,11")}),
    ]


def test_a_locked_load_writes(work, program):
    data = started(program)
    for tid in (10, 11):
        data.access("near", HEAP, program.code("push"), 10, tid, locked=True)
    data.access("l1", HEAP + 8, program.code("push"), 10, 12)
    offsets = {0: ("?", "10,11", "10,11"), 8: ("?", "", "12")}
    assert sharing_of(report(work, data)) == [("true and false sharing", offsets)]


def test_the_added_section_is_all_comments(work, recordings):
    text = work.perk("c2c", "report", "-i", recordings["intel"]).stdout
    added = text[text.index(SHARING) :].strip().splitlines()
    assert len(added) > 10 and all(line.startswith("#") for line in added)


def test_a_member_is_one_and_overlapping_ones_are_all_named(work, program):
    data = started(program)
    hits, number = program.data("counters.hits"), program.data("state.number")
    for kind, address, tid in [
        ("store_hit", hits, 10),
        ("near", hits + 4, 11),
        ("near", hits + 4, 11),
        ("near", number, 10),
        ("store_hit", number + 8, 11),
    ]:
        data.access(kind, address, program.code("push"), 10, tid)
    overlapping = {0: ("state.number.whole/real", "", "10"), 8: ("state.is_open/is_full", "11", "")}
    assert sharing_of(report(work, data)) == [
        ("true sharing", {0: ("counters.hits", "10", "11")}),
        ("false sharing", overlapping),
    ]


def test_no_name_without_dwarf_or_across_an_exec(work, program):
    def name_after(*programs):
        data = Accesses()
        for each in programs:
            address = each.data("zeroed_counters.hits")
            data.start(each, 10)
            data.map(10, address & -PAGE, PAGE, "//anon")  # as most of a large .bss is
            data.access("near", address, each.code("push"), 10)
        ((_, offsets),) = sharing_of(report(work, data))
        return offsets[0][0]

    assert name_after(program) == "zeroed_counters.hits"
    assert name_after(Program.build(work.folder, "-g0", name="bare")) == "?"
    renamed = Program.build(work.folder, "-g", "-Dhits=others", name="renamed")
    renamed.parts = program.parts
    assert name_after(renamed) == "zeroed_counters.others"
    assert name_after(program, renamed) == "?"


def test_double_lines_and_the_recorded_line_size(work, program):
    data = started(program)
    for tid, part in enumerate(["pair.left", "pair.right"], 10):
        for kind in ("store_hit", "near"):
            data.access(kind, program.data(part), program.code("push"), 10, tid)
    left = program.data("pair.left")
    assert lines_of(report(work, data)) == [(left, 1), (left + 64, 1)]

    doubled = report(work, data, "--double-cl")
    data.features[CACHE_LINE_SIZE] = data.pack("I", 128)
    for text in (doubled, report(work, data)):
        assert lines_of(text) == [(left, 2)]
        offsets = {0: ("pair.left", "10", "10"), 64: ("pair.right", "11", "11")}
        assert sharing_of(text) == [("false sharing", offsets)]


@pytest.mark.parametrize(
    "path, inodes, starts, shared, is_one_line",
    [
        ("/dev/shm/ring", (7, 7), (RING, RING + PAGE), True, True),
        ("/dev/shm/ring", (7, 8), (RING, RING), True, False),
        ("/dev/shm/ring", (7, 7), (RING, RING), False, False),
        ("/dev/zero (deleted)", (7, 7), (RING, RING), True, True),
        ("/dev/zero (deleted)", (7, 8), (RING, RING), True, False),
        ("/SYSV00000000 (deleted)", (7, 7), (RING, RING + PAGE), True, True),
        ("//anon", (0, 0), (RING, RING), False, False),
        (None, (0, 0), (RING, RING), False, False),
    ],
)
def test_processes_have_one_line_only_in_shared_pages(
    work, program, path, inodes, starts, shared, is_one_line
):
    data = started(program, 10, 20)
    for pid, inode, start in zip((10, 20), inodes, starts):
        if path:
            data.map(pid, start, 4 * PAGE, path, inode=inode, shared=shared)
        data.map(pid, start + PAGE, PAGE, "//anon")  # which parts the mapping
        data.access("near", start + 2 * PAGE, program.code("push"), pid)
    line = RING + 2 * PAGE
    assert lines_of(report(work, data)) == ([(line, 2)] if is_one_line else [(line, 1)] * 2)


def test_the_kernels_data_is_one_for_all_processes(work, program):
    data = started(program, 10, 20)
    data.mmap(-1, KERNEL, PAGE, "[kernel.kallsyms]_text", KERNEL, misc=MISC_KERNEL)
    for pid in (10, 20):
        data.access("near", KERNEL + 2 * PAGE, KERNEL, pid)
    text = report(work, data)
    assert lines_of(text) == [(KERNEL + 2 * PAGE, 2)]
    assert re.search(r"No Page Map Rejects +: +0\n", text)


def test_one_address_in_two_programs_is_two_rows(work, program):
    twin = Program(work / "twin", program.symbols, program.parts, program.segments)
    shutil.copy(program.path, twin.path)
    data = started(program, 10)
    data.start(twin, 20)
    for pid in (10, 20):
        data.map(pid, RING, PAGE, "/dev/shm/ring", inode=7, shared=True)
        data.access("near", RING, program.code("push"), pid)
    assert [row[11] for row in rows_of(report(work, data))] == ["shared_lines", "twin"]


def test_nodes_keep_their_numbers(work, program):
    data = started(program)
    data.features[NUMA_TOPOLOGY] = data.pack("I", 2) + b"".join(
        data.pack("IQQ", node, 0, 0) + data.string(cpus) for node, cpus in [(0, "0-3"), (8, "4-7")]
    )
    data.features[MEM_TOPOLOGY] = data.words(1, MEMORY_BLOCK, 1, 8, 2, 2, 0b10)
    for cpu in (1, 5, 6):
        data.access("near", HEAP, program.code("push"), 10, cpu=cpu, physical=MEMORY_BLOCK)
    (row,) = rows_of(report(work, data, "-NN"))
    assert (row[1], row[-2:]) == ("8", ["0{1}", "8{5-6}"])

    del data.features[NUMA_TOPOLOGY], data.features[MEM_TOPOLOGY]
    (row,) = rows_of(report(work, data, "-NN"))
    assert (row[1], row[-1]) == ("N/A", "0{1,5-6}")


def test_damaged_topologies_are_refused_or_survived(work, program):
    chance = random.Random(2)
    data = planted(program, 50)
    sound = dict(data.features)
    for _ in range(40):
        feature = chance.choice([NUMA_TOPOLOGY, MEM_TOPOLOGY, Feature.NRCPUS])
        damaged = bytearray(sound[feature])
        damaged[chance.randrange(len(damaged))] = chance.choice([0, 1, 57, 128, 255])
        data.features = sound | {feature: bytes(damaged[: chance.choice([None, None, 20])])}
        done = work.perk("c2c", "report", "-N", "-i", data.write(work / "perf.data"), status=None)
        if done.returncode:
            assert done.returncode > 0 and "header is damaged" in done.stderr
        else:
            assert re.search(r"Total records +: +50\n", done.stdout)


def test_a_threshold_hides_branches(work, program):
    data = started(program, stacks=True)
    for caller in ["count_hit"] * 9 + ["count_miss"]:
        data.access("near", HEAP, program.code("push"), 10, callers=[program.code(caller, 5)])
    assert "--10.00%--count_miss" in report(work, data)
    text = report(work, data, "-g", "graph,20,callee")
    assert "--90.00%--count_hit" in text and "count_miss" not in text


def test_names_stay_text(work, program):
    data = Accesses()
    data.start(program, 10, name="a\033[2Jb")
    data.access("near", HEAP, program.code("push"), 10)
    assert "10:a\\x1b[2Jb " in report(work, data, "-c", "tid")


def test_arm_spe(work):
    data = spe.Recording()
    data.start_process(7, "demo", "/bin/demo", threads=[8])
    peer_core = 9
    for cpu, tid in enumerate([7, 8]):
        place = {"address": HEAP + 8 * cpu, "tid": tid}
        load = spe.Operation(spe.CODE, spe.LOAD, source=peer_core, ticks=spe.START + cpu, **place)
        store = spe.Operation(spe.CODE + 4, spe.STORE, ticks=spe.START + 9 + cpu, **place)
        data.add_trace(cpu, load.encode() + store.encode())
    text = report(work, data)
    assert lines_of(text) == [(HEAP, 2)]
    assert sharing_of(text) == [("false sharing", {0: ("?", "7", "7"), 8: ("?", "8", "8")})]


def test_refusals(work, recordings):
    plain = PerfData()
    plain.sample(plain.add_event(), 10, 0x1000)
    for flags, message in [
        (["-i", plain.write(work / "plain.data")], "perk c2c record"),
        (["-i", recordings["intel"], "-d", "all"], "'all' is not tot, lcl, rmt or peer"),
        (["-i", recordings["intel"], "-c", "pid,sym"], "'sym' is not pid, tid, iaddr or dso"),
        (["-i", recordings["intel"], "-g"], "no call stacks"),
    ]:
        assert message in work.perk_error("c2c", "report", *flags)


@as_root
def test_a_recording_with_physical_addresses_has_their_nodes(work):
    def memory_nodes(path):
        header = work.perf("report", "--header-only", "-I", "-i", path).stdout
        return re.findall(r"^# (?:memory nodes.*| +\d+ \[\w+\]: .*)", header, re.M)

    flags = ["-e", "page-faults", "-d", "--phys-data", "true"]
    theirs = work.perf_record(*flags, name="theirs.data")
    work.perk("record", "-o", "ours.data", *flags)
    assert memory_nodes(work / "ours.data") == memory_nodes(theirs)
