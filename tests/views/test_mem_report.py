"""`mem report` on made-up recordings, against what they hold and against stock perf."""

import random
import re
from collections import Counter

import pytest

from support.accesses import HEAP, Accesses, Program, planted, source

PID = 10


@pytest.fixture(scope="module")
def program(shared_work):
    return Program.build(shared_work.folder)


def write(work, program, accesses, vendor="amd"):
    """Each access is a data source and a weight."""
    data = Accesses(vendor)
    data.start(program, PID)
    for kind, weight in accesses:
        data.access(kind, HEAP + 8, program.code("push"), PID, weight=weight, physical=0x7008)
    data.write(work / "perf.data")


def report(work, *words):
    return work.perk("mem", "report", *words).stdout


def rows(text):
    lines = (line for line in text.splitlines() if line and line[0] != "#")
    return [[cell.strip() for cell in line.split("|")] for line in lines]


def titles(work, *words):
    return rows(re.search(r"# (.*Overhead.*)", report(work, "-x", "|", *words))[1])[0]


def numbered(number):
    return source("load", "hit") & ~(15 << 33) | number << 33


# As the kernel's perf_event.h names them, in the words of perf 7.2.
LEVELS = {
    source("load", "hit l1", "l1"): "L1 hit",
    source("store", "miss l1", "l1"): "L1 miss",
    source("load", "hit lfb", "lfb"): "LFB/MAB hit",
    source("load", "hit l2 l3"): "L2 or L3 hit",
    source("load", "hit far_ram1"): "Remote RAM (1 hop) hit",
    source("load", "hit far_ram1", "ram", remote=True): "Remote RAM hit",
    source("load", "hit", "any", remote=True, hops=2): "Remote node, same socket Any cache hit",
    source("load", "far_cache1", "any", remote=True): "Remote Any cache",
    source("load", "hit unc", "unc"): "Uncached hit",
    source("load", "hit"): "N/A",
    source("na", "na"): "N/A",
    numbered(4): "L4 hit",
    numbered(5): "L2 MHB hit",
    numbered(6): "Memory-side Cache hit",
    numbered(9): "CXL hit",
    numbered(14): "PMEM hit",
}


def test_a_level_is_told_by_its_number_if_it_has_one(work, program):
    write(work, program, [(kind, 100 - i) for i, kind in enumerate(LEVELS)])
    found = rows(report(work, "-x", "|", "-s", "local_weight,mem"))
    assert [row[3] for row in found] == list(LEVELS.values())


def test_only_a_variable_is_named_with_an_offset(work, program):
    data = Accesses("amd")
    data.start(program, PID)
    data.access("l1", program.data("counters.misses"), 1, PID, weight=2)
    data.access("l1", program.code("pop", 1), 1, PID, weight=1)
    data.write(work / "perf.data")
    found = rows(report(work, "-x", "|", "-F", "overhead,symbol_daddr"))
    assert [row[1] for row in found] == ["[.] counters+0x8", "[.] pop"]


def test_flags_choose_the_columns(work, program):
    write(work, program, [("l1", 5)])
    code = ["Memory access", "Symbol", "Shared Object", "Data Symbol", "Data Object"]
    loads = ["Local Weight", *code, "Snoop", "TLB access", "Locked", "Blocked"]
    ipc = "IPC   [IPC Coverage]"
    for words, expected in {
        "": [*loads, "Local INSTR Latency", "Local Retire Latency"],
        "-t store": [*code, "TLB access", "Locked", ipc],
        "-t store,LOAD -p": [*loads, "Data Physical Address", ipc],
        "-s sym --data-page-size": ["Symbol", "Data Page Size"],
        "-T": ["Memory access", "Snoop", "TLB access", "Data Type"],
        "-T -s sym": ["Symbol", "Data Type"],
    }.items():
        assert titles(work, *words.split()) == ["Overhead", "Samples", *expected]
    assert work.perk("mem", "-t", "store", "rep").stdout == report(work, "-t", "store")


def test_shares_have_a_column_for_each_class_that_occurs(work, program):
    write(work, program, [("l1", 10), ("near", 30), ("ram", 40), ("store_hit", 20)])
    fields = ("-F", "overhead,op,cache,memory,snoop,dtlb")
    assert report(work, *fields).splitlines()[6:11] == [
        "#           --- Mem Op ---  ------- Cache -------  --- Memory ---  --- Snoop ----  "
        "--- D-TLB ----",
        "# Overhead     Load  Store       L1     L3  Other      RAM  Other     HitM  Other  "
        " L1-Hit   Miss",
        "# ........  ..............  .....................  ..............  ..............  "
        "..............",
        "#",
        "   100.00%    80.0%  20.0%    30.0%  30.0%  40.0%    40.0%  60.0%    30.0%  70.0%  "
        "  60.0%  40.0%",
    ]
    tree = report(work, "-q", "-H", "-F", "op,comm,tlb")
    assert [line.split() for line in tree.splitlines() if line] == [
        ["80.0%", "20.0%", "demo"],
        ["40.0%", "20.0%", "L1", "hit"],
        ["40.0%", "0.0%", "L2", "miss"],
    ]
    assert "mem report" in work.perk_error("report", "-F", "dtlb")


def test_means_of_weights(work, program):
    write(work, program, [("l1", 10), ("l1", 15), ("l1", 15), ("ram", 200)], "intel")
    means = [["13.3", "16.3", "0.0", "L1 hit"], ["200.0", "203.0", "0.0", "RAM hit"]]
    for fields in ("weight1,weight2,weight3", "weight,ins_lat,retire_lat"):
        assert rows(report(work, "-x", "|", "-F", fields, "-s", "mem")) == means
    tree = report(work, "-q", "-H", "-F", "weight1", "-s", "comm,mem")
    assert tree.split()[:2] == ["60.0", "demo"]


@pytest.mark.parametrize("words", ["", "-p", "-U -p --data-page-size"])
def test_the_dump_is_that_of_stock_perf(work, program, words):
    planted(program, 200, "amd", kernel=False).write(work / "perf.data")
    ours = report(work, "-D", "-x", ",", *words.split())
    assert ours == work.perf("mem", "-D", "-x", ",", *words.split(), "report").stdout
    assert report(work, "-D", *words.split()).splitlines()[1:] == [
        line.replace(",", " ") for line in ours.splitlines()[1:]
    ]


@pytest.mark.parametrize("command", ["mem report", "report --mem-mode", "report --hierarchy"])
@pytest.mark.parametrize("words", ["", "--no-children"])
def test_call_graphs_run_in_the_direction_of_stock_perfs(work, program, command, words):
    data = Accesses("amd", stacks=True)
    data.start(program, PID)
    data.access("l1", HEAP, program.code("push"), PID, callers=[program.code("main", 5)])
    data.write(work / "perf.data")
    words = f"{command} --stdio -s comm {words}".split()
    ours, theirs = (re.findall("push|main", tool(*words).stdout) for tool in (work.perk, work.perf))
    assert ours == theirs and len(ours) == 2


def test_selection_holds_for_the_dump_and_the_sums(work, program):
    data = Accesses("amd")
    data.start(program, PID)
    for cpu, ip in [(0, program.code("push")), (1, program.code("pop")), (1, 8)]:
        data.access("l1", HEAP, ip, PID, cpu=cpu, weight=1)
    data.write(work / "perf.data")
    for words in (["-D"], ["-s", "sym", "-q"]):
        text = report(work, "-C", "1", "-U", *words)
        assert [line.endswith("pop") for line in text.splitlines() if line[:1] not in "#"] == [True]


@pytest.mark.parametrize("stacks", [False, True])
def test_many_equal_entries_are_summed_and_ordered_for_any_jobs(work, program, stacks):
    chance = random.Random(1)
    data = Accesses("amd", stacks=stacks)
    data.start(program, PID)
    counts = Counter()
    for _ in range(12_000):
        weight, address = chance.choice([2, 3, 6]), HEAP + 8 * chance.randrange(600)
        name, kind = chance.choice(["pop", "push"]), chance.choice(["l1", "l2", "l3"])
        data.access(kind, address, program.code(name, chance.randrange(4)), PID, weight=weight)
        counts[weight, kind, name, address] += 1
    data.write(work / "perf.data")

    ordered = sorted(counts, key=lambda key: (-key[0] * counts[key], -key[0], *key[1:]))
    expected = [
        [str(counts[key]), str(key[0]), f"{key[1].upper()} hit", f"[.] {key[2]}"]
        + [f"[.] {key[3]:#018x}"]
        for key in ordered
    ]
    for jobs in "14":
        found = rows(report(work, "-x", "|", "-g", "none", "--jobs", jobs))
        assert [row[1:5] + row[6:7] for row in found] == expected


def test_refusals(work, program):
    write(work, program, [("l1", 5)])
    assert "neither load nor store" in work.perk_error("mem", "report", "-t", "fetch")
    assert "--sort" in work.perk_error("mem", "report", "-D", "-s", "sym")
