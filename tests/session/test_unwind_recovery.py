"""Code without unwind rules gets its true callers or a mark, and never a frame of an old call."""

import collections
import platform
import re
from pathlib import Path

import pytest

from support.arm64 import JIT_CODE, record_on_arm64
from support.exports import FORMATS, exported_stacks
from support.flames import read_picture
from support.stacks import RECORD, RINGS, is_honest, stacks
from support.tools import BUILD, TESTS, as_root, need, need_library

MARKS = {"[gap]", "[cut]"}
LINKED = "asm_leaf asm_saves asm_aligns asm_calls asm_jumps_back asm_wrong_rules asm_stale".split()
X86_ONLY = ["asm_stale_late", "asm_stale_calls", "asm_stale_blind"]
COMPILED = "jit_leaf jit_saves jit_calls jit_chained".split()
OWN = {*LINKED, *X86_ONLY, *COMPILED, *MARKS, *"spin decoy enter run main _start".split()}


def record(work, mode, *command):
    if mode == "dwarf":
        return work.perf_record(*RECORD, "--", *command)
    work.need_perf_events()
    work.perk("record", "-e", "cpu-clock:u", *RINGS, "--call-graph", mode, "--", *command)
    return "perf.data"


def name_of(frame):
    if 0 <= frame.address - JIT_CODE < 0x1000:
        return COMPILED[(frame.address - JIT_CODE) // 0x100]
    return frame.name.partition(".")[0]


def names(run, recording):
    return [[name_of(frame) for frame in stack] for stack in stacks(run, recording) if stack]


def check_shapes(found, recovered):
    """Every stack is honest, and those of the `recovered` shapes are as a rule whole."""
    by_shape = collections.defaultdict(collections.Counter)
    for stack in found:
        own = [name for name in stack if name in OWN]
        if shape := next((name for name in own if name in LINKED + X86_ONLY + COMPILED), None):
            shown = own[own.index(shape) :]
            assert is_honest(shown, f"{shape} enter run main _start"), stack
            by_shape[shape][" ".join(shown[1:])] += 1
    assert set(by_shape) - {*X86_ONLY} == {*LINKED, *COMPILED}
    usual = {shape: counts.most_common(1)[0][0] for shape, counts in by_shape.items()}
    assert {usual[shape] for shape in recovered} == {"enter run main _start"}, usual
    return usual


def check_fibers(found):
    assert not any("bystander" in stack for stack in found)
    in_fiber = {tuple(s[s.index("in_fiber") :]) for s in found if s[:2] == ["spin", "in_fiber"]}
    assert in_fiber == {("in_fiber", "fiber_end")}
    in_context = {tuple(s[2:]) for s in found if s[:2] == ["spin", "in_context"]}
    assert in_context and in_context <= {("__start_context",), ("__startcontext",), ("[unknown]",)}


@pytest.mark.parametrize("mode", ["dwarf", "auto"])
@pytest.mark.parametrize("flags", ["-O2", "-O0"])
def test_assembly_jit_code_and_fibers(work, mode, flags):
    if platform.machine() == "x86_64":
        need_library("zydis")
    found = names(work.perk, record(work, mode, work.build("without_rules.c", flags)))
    readable = X86_ONLY[:2] if platform.machine() == "x86_64" else []
    usual = check_shapes(found, [*LINKED, *readable, "jit_leaf", "jit_chained"])
    assert all("main" in callers for callers in usual.values()), usual
    check_fibers(found)


@pytest.mark.parametrize("flags", ["-O2", "-O1 -fomit-frame-pointer -mbranch-protection=pac-ret"])
def test_the_same_on_arm64(work, flags):
    found = names(work.perk, record_on_arm64(work, "without_rules.c", flags))
    check_shapes(found, LINKED if "omit" in flags else [*LINKED, "jit_leaf", "jit_chained"])
    check_fibers(found)


def test_a_fiber_by_frame_pointers(work):
    found = names(work.perk, record(work, "fp", work.build("without_rules.c", "-O0")))
    assert not any("bystander" in stack for stack in found)
    assert any(stack[-2:] == ["in_fiber", "fiber_end"] for stack in found)


AFTER_NORETURN = """#include <stdlib.h>
volatile long sink;
void spin(void) { for (long i = 0; i < 40000000; i++) sink += i; }
void in_fiber(void) { spin(); sink++; }
__attribute__((noreturn)) void forever(void) { spin(); exit(0); }
void bystander(void) { LAST(); }
void fiber_end(void) { exit(0); }
int main(void) {
    void **top = (void **)calloc(1, 65536) + 8000;
    *--top = fiber_end;
    __asm__ volatile("mov %0,%%rsp; xor %%ebp,%%ebp; jmp *%1" : : "a"(top), "c"(FIRST) : "memory");
}
"""


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the program is for x86-64")
@pytest.mark.parametrize("mode", ["fp", "dwarf", "auto"])
@pytest.mark.parametrize(
    "last, first, callers",
    [
        ("abort", "in_fiber", ["in_fiber"]),
        ("forever", "in_fiber", ["in_fiber"]),
        ("forever", "bystander", ["forever", "bystander"]),
    ],
)
def test_a_fiber_that_ends_behind_a_call_that_never_returns(work, mode, last, first, callers):
    flags = (f"-DLAST={last}", f"-DFIRST={first}")
    work.run(need("gcc"), "-O0", *flags, "-xc", "-", "-o", "fiber", input=AFTER_NORETURN)
    found = names(work.perk, record(work, mode, "./fiber"))
    usual = collections.Counter(map(tuple, found)).most_common(1)[0][0]
    assert usual == ("spin", *callers, "fiber_end")


def test_perf_reads_a_chain_with_a_gap(work):
    recording = record(work, "auto", work.build("without_rules.c", "-O2"))
    ours = stacks(work.perk, recording)
    assert any(frame.name == "[gap]" for stack in ours for frame in stack)
    unmarked = [[f.address % 4096 for f in stack if f.name not in MARKS] for stack in ours]
    assert unmarked == [[f.address % 4096 for f in s] for s in stacks(work.perf, recording)]


def test_a_gap_is_in_every_view(work):
    record(work, "auto", work.build("without_rules.c", "-O2"))
    with_gap = [stack for stack in names(work.perk, "perf.data") if "[gap]" in stack]
    assert with_gap
    callers = {stack[stack.index("[gap]") + 1] for stack in with_gap}

    def callers_in(paths):
        return {
            path[path.index("[gap]") - 1].partition(".")[0] for path in paths if "[gap]" in path
        }

    for format in FORMATS:
        assert callers_in(exported_stacks(work, format)[0]) == callers, format
    work.perk("flamegraph", "-o", "out.svg")
    assert callers_in(read_picture(work / "out.svg")) == callers
    assert "[gap]" in work.perk("report", "--stdio", "--no-children").stdout
    from_library = work.run(BUILD / "tests/print_sources").stdout
    assert from_library.count(" [gap]:0:4 ") == sum(stack.count("[gap]") for stack in with_gap)


def test_the_library_marks_a_cut_stack(work):
    record(work, "auto,4096", work.build("deep_stack.c", "-O1"))
    lines = work.run(BUILD / "tests/print_sources").stdout.splitlines()
    assert {line.split()[-1] for line in lines if " spin_and_exit:" in line} == {"[cut]:0:4"}


def test_a_stack_that_starts_in_the_loader_is_whole(work):
    need_library("zydis")
    (work / "early.c").write_text(
        "__attribute__((constructor)) void early(void) { for (volatile int i = 1 << 27; --i;); }"
    )
    (work / "empty.c").write_text("int main(void) { return 0; }")
    library = work.build(work / "early.c", "-O1", "-shared", "-fPIC")
    program = work.build(work / "empty.c", "-Wl,--no-as-needed", library)
    found = [s for s in names(work.perk, record(work, "auto", program)) if s[0] == "early"]
    assert found and all(len(stack) > 2 and not MARKS & set(stack) for stack in found)


def test_a_program_without_any_rules(work):
    need_library("zydis")
    program = work.build("deep_stack.c", "-O1", "-fno-asynchronous-unwind-tables")
    found = [s for s in names(work.perk, record(work, "auto", program)) if s[0] == "spin_and_exit"]
    assert found and all(s[1:22] == 20 * ["descend"] + ["main"] for s in found)
    assert {stack[-1] for stack in found} == {"_start"}


def build_go(work, *sources, flags=()):
    paths = [TESTS / "programs" / source for source in sources]
    work.run(need("go"), "build", "-o", "program", *flags, *paths)
    return work / "program"


def go_names(work, recording):
    found = stacks(work.perk, recording)
    return [[frame.name.removesuffix(".abi0") for frame in stack] for stack in found if stack]


def test_stripped_go(work):
    program = build_go(work, "goroutines.go", flags=["-ldflags=-s -w"])
    found = go_names(work, record(work, "auto", program))
    assert {" ".join(stack) for stack in found if stack[0] == "main.leaf"} == {
        "main.leaf main.middle main.main runtime.main runtime.goexit"
    }
    ends = {"runtime.goexit", "runtime.mcall", "runtime.mstart", "runtime.rt0_go", "[cut]"}
    assert {stack[-1] for stack in found} <= ends
    # The handler has a stack of its own, so its caller is what the signal interrupted.
    handling = [s[s.index("runtime.sigtramp") + 2 :] for s in found if "runtime.sigtrampgo" in s]
    assert any("Syscall" in stack[0] for stack in handling), handling


def test_c_that_go_calls_is_cut_where_the_stacks_change(work):
    program = build_go(work, "goroutines.go", "goroutines_cgo.go")
    found = go_names(work, record(work, "dwarf", program))
    in_c = {tuple(stack[-2:]) for stack in found if stack[0] == "in_c"}
    assert in_c == {("runtime.asmcgocall", "[cut]")}


@pytest.mark.parametrize("sign", ["-", "+"])
def test_java_with_and_without_frame_pointers(work, sign):
    work.run(need("javac"), "-d", ".", TESTS / "programs/HotLoop.java")
    flags = "+UnlockDiagnosticVMOptions +DumpPerfMapAtExit -Inline".split()
    options = (f"-XX:{flag}" for flag in [*flags, f"{sign}PreserveFramePointer"])
    found = stacks(work.perk, record(work, "auto", need("java"), *options, "-cp", ".", "HotLoop"))
    for path in {f.binary for stack in found for f in stack if f.binary.startswith("/tmp/perf-")}:
        Path(path).unlink(missing_ok=True)

    hot = [[f.name for f in stack] for stack in found if stack and "HotLoop.inner" in stack[0].name]
    assert hot
    for stack in hot:
        java = [re.sub(r".*HotLoop.*|Interpreter", "method", name) for name in stack]
        shown = [name for name in java if name in ("method", "JavaMain", *MARKS)]
        assert is_honest(shown, "method method method JavaMain"), stack
    if sign == "+":
        assert sum(MARKS.isdisjoint(stack) for stack in hot) > 0.9 * len(hot)


def test_node_has_whole_stacks(work):
    script = """
        function inner(a) { let s = 0; for (const x of a) s += Math.sqrt(x); return s; }
        function outer(a) { return inner(a) + JSON.stringify(a.slice(0, 9)).length; }
        const a = Array.from({length: 9999}, (_, i) => i);
        while (process.cpuUsage().user < 400000) outer(a);
    """
    found = names(work.perk, record(work, "auto", need("node"), "-e", script))
    in_script = [stack for stack in found if stack[0].startswith("JS:")]
    assert sum(MARKS.isdisjoint(stack) for stack in in_script) > 0.9 * len(in_script) > 0


def test_nodes_calls_to_c_have_whole_stacks(work):
    script = """
        function compile(i) { vm.compileFunction("return " + i); }
        for (let i = 0; process.cpuUsage().user < 400000; i++) compile(i);
    """
    found = names(work.perk, record(work, "auto", need("node"), "-e", script))
    in_c = [stack for stack in found if any("CompileFunction" in name for name in stack)]
    assert sum(MARKS.isdisjoint(stack) for stack in in_c) > 0.9 * len(in_c) > 0


def test_a_sample_without_fp_in_code_whose_rules_need_it(work):
    """Of a blocked thread, /proc shows only the stack pointer and the address."""
    if platform.machine() != "x86_64":
        pytest.skip("only x86 bases its rules on fp")
    need_library("zydis")
    program = work.build("without_rules.c", "-O0")
    copies = "-e", "cpu-clock:u", *RINGS, "--call-graph", "dwarf"
    recording = work.perf_record(*copies, "--user-regs=sp,ip", program)
    found = [s[1:5] for s in names(work.perk, recording) if s[0] == "asm_leaf"]
    assert found and all(stack[:3] == ["enter", "run", "main"] for stack in found)


@pytest.mark.parametrize("mode", ["dwarf", "auto"])
def test_a_stack_that_was_never_paged_in_still_has_its_first_frame(work, mode):
    (work / "fresh.c").write_text(
        """
        int main(void) {
            char unused[1 << 20];
            __asm__ volatile("" : : "r"(unused));
            for (register long i = 0; i < 100000000; i++)
                __asm__ volatile("");
        }
        """
    )
    program = work.build(work / "fresh.c", "-O1", "-fno-stack-clash-protection")
    found = names(work.perk, record(work, mode, program))
    assert sum((stack[0], stack[-1]) == ("main", "[cut]") for stack in found) > len(found) / 2
    assert "65528" not in work.perk("report").stderr


def hidden_frames(work, flags, mode, shape):
    if platform.machine() != "x86_64":
        pytest.skip("the program is in x86-64 assembly")
    need_library("zydis")
    recording = record(work, mode, work.build("hidden_frames.c", *flags.split()), shape)
    found = [stack for stack in names(work.perk, recording) if stack[0] == shape]
    return found, work.perk("report", "-i", recording).stderr


@pytest.mark.parametrize("flags", ["-O1 -fomit-frame-pointer", "-O1 -fno-omit-frame-pointer"])
@pytest.mark.parametrize("mode", ["dwarf", "auto"])
@pytest.mark.parametrize("shape", ["unruled", "kept_twice"])
def test_callers_are_proved_where_rules_mislead_or_read_the_red_zone(work, flags, mode, shape):
    found, notes = hidden_frames(work, flags, mode, shape)
    assert {(*stack[1:4], stack[-1]) for stack in found} == {("inner", "outer", "main", "_start")}
    assert "stack" not in notes


def test_the_copy_is_not_blamed_for_a_rule_that_reads_below_it(work):
    found, notes = hidden_frames(work, "-O1", "auto", "kept_once")
    shown = [[name for name in stack if not name.startswith("__libc")] for stack in found]
    assert shown and all(is_honest(s, "kept_once inner outer main _start") for s in shown)
    assert "below the stack pointer, so no larger copy helps" in notes


def test_a_chain_of_frame_pointers_that_ends_at_such_a_rule_is_noted(work):
    _, notes = hidden_frames(work, "-O1", "fp", "kept_twice")
    assert re.search(r"(9\d|100)% of the samples have a stack that ends in code without", notes)


@as_root
@pytest.mark.parametrize("mode", ["dwarf", "auto"])
def test_a_stack_is_cut_while_execve_has_no_user_stack_to_copy(work, mode):
    work.need_perf_events()
    faults = "-e", "page-faults:k", "-c1", *RINGS, "--call-graph", mode
    work.perk("record", *faults, "env", "env", "true")
    in_exec = [stack for stack in names(work.perk, "perf.data") if "load_elf_binary" in stack]
    assert in_exec and {stack[-1] for stack in in_exec} == {"[cut]"}
    assert "unwind rules" not in work.perk("report").stderr
    assert "load_elf_binary" in work.perf("script").stdout
