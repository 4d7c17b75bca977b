"""perk and stock perf must find every branch that single-stepping saw."""

import functools
from itertools import accumulate, zip_longest

import pytest

from support import ptstep
from support.ptbuild import script
from support.flames import read_picture
from support.tools import BUILD, need

TOOLS = ("perk", "perf")
ENCODINGS = {
    "timeless": (),
    "timed": ("--timed",),
    "dense": ("--cycles", "--long-tnt", "--psb-period=100", "--aux-size=1K"),
    "per-cpu": ("--per-cpu", "--full-returns", "--aux-size=2K"),
    "repeated": ("--timed", "--branches=30000"),
}
# The plugins of "detours" take turns at one address, which only a timed single pass can follow.
RUNS = [
    *((program, encoding) for program in ("sort", "gzip") for encoding in ENCODINGS),
    *(("detours", encoding) for encoding in ("timed", "dense", "per-cpu")),
]


def command(work, program):
    if program == "detours":
        plugins = [
            work.build("pt_detours.c", "-shared", "-fPIC", f"-DPLUGIN={n}", name=f"plugin{n}.so")
            for n in (5, 8)
        ]
        return work.build("pt_detours.c", "-O2", "-no-pie"), *plugins
    (work / "numbers").write_text("".join(f"{n * 37 % 31}\n" for n in range(31)))
    return need(program), "--parallel=1" if program == "sort" else "-kf", "numbers"


@pytest.fixture(scope="module")
def stepped(shared_work):
    @functools.cache
    def flow(program):
        return ptstep.step(shared_work, program, *command(shared_work, program))

    return lambda program, encoding: ptstep.encode(shared_work, flow(program), *ENCODINGS[encoding])


def assert_same(rows, expected):
    """Names the first difference: pytest would take minutes to list them all."""
    assert expected
    for number, (row, expected_row) in enumerate(zip_longest(rows, expected)):
        assert row == expected_row, f"row {number}"


@pytest.mark.parametrize("tool", TOOLS)
@pytest.mark.parametrize("program, encoding", RUNS)
def test_every_branch(shared_work, stepped, tool, program, encoding):
    run = stepped(program, encoding)
    rows = script(shared_work, tool, run.path, "--itrace=be", "-F", "flags,ip,addr")
    assert_same(rows, run.branches)


@pytest.mark.parametrize("tool", TOOLS)
@pytest.mark.parametrize("period", (1, 1000))
def test_instruction_count(shared_work, stepped, tool, period):
    run = stepped("detours", "timed")
    rows = script(shared_work, tool, run.path, f"--itrace=i{period}ie", "-F", "ip")
    assert len(rows) == run.instructions // period


def test_detours_take_every_way_into_the_kernel(stepped):
    flags = {row.rsplit(" ", 3)[0] for row in stepped("detours", "timed").branches}
    assert flags >= {"tr end syscall", "tr end int", "tr end async"}


@pytest.mark.parametrize(
    "encoding, itrace, fields",
    [
        ("timed", "b", "comm,pid,tid,time,event,flags,ip,addr"),
        ("per-cpu", "b", "tid,cpu,time,ip,addr"),
        ("dense", "b", "ip,addr,ipc"),
        ("dense", "bA", "ip,addr,ipc"),
        ("timed", "cr", "flags,ip,addr"),
        ("timed", "i100i", "time,period,ip,insn,insnlen"),
        ("timed", "qib", "event,flags,ip"),
        ("timed", "qqi", "ip"),
        ("timed", "i1000il4", "ip,brstack"),
    ],
)
def test_perk_prints_what_perf_does(shared_work, stepped, encoding, itrace, fields):
    words = (stepped("detours", encoding).path, "--ns", f"--itrace={itrace}", "-F", fields)
    theirs = script(shared_work, "perf", *words)
    assert_same(script(shared_work, "perk", *words), theirs)


def test_no_cycles_are_lost_at_a_psb(shared_work, stepped):
    """Without CYC packets, counts can be a cycle off perf's, but they come to the same."""

    def overall(tool):
        rows = script(
            shared_work, tool, stepped("sort", "timed").path, "--itrace=b", "-F", "ip,ipc"
        )
        counts = [row.split()[-1].strip("()").split("/") for row in rows if "IPC" in row]
        return sum(int(count[0]) for count in counts) / sum(int(count[1]) for count in counts)

    assert overall("perk") == pytest.approx(overall("perf"), rel=0.005)


def test_a_period_in_time_falls_within_an_instruction_of_perfs(shared_work, stepped):
    """Just after tracing resumes, perk's sample can be one instruction early."""
    words = (stepped("detours", "timed").path, "--ns", "--itrace=i1us", "-F", "time,period,ip")

    def samples(tool):
        times, periods, ips = zip(*map(str.split, script(shared_work, tool, *words)))
        return list(zip(accumulate(map(int, periods)), times, ips))

    ours, theirs = samples("perk"), samples("perf")
    assert len(ours) == len(theirs)
    differing = [(our, their) for our, their in zip(ours, theirs) if our != their]
    assert len(differing) < len(theirs) / 10
    assert all(our[0] == their[0] - 1 for our, their in differing), differing


def test_perk_prints_the_same_for_any_jobs(shared_work, stepped):
    words = (stepped("sort", "dense").path, "--ns", "--itrace=i100ig")
    alone = script(shared_work, "perk", *words, "--jobs=1")
    assert_same(script(shared_work, "perk", *words, "--jobs=4"), alone)


@pytest.mark.parametrize("itrace", ("i100i", "b"))
def test_report_counts_what_perf_does(shared_work, stepped, itrace):
    words = ("report", "--stdio", "-i", stepped("detours", "timed").path, f"--itrace={itrace}")

    def rows(tool):
        lines = tool(*words, "-n", "-s", "comm,dso").stdout.splitlines()
        return [line.split() for line in lines if line.strip() and not line.startswith("#")]

    assert_same(rows(shared_work.perk), rows(shared_work.perf))


def test_flame_graph_has_every_sample(shared_work, stepped):
    run = stepped("detours", "timed")
    shared_work.perk("flamegraph", "-i", run.path, "--itrace=i100ig", "-o", "trace.svg")
    frames = read_picture(shared_work / "trace.svg")
    (title,) = (title for path, (_, title) in frames.items() if len(path) == 1)
    assert f" {run.instructions // 100} samples" in title
    assert any(path[-1] == "main" and len(path) > 2 for path in frames)


@pytest.mark.parametrize(
    "words", [("flamegraph", "--itrace=i9000msp", "-o", "none.svg"), ("report", "--no-itrace")]
)
def test_a_trace_without_samples_says_how_to_get_some(shared_work, stepped, words):
    notes = shared_work.perk(*words, "-i", stepped("detours", "timed").path).stderr
    assert "has no samples" in notes and "--itrace=" in notes


def test_the_public_session_takes_itrace(shared_work, stepped):
    run = stepped("detours", "timed")
    for letters, count in ("b", len(run.branches)), ("i10i", run.instructions // 10):
        assert (
            int(shared_work.run(BUILD / "tests/count_samples", run.path, letters).stdout) == count
        )


def test_inject_has_perfs_default_letters(shared_work, stepped):
    words = ("inject", "-i", stepped("detours", "timed").path, "--itrace", "--strip", "-o")
    shared_work.perf(*words, "theirs.data")
    shared_work.perk(*words, "ours.data", "--jobs=3")
    ours, theirs = (script(shared_work, "perf", name) for name in ("ours.data", "theirs.data"))
    assert_same(ours, theirs)


@pytest.mark.parametrize("letters", ["1i", "7i", "3iA"])
def test_cycles_are_those_of_perfs_ipc(shared_work, stepped, letters):
    path = stepped("detours", "dense").path
    words = (path, f"--itrace=i{letters}", "-F", "ip,ipc")
    rows = script(shared_work, "perf", *words)
    assert_same(script(shared_work, "perk", *words), rows)

    theirs = [f"{row.split('/')[1][:-1]} cycles:u: {row.split()[0]}" for row in rows if "/" in row]
    words = (path, f"--itrace=y{letters}", "-F", "period,event,ip")
    assert len(theirs) > 20
    assert_same(script(shared_work, "perk", *words), theirs)


def test_cycles_without_cyc_packets_fall_where_perfs_do(shared_work, stepped):
    path = stepped("detours", "timed").path
    rows = script(shared_work, "perf", path, "--itrace=i7i", "-F", "ip,ipc")
    theirs = [row.split()[0] for row in rows if "/" in row]
    assert_same(script(shared_work, "perk", path, "--itrace=y7i", "-F", "ip"), theirs)
