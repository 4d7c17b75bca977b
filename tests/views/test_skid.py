"""Samples whose call chain is from a little later than their ip, as with PEBS and IBS."""

import platform
import re

import pytest

from support.exports import FORMATS, exported_stacks, reported
from support.flames import read_picture
from support.perfdata import CONTEXT_KERNEL, CONTEXT_USER, MISC_KERNEL, MISC_USER, PerfData, Sample
from support.tmux import Terminal
from support.tools import PERK, need, need_library

BASE, KERNEL = 0x10000000, 0xFFFFFFFF81000000
CALLS = {"main": "parse", "parse": "lex", "lex": "peek", "peek": "fill", "fill": "grow"}
CALLS |= {"grow": "emit", "emit": "main"}
CALL, CALL_SIZE = ("bl", 4) if platform.machine() == "aarch64" else ("call", 5)

# The sampled function, the recorded chain, and the stack that the sample was taken in.
CASES = {
    "no skid": ("lex", "main parse lex", "main parse lex"),
    "has called": ("parse", "main parse lex", "main parse"),
    "has called thrice": ("parse", "main parse lex peek fill", "main parse"),
    "has returned": ("lex", "main parse", "main parse lex"),
    "has returned, in recursion": (
        "main",
        "main parse lex peek fill grow emit",
        "main parse lex peek fill grow emit main",
    ),
    "has jumped to another": ("lex", "main parse emit", "main parse lex"),
    "has entered the kernel": ("lex", "main parse lex sys_read sys_read", "main parse lex"),
    "has called and entered it": ("parse", "main parse lex" + " sys_read" * 9, "main parse"),
    "has left the kernel": ("sys_read", "main parse", "main parse sys_read"),
}


@pytest.fixture(scope="module")
def code(shared_work):
    """A library, and where in each function its one call returns to."""
    source = "".join(
        f".type {name}, %function\n{name}: .skip 8\n{CALL} {callee}\n.skip 16\n"
        f".size {name}, . - {name}\n"
        for name, callee in CALLS.items()
    )
    (shared_work / "calls.s").write_text(source)
    path = shared_work.build(shared_work / "calls.s", "-shared", "-nostdlib")
    symbols = re.findall(r"(\w+) t (\w+)", shared_work.run(need("nm"), path).stdout)
    returns = {name: BASE + int(start, 16) + 8 + CALL_SIZE for start, name in symbols}
    return path, returns | {"sys_read": KERNEL + 20}


def record(work, code, cases, fields=Sample.BASIC, name="cycles:P"):
    path, returns = code
    (work / "kallsyms").write_text(
        f"{KERNEL:x} T _text\n{KERNEL + 16:x} T sys_read\n{KERNEL + 32:x} T _etext\n"
    )
    data = PerfData()
    event = data.add_event(name, fields | Sample.CALLCHAIN, type=0)
    data.mmap(-1, KERNEL, 48, "[kernel.kallsyms]_text", KERNEL, misc=MISC_KERNEL)
    data.comm(7, "app")
    data.mmap2(7, BASE, 0x100000, path)
    for index, (function, chain, _) in enumerate(cases):
        frames = [returns[name] for name in reversed(chain.split())]
        in_kernel = [frame for frame in frames if frame > KERNEL]
        callchain = [CONTEXT_KERNEL] * bool(in_kernel) + in_kernel
        callchain += [CONTEXT_USER] + frames[len(in_kernel) :]
        ip = returns[function] - 4 * (chain != "main parse lex" or function != "lex")
        misc = MISC_KERNEL if ip > KERNEL else MISC_USER
        data.sample(event, 7, ip, period=2**index, callchain=callchain, misc=misc)
    data.write(work / "perf.data")
    return "--kallsyms", "kallsyms"


def true_stacks():
    stacks = {}
    for index, (_, _, stack) in enumerate(CASES.values()):
        path = ("app", *stack.split())
        stacks[path] = stacks.get(path, 0) + 2**index
    return stacks


@pytest.mark.parametrize("format", FORMATS)
def test_exported_stacks_end_at_the_ip(work, code, format):
    flags = record(work, code, CASES.values())
    assert exported_stacks(work, format, *flags) == [true_stacks()]


@pytest.mark.parametrize("format", FORMATS)
def test_a_chain_is_kept_if_there_is_no_ip(work, code, format):
    flags = record(work, code, [CASES["has called"]], Sample.BASIC & ~Sample.IP)
    assert exported_stacks(work, format, *flags) == [{("app", "main", "parse", "lex"): 1}]


@pytest.mark.parametrize("format", FORMATS)
def test_a_wait_keeps_the_frames_of_the_kernel(work, code, format):
    flags = record(work, code, [("parse", "main parse sys_read", None)], name="offcpu-time")
    assert exported_stacks(work, format, *flags) == [{("app", "main", "parse", "sys_read"): 1}]


def test_flame_graph(work, code):
    flags = record(work, code, [CASES["has called"], CASES["has left the kernel"]])
    work.perk("flamegraph", "-o", "out.svg", *flags)
    assert max(read_picture(work / "out.svg"), key=len) == ("app", "main", "parse", "sys_read")
    assert "lex" not in {path[-1] for path in read_picture(work / "out.svg")}


def test_the_browser_draws_the_same(work, code):
    need_library("ncursesw")
    flags = record(work, code, [CASES["has jumped to another"]])
    with Terminal(work) as terminal:
        terminal.start(PERK, "report", *flags)
        terminal.wait_for("emit")
        terminal.press("g")
        terminal.wait_for("lex", "parse", without="emit")


def test_report_and_script_are_those_of_perf(work, code):
    flags = record(work, code, CASES.values())
    for words in "report --stdio -q", "report --stdio -q --no-children", "script -F ip,sym":
        # perf 6.1 prints a frame's offset in the place of its address.
        ours, perfs = (run(*words.split(), *flags).stdout for run in (work.perk, work.perf))
        assert (
            re.sub(r"(?m)^\t *\w+", "", ours).split() == re.sub(r"(?m)^\t *\w+", "", perfs).split()
        )
    selves = dict.fromkeys((stack[-1] for stack in true_stacks()), 0)
    for stack, period in true_stacks().items():
        selves[stack[-1]] += period
    assert reported(work, *flags) == selves
