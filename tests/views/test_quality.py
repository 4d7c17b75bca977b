"""Cut stacks are marked, and a poor profile ends with a note that says what to do."""

import platform
import re
import subprocess

import pytest

from support.lookup import functions
from support.perfdata import PerfData, Sample
from support.stacks import RINGS, stacks
from support.tools import need

SOURCE = """
volatile long sink;
__attribute__((noinline)) static void leaf(void) { for (int i = 0; i < 250000000; i++) sink++; }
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


def made_up(work, *samples, events=("cpu-clock",)):
    """Each sample is an event's index, its period, and whether its code has a name."""
    data = PerfData()
    added = [data.add_event(name, Sample.BASIC | Sample.IDENTIFIER) for name in events]
    (work / "named.c").write_text("int named(void) { return 1; }")
    library = work.build(work / "named.c", "-shared", "-fPIC", name="named.so")
    data.mmap2(7, 0, 0x10000, library)
    data.mmap2(7, 0x10000, 0x10000, "/no/such/file")
    address = functions(work, library)["named"]
    for index, period, is_named in samples:
        data.sample(added[index], 7, address if is_named else 0x10000, period=period)
    data.write(work / "perf.data")
    return work.perk("report").stderr


def test_notes_weigh_as_the_table_does(work):
    assert "no name" not in made_up(work, *[(0, 1, False)] * 100, *[(0, 1000, True)] * 100)
    note = made_up(work, *[(0, 900, False)] * 3, *[(0, 1, True)] * 300)
    assert "90% of cpu-clock is in samples that have no name, 90% in /no/such/file" in note
    note = made_up(work, *[(0, 7, False)] * 20, *[(0, 7, True)] * 60)
    assert "25% of the samples have no name" in note


def test_each_event_is_weighed_alone(work):
    samples = *[(0, 10**6, True)] * 1000, (1, 30, False), (1, 10, True)
    note = made_up(work, *samples, events=("cpu-clock", "offcpu-time"))
    assert "75% of offcpu-time is in samples that have no name" in note


@pytest.mark.parametrize(
    "room, size, advice", [(4096, 1024, "auto,65528"), (70000, 65528, "no copy can be larger")]
)
def test_advice_for_stacks_cut_while_recording(work, room, size, advice):
    """The 200 frames are more than the kernel's limit, which is not what cut them."""
    work.need_perf_events()
    down = "static int down(int n) { return n ? down(n - 1) + 1 : (leaf(), 0); }\nint main"
    source = SOURCE.replace("4096", str(room)).replace("leaf(); r", "down(200); r")
    (work / "spin.c").write_text(source.replace("int main", down))
    work.run(need("gcc"), "spin.c", "-o", "spin")
    work.perk("record", "-e", "cpu-clock:u", "-c2000000", f"--call-graph=auto,{size}", "./spin")
    note = work.perk("report").stderr
    assert advice in note and not re.search("dwarf|with --call-graph auto(?!,)", note)
    assert "as many frames" not in note


def test_auto_is_not_advised_for_a_recording_made_with_it(work):
    """Its stacks end in a function of its own, which has no frame pointer."""
    work.need_perf_events()
    spin = "for (volatile int i = 0; i < 60000000; i++) {}"
    (work / "bare.c").write_text(f"void _exit(int);\nvoid _start(void) {{ {spin} _exit(0); }}\n")
    program = work.build(work / "bare.c", "-O2", "-nostartfiles", "-fomit-frame-pointer")
    work.perk("record", "-e", "cpu-clock:u", "-c1000000", "--call-graph", "auto", program)
    done = work.perk("report")
    assert "_start" in done.stdout and "--call-graph auto" not in done.stderr


@pytest.mark.parametrize(
    "flags, advice",
    [
        ("-e cpu-clock -F 1", "more often with -F"),
        ("-e cpu-clock -c 1000000000", "a smaller -c"),
        ("-e alignment-faults -c 1", "never happened"),
        ("-e context-switches:u", "happens in the kernel"),
        ("-e cpu-migrations:u -c 1", "happens in the kernel"),
        ("-e dummy", "none of its events"),
        ("-e cpu-clock -F 1 -i", "without -i"),
        ("-e cpu-clock -D 60000", "shorten -D"),
    ],
)
def test_advice_for_an_empty_recording(work, flags, advice):
    work.need_perf_events()
    work.perk("record", *flags.split(), "true")
    for command in "report", "flamegraph", "annotate":
        assert advice in work.perk(command, status=None).stderr


@pytest.mark.parametrize("tool", ["perk", "perf"])
def test_advice_for_an_idle_parent(work, tool):
    work.need_perf_events()
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, env=work.environment) as idle:
        words = "-e", "cpu-clock:u", "-F", "1", "-p", idle.pid, "--", "true"
        work.perk("record", *words) if tool == "perk" else work.perf_record(*words)
    note = work.perk("report").stderr
    assert "children that were already running" in note and "longer" not in note


def test_advice_for_an_idle_thread(work):
    work.need_perf_events()
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, env=work.environment) as idle:
        work.perk("record", "-e", "cpu-clock:u", "-F", "1", "-t", idle.pid, "--", "true")
    note = work.perk("report").stderr
    assert "other threads of the process, which -p has" in note and "children" not in note


@pytest.mark.parametrize("command", ["record", "stat"])
def test_children_that_attaching_leaves_out_are_named(work, command):
    work.need_perf_events()
    script = """sh -c 'sh -c "echo \\$PPID,\\$\\$; exec cat"; :'; :"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(["sh", "-c", script], env=work.environment, **pipes) as parent:
        family = parent.stdout.readline().strip()
        attach = command, "-e", "cpu-clock:u", "-p"
        assert f"add {family} to -p" in work.perk(*attach, parent.pid, "--", "true").stderr
        assert "children" not in work.perk(*attach, f"{parent.pid},{family}", "--", "true").stderr


def record_recursion(work, *words):
    """Its frames are so small that the largest copy holds far more than the kernel's 127."""
    work.need_perf_events()
    down = "static int down(int n) { return n ? down(n - 1) + 1 : (leaf(), 0); }\nint main"
    source = SOURCE.replace("leaf(); r", "down(4000); r").replace("int main", down)
    (work / "spin.c").write_text(source)
    program = work.build(work / "spin.c", "-O0")
    said = work.perk("record", "-e", "cpu-clock:u", "-c2000000", *words, program).stderr
    return said, work.perk("report", "-g", "none").stderr


def test_g_is_not_advised_where_it_would_be_shallower(work):
    for note in record_recursion(work, "--call-graph=auto,65528"):
        assert "perf_event_max_stack" in note and "fp,DEPTH" in note and " -g" not in note


def test_a_depth_that_the_user_chose_is_not_blamed_on_the_kernel(work):
    _, note = record_recursion(work, "--call-graph=fp,8")
    assert "a larger DEPTH" in note and "max_stack" not in note


def test_no_itrace_is_advised_for_a_trace_that_is_skipped(work):
    auxtrace, auxtrace_info, s390_cpumsf = 18, 70, 5
    data = PerfData(arch="s390x")
    data.add_event("cpum_sf//", type=8)
    data.features[auxtrace] = data.words(0)
    data.record(auxtrace_info, data.words(s390_cpumsf, 8, 0))
    data.write(work / "perf.data")
    note = work.perk("report").stderr
    assert "does not decode its kind" in note and "--itrace" not in note


SPIN_IN_ASSEMBLY = r"""
__asm__(".globl spin; .type spin,@function; spin: %s; mov $200000000,%%ecx; 1: dec %%ecx; jnz 1b;"
        "%s; .size spin,.-spin");
void spin(void);
int main(void) { spin(); }
"""


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the program is in x86-64 assembly")
@pytest.mark.parametrize(
    "entry, leave, mode, fault, advice",
    [
        (".cfi_startproc", "ret; .cfi_endproc", "fp", "lack the caller", "--call-graph auto"),
        # It moves to a stack of its own, on which nothing leads back.
        (
            "push %rbp; mov %rsp,%r8; xor %ebp,%ebp; lea room+4096(%rip),%rsp; push %rbp;"
            ".lcomm room,131072",
            "mov %r8,%rsp; pop %rbp; ret",
            "dwarf",
            "is cut",
            "no larger copy helps",
        ),
    ],
    ids=["leaf", "own stack"],
)
def test_advice_for_code_that_hides_its_callers(work, entry, leave, mode, fault, advice):
    work.need_perf_events()
    (work / "spin.c").write_text(SPIN_IN_ASSEMBLY % (entry, leave))
    program = work.build(work / "spin.c", "-O0")
    work.perk("record", "-e", "cpu-clock:u", "-c1000000", "--call-graph", mode, program)
    (note,) = work.perk("report").stderr.splitlines()
    assert fault in note and advice in note
