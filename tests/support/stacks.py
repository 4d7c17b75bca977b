"""Reads stacks from `script`, and knows the true ones of programs/call_shapes.c."""

import os
import re
from collections import namedtuple

from support.tools import has_library

Frame = namedtuple("Frame", "address name binary")
FRAME_LINE = re.compile(r"\s*([0-9a-f]+) (.*) \((.*)\)")
# Only root may lock rings this large.
RINGS = ("-m", "16M") if os.geteuid() == 0 else ()
RECORD = ("-e", "cpu-clock:u", *RINGS, "--call-graph", "dwarf,16384")

# The calls of call_shapes.c, outermost first.
SPIN = "spin middle leaf"
CHAINS = [
    f"main repeat plain {SPIN}",
    "main repeat variable_frame middle leaf",
    "main repeat realigned middle leaf",
    "main repeat large_frame middle leaf",
    "main repeat library_call",
    f"main repeat hand_written without_rules {SPIN}",
    f"main repeat other_register cfa_in_saved_register {SPIN}",
    f"main repeat signalled handler {SPIN}",
    "main repeat in_vdso milliseconds",
    f"main never_returns finish repeat plain {SPIN}",
    f"thread_main repeat plain {SPIN}",
]
OWN_NAMES = set(" ".join(CHAINS).split())


def stacks(run, recording):
    text = run("script", "-i", recording, "--no-inline", "-F", "tid,ip,sym,dso").stdout
    found = []
    for block in filter(str.strip, text.split("\n\n")):
        lines = map(FRAME_LINE.fullmatch, block.strip().splitlines()[1:])
        found.append([Frame(int(line[1], 16), line[2], line[3]) for line in lines])
    return found


def is_honest(shown, truth):
    """Whether the words are those of the text, but for any number at each [gap] or [cut]."""
    parts = (r"(\S+ )*" if w in ("[gap]", "[cut]") else re.escape(f"{w} ") for w in shown)
    return bool(re.fullmatch("".join(parts), f"{truth} "))


def own_calls(stack):
    names = (frame.name.partition(".")[0] for frame in reversed(stack))
    return " ".join(name for name in names if name in OWN_NAMES)


def assert_true_to_call_shapes(found):
    seen = set()
    # There is no copy of a stack whose top was not yet paged in. perf then shows no frames.
    for stack in (s for s in found if s and [frame.name for frame in s[1:]] != ["[cut]"]):
        calls = own_calls(stack)
        assert len(stack) > 1 or not stack[0].name.endswith("@plt"), stack
        if not calls or (not has_library("zydis") and "[gap]" in (f.name for f in stack)):
            continue
        calls = calls.replace("repeat milliseconds", "repeat")
        assert any(f"{chain} ".startswith(f"{calls} ") for chain in CHAINS), stack
        assert all(frame.binary != "[unknown]" for frame in stack), stack
        if calls.startswith("main"):
            assert stack[-1].name == "_start", stack
        else:
            assert stack[-3].name == "thread_main", stack  # then start_thread and clone
        seen.add(calls)
    assert sum(bool(own_calls(stack)) for stack in found) > 0.8 * len(found)
    for chain in CHAINS:
        shape = re.sub(r" (middle leaf|milliseconds)$", "", chain)
        assert any(calls.startswith(shape) for calls in seen), f"no sample in {shape}"
