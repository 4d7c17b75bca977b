"""Stacks unwound from this machine's recordings, against the truth."""

import platform

import pytest

from support.stacks import RECORD, assert_true_to_call_shapes, is_honest, own_calls, stacks
from support.tools import need


def record_shapes(work, program, *environment):
    return work.perf_record(*RECORD, "-F", "5000", "--", "env", *environment, program)


@pytest.mark.parametrize(
    "flags",
    [
        "-O2",
        "-O0",
        "-O2 -fno-omit-frame-pointer -no-pie",
        "-O2 -static",
        "-O2 -g -fno-asynchronous-unwind-tables",
    ],
)
def test_known_stacks(work, flags):
    program = work.build("call_shapes.c", *flags.split())
    assert_true_to_call_shapes(stacks(work.perk, record_shapes(work, program)))


def test_known_stacks_from_clang(work):
    program = work.build("call_shapes.c", "-O2", compiler="clang")
    assert_true_to_call_shapes(stacks(work.perk, record_shapes(work, program)))


def test_plt_without_rules(work):
    need("ld.lld")
    program = work.build("call_shapes.c", "-O2", "-fuse-ld=lld")
    assert_true_to_call_shapes(stacks(work.perk, record_shapes(work, program)))


def test_handler_on_an_alternate_stack_ends_at_what_it_interrupted(work):
    program = work.build("call_shapes.c", "-O2", "-DALTERNATE_STACK")
    found = stacks(work.perk, record_shapes(work, program))
    handling = [[f.name for f in stack] for stack in found if "handler" in own_calls(stack)]
    assert handling
    # Between them are the trampoline and kill.
    assert all((names[-4], names[-1]) == ("handler", "[cut]") for names in handling)


def test_debug_frame_in_a_separate_file(work):
    program = work.build("call_shapes.c", "-O2", "-g", "-fno-asynchronous-unwind-tables")
    work.run(need("objcopy"), "--only-keep-debug", "--compress-debug-sections", program, "a.debug")
    work.run("objcopy", "--strip-all", "--add-gnu-debuglink=a.debug", program)
    assert_true_to_call_shapes(stacks(work.perk, record_shapes(work, program)))


def test_lazy_binding(work):
    program = work.build("call_shapes.c", "-O2", "-Wl,-z,lazy")
    found = stacks(work.perk, record_shapes(work, program, "LD_BIND_NOT=1"))
    assert_true_to_call_shapes(found)
    binding = [s for s in found if "library_call" in own_calls(s) and "/ld-" in s[0].binary]
    assert binding


def test_missing_binary_is_crossed_by_frame_pointers(work):
    program = work.build("call_shapes.c", "-O0")
    recording = record_shapes(work, program)
    truth = stacks(work.perk, recording)
    program.unlink()
    whole = 0
    for true_stack, stack in zip(truth, stacks(work.perk, recording), strict=True):
        if own_calls(true_stack):
            truth_text = " ".join(str(frame.address) for frame in true_stack)
            shown = [frame.address or frame.name for frame in stack]
            assert is_honest(shown, truth_text), (true_stack, stack)
        whole += len(stack) >= len(true_stack)
    assert whole > len(truth) / 3


def test_short_copy_gives_the_inner_frames(work):
    program = work.build("call_shapes.c", "-O2")
    recording = work.perf_record("-e", "cpu-clock:u", "--call-graph", "dwarf,1024", program)
    found = {own_calls(stack) for stack in stacks(work.perk, recording)}
    assert all("large_frame middle leaf".startswith(c) for c in found if "large_frame m" in c)
    assert any(calls.startswith("large_frame") for calls in found)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86-64 machine")
def test_32_bit_process(work):
    program = work.build("bare_i386.c", "-O2", "-m32", "-static", "-nostdlib", "-fno-pic")
    try:
        work.run(program)
    except OSError:
        pytest.skip("this kernel does not run 32-bit programs")
    found = stacks(work.perk, work.perf_record(*RECORD, program))
    names = {" ".join(frame.name for frame in reversed(stack)) for stack in found}
    assert all("_start work variable_frame leaf".startswith(calls) for calls in names), names
    assert any("variable_frame" in calls for calls in names)
