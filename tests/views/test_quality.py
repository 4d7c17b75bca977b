"""Cut stacks are marked, and a poor profile ends with a note that says what to do."""

import pytest

from support.perfdata import PerfData
from support.stacks import RINGS, stacks
from support.tools import need

SOURCE = """
volatile long sink;
__attribute__((noinline)) static void leaf(void) { for (int i = 0; i < 60000000; i++) sink++; }
int main(void) { volatile char room[4096]; room[0] = 0; leaf(); return room[0]; }
"""


def record(work, flags, *words):
    work.need_perf_events()
    (work / "spin.c").write_text(SOURCE)
    work.run(need("gcc"), *flags.split(), "spin.c", "-o", "spin")
    work.perk("record", "-e", "cpu-clock:u", *RINGS, *words, "--", "./spin")


@pytest.mark.parametrize("words", [("-g",), ("--call-graph", "auto"), ("--call-graph", "dwarf")])
def test_a_good_profile_gets_no_note(work, words):
    record(work, "-O0", *words)
    done = work.perk("report")
    assert done.stderr == ""
    assert "leaf" in done.stdout


def test_unnamed_samples(work):
    record(work, "-O0 -s")
    for command in "report", "flamegraph":
        note = work.perk(command).stderr.splitlines()[-1]
        assert "have no name" in note and f"in {work / 'spin'}; do not strip" in note
    assert work.perk("report", "-q").stderr == ""


def test_code_without_frame_pointers(work):
    record(work, "-O2 -fomit-frame-pointer", "-g")
    note = work.perk("report").stderr
    assert "--call-graph auto" in note and str(work / "spin") in note


def test_go_is_not_told_to_keep_frame_pointers(work):
    work.need_perf_events()
    loop = "func main() { for i := 0; i < 2e8; i++ { sink += i } }"
    (work / "spin.go").write_text(f"package main\nvar sink int\n{loop}\n")
    work.run(need("go"), "build", "spin.go", env={"GOCACHE": str(work / "cache")})
    work.perk("record", "-e", "cpu-clock:u", "-g", "./spin")
    done = work.perk("report")
    assert "main.main" in done.stdout and "frame pointers" not in done.stderr


def test_cut_stacks(work):
    record(work, "-O0", "--call-graph", "dwarf,1024")
    found = [[frame.name for frame in stack] for stack in stacks(work.perk, "perf.data")]
    assert {" ".join(names) for names in found if names[:1] == ["leaf"]} == {"leaf main [cut]"}
    done = work.perk("report", "--no-children", "-g", "folded,0,caller,count")
    assert "[cut];main;leaf" in done.stdout
    assert "is cut" in done.stderr and "dwarf,65528" in done.stderr
    work.perk("flamegraph", "-o", "out.svg")
    assert "[cut]" in (work / "out.svg").read_text()


def test_no_larger_copy_is_advised_than_there_is(work):
    work.need_perf_events()
    (work / "spin.c").write_text(SOURCE.replace("4096", "70000"))
    work.run(need("gcc"), "spin.c", "-o", "spin")
    work.perk("record", "-e", "cpu-clock:u", "-c1000000", "--call-graph=dwarf,65528", "./spin")
    note = work.perk("report").stderr
    assert "is cut" in note and "-fno-omit-frame-pointer" in note and "65528" not in note


def test_a_pipe_is_named_as_a_cause_of_unnamed_jit_code(work):
    pid = 4194398  # so high that it has no map in /tmp
    data = PerfData()
    event = data.add_event()
    data.mmap2(pid, 0x10000, 0x1000, "//anon")
    for _ in range(10):
        data.sample(event, pid, 0x10000)
    data.write(work / "perf.data")
    stream = work.perk("inject", "-i", "perf.data", "-o", "-", text=False).stdout
    assert b"save the stream" in work.perk("report", "-i", "-", input=stream, text=False).stderr
    note = work.perk("report").stderr
    assert "--perf-prof" in note and "save the stream" not in note
