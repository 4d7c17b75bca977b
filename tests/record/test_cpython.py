"""Python's frames with --call-graph auto. PERK_TEST_PYTHONS lists further interpreters, as PATH."""

import ast
import os
import platform
import re
import shutil
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest

from support.tools import PERK, ROOT, SANITIZERS, TESTS, need

PROGRAM = TESTS / "programs" / "known_stacks.py"
SOURCE = PROGRAM.read_text()
PYTHON = "/usr/bin/python3.11"
RECORD = ("record", "-e", "cpu-clock", "--call-graph", "auto")
# The quotes keep the word out of the command line, which is in the recording too.
UNTIL_SEEN = "until grep -qF '.py: ''burn' perf.data; do sleep .05; done; sleep .3"
FRAME = re.compile(r"(.*) \(known_stacks\.py\)")

# Who can stand directly on whom.
CALLEES = {
    "<module>": {"mixed"},
    "mixed": {"plain", "calls", "generator", "callback", "coroutine", "native", "größe_函数"},
    "plain": {"spin"},
    "calls": {"left", "right"},
    "left": {"left_leaf"},
    "right": {"right_leaf"},
    "generator": {"numbers"},
    "numbers": {"left"},
    "callback": {"right"},
    "coroutine": {"outer"},
    "outer": {"inner"},
    "inner": {"spin"},
    "größe_函数": {"spin"},
}


@pytest.fixture(autouse=True)
def need_bpf(work):
    work.need_perf_events()
    if platform.machine() not in ("x86_64", "aarch64"):
        pytest.skip("it needs x86-64 or arm64")
    if os.geteuid() != 0:
        pytest.skip("BPF needs root")
    need(PYTHON)


@pytest.fixture(params=["3.11"] if SANITIZERS else [f"3.{minor}" for minor in range(10, 16)])
def python(request):
    name = f"python{request.param}"
    folders = [ROOT / f"build-{name}/env/bin", ROOT / "build-engines/env/bin", "/usr/bin"]
    folders += filter(None, os.environ.get("PERK_TEST_PYTHONS", "").split(":"))
    found = shutil.which(name, path=":".join(map(str, folders)))
    return found or pytest.skip(f"{name} is not installed; see scripts/install-consumers")


def await_python_frames(work, perk):
    deadline = time.monotonic() + 60
    while not any(b"[python]" in path.read_bytes() for path in work.folder.glob("perf.data")):
        assert perk.poll() is None and time.monotonic() < deadline, perk.communicate("\n")[1]
        time.sleep(0.02)


def record(work, *command, flags=(), has_frames=True):
    """The program begins once perk has seen it, and its output is returned."""
    words = [PERK, *RECORD, *flags, "-o", "perf.data", "--", *command]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(words, cwd=work.folder, env=work.environment, text=True, **pipes) as perk:
        assert perk.stdout.readline() == "ready\n", perk.stderr.read()
        if has_frames:
            await_python_frames(work, perk)
        else:
            time.sleep(0.2)
        output, notes = perk.communicate("\n", timeout=120)
    assert perk.returncode == 0, notes
    return output, notes


def whole_stacks(work, *flags):
    stacks = Counter()
    for line in work.perk("export", "--format", "folded", "-o", "-", *flags).stdout.splitlines():
        frames, weight = line.rsplit(" ", 1)
        stacks[tuple(frames.split(";"))] += int(weight)
    return stacks


def python_stacks(work, *flags):
    """Only the program's own frames, outermost first."""
    stacks = Counter()
    for frames, weight in whole_stacks(work, *flags).items():
        stacks[tuple(found[1] for found in map(FRAME.fullmatch, frames) if found)] += weight
    return stacks


def seconds_in(stacks, *frames):
    return sum(ns for stack, ns in stacks.items() if stack[: len(frames)] == frames) / 1e9


def line_of(text):
    return SOURCE[: SOURCE.index(text)].count("\n") + 1


@pytest.mark.statistical
def test_shares_are_true_and_stacks_are_possible(work, python):
    output, _ = record(work, python, PROGRAM, "mixed", "0.6", flags=["-F", "10000"])
    truth = {ast.literal_eval(n): float(s) for n, s in map(str.split, output.splitlines())}
    stacks = python_stacks(work)

    seen = {name: seconds_in(stacks, "<module>", "mixed", name) for name in truth}
    assert sum(seen.values()) > 0.8 * sum(truth.values())
    for name in truth:
        share = truth[name] / sum(truth.values())
        assert seen[name] / sum(seen.values()) == pytest.approx(share, abs=0.02), name
    for stack in filter(None, stacks):
        assert stack[0] == "<module>"
        assert all(callee in CALLEES[caller] for caller, callee in zip(stack, stack[1:])), stack

    script = work.perk("script", "-F", "ip,sym,srcline", "--full-source-path").stdout
    lines = Counter(re.findall(rf"(\S+) \(known_stacks.py\)\n +{PROGRAM}:(\d+)", script))
    calls = range(line_of("def plain"), line_of("def plain") + 4)
    assert {int(line) for name, line in lines if name == "plain"} <= {0, *calls}
    assert all(lines["plain", str(line)] for line in calls[1:])
    assert lines.most_common(1)[0][0] in {
        ("<module>", str(line_of("globals()"))),
        ("mixed", str(line_of("function()"))),
    }
    hottest = max((key for key in lines if key[0] == "spin"), key=lines.get)
    assert int(hottest[1]) == line_of("the hot line")

    in_zlib = [stack for stack in whole_stacks(work) if "deflate" in stack]
    assert sum("native (known_stacks.py)" in stack for stack in in_zlib) == len(in_zlib)


def check_family(work):
    stacks = python_stacks(work, "--event", "wall-time")
    assert seconds_in(stacks, "in_thread", "burn", "spin") > 0.1
    assert seconds_in(stacks, "<module>", "family", "in_child", "burn", "spin") > 0.1
    assert seconds_in(stacks, "<module>", "family", "nap") > 0.19


def test_threads_forks_and_blocked_time(work, python):
    record(work, python, PROGRAM, "family", "0.2", flags=["--off-cpu"])
    check_family(work)


def test_in_a_container(work):
    unshare = [need("unshare"), "--pid", "--fork", "--mount-proc"]
    record(work, *unshare, PYTHON, PROGRAM, "family", "0.2", flags=["--off-cpu"])
    check_family(work)


def test_shared_library(work):
    library = Path(f"/usr/lib/{platform.machine()}-linux-gnu/libpython3.11.so.1.0")
    if not library.exists():
        pytest.skip("libpython3.11 is not installed")
    source = (
        "int Py_BytesMain(int, char **); int main(int c, char **v) {return Py_BytesMain(c, v);}"
    )
    work.run(need("gcc"), "-xc", "-", "-xnone", library, "-o", "host", input=source)
    record(work, work / "host", PROGRAM, "burn", "0.2")
    assert seconds_in(python_stacks(work), "<module>", "burn", "spin") > 0.1


def test_attaching(work):
    words = [PYTHON, PROGRAM, "burn", "100"]
    with subprocess.Popen(
        words, env={}, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE
    ) as target:
        try:
            target.stdout.readline()
            work.perk(*RECORD, "-p", target.pid, "--", "sh", "-c", UNTIL_SEEN)
        finally:
            target.kill()
    stacks = python_stacks(work)
    assert seconds_in(stacks, "<module>", "burn") > 0.9 * seconds_in(stacks) > 0


def test_a_later_child_of_a_running_shell(work):
    script = f"read _; {PYTHON} {PROGRAM} burn 100 </dev/null >/dev/null & read _; kill $!"
    with subprocess.Popen(["sh", "-c", script], env={}, stdin=subprocess.PIPE) as shell:
        steps = f"echo >/proc/{shell.pid}/fd/0; {UNTIL_SEEN}"
        work.perk(*RECORD, "-p", shell.pid, "--", "sh", "-c", steps)
    assert seconds_in(python_stacks(work), "<module>", "burn") > 0


@pytest.mark.statistical
def test_calls_on_bpf_maps_are_sampled_while_no_python_runs(work):
    """A counter with a BPF program would drop most of their samples."""
    program = work.build("bpf_map_calls.c")
    for name in "before", "after":
        shutil.copy(program, work / name)
    python = f"{PYTHON} {PROGRAM} burn 100 </dev/null >/dev/null & {UNTIL_SEEN}; kill $!; wait"

    def shares_sampled(script, *flags):
        times = work.perk(*RECORD, *flags, "--", "sh", "-c", script).stdout.split()
        stacks = whole_stacks(work)
        return [seconds_in(stacks, n) / float(s) for n, s in zip(["before", "after"], times)]

    [plain] = shares_sampled("./before 0.3", "--no-runtimes")
    shares = shares_sampled(f"./before 0.3; {python}; sleep 1.5; ./after 0.3")
    assert shares == pytest.approx([plain, plain], abs=0.2)
    assert seconds_in(python_stacks(work), "<module>", "burn") > 0


@pytest.mark.statistical
def test_a_child_of_a_shell_is_sampled_once(work):
    record(work, "sh", "-c", f"{PYTHON} {PROGRAM} burn 0.3; true")
    assert seconds_in(python_stacks(work), "<module>", "burn") == pytest.approx(0.3, rel=0.25)


def test_a_python_does_not_end_a_delay(work):
    record(work, PYTHON, PROGRAM, "burn", "0.1", flags=["-D", "-1"], has_frames=False)
    assert "SAMPLE" not in work.perf("report", "--stats").stdout


def test_a_group_says_which_python_it_misses(work):
    group = ("record", "-e", "{cpu-clock,task-clock}", "--call-graph", "auto")
    done = work.perk(*group, "--", "sh", "-c", f"{PYTHON} {PROGRAM} nap 0.5; true", input="\n")
    assert "have no Python frames; record it with -p" in done.stderr


def test_code_that_is_freed_keeps_its_own_name(work):
    record(work, PYTHON, PROGRAM, "fleeting", "0.3")
    pairs = set()
    for stack in whole_stacks(work):
        pairs |= set(re.findall(r"(even|odd) \(known_stacks.py\);made_(\d+)", ";".join(stack)))
    assert len(pairs) > 80
    assert all(caller == ["even", "odd"][int(number) % 2] for caller, number in pairs)


def test_a_deep_stack_is_whole(work, python):
    """In 3.10 it is also deeper than the copy of the native stack."""
    record(work, python, PROGRAM, "deep", "0.1")
    stacks = [stack for stack in python_stacks(work, "--max-stack", "3000") if "spin" in stack]
    assert stacks == [("<module>", *["deep"] * 301, "burn", "spin")]


def test_perf_reads_it_and_self_time_is_pythons(work):
    record(work, PYTHON, PROGRAM, "burn", "0.2")
    assert f"([python] {PROGRAM}: spin)" in work.perf("script", "-F", "ip,dso").stdout
    report = work.perk("report", "--stdio", "--no-children", "-g", "none", "--sort", "dso,sym")
    assert re.search(r"% +\[python\] +\[\.\] spin \(known_stacks\.py\)", report.stdout)
    assert b"Spends CPU time" not in (work / "perf.data").read_bytes()


@pytest.mark.parametrize(
    "flags", [["--no-runtimes"], ["--call-graph", "dwarf"], ["--call-graph=fp"]]
)
def test_other_modes_leave_python_alone(work, flags):
    record(work, PYTHON, PROGRAM, "burn", "0.05", flags=flags, has_frames=False)
    assert b"[python]" not in (work / "perf.data").read_bytes()


def test_an_unknown_version_gets_a_note(work):
    source = """#include <stdio.h>
        long _PyRuntime[200] = {1}, Py_Version = 0x036300f0;
        int main(void) { puts("ready"); fflush(stdout); getchar(); }"""
    work.run(need("gcc"), "-xc", "-", "-rdynamic", "-o", "python3.99", input=source)
    _, notes = record(work, work / "python3.99", has_frames=False)
    assert "python3.99 have no Python frames: only the releases of CPython 3.10 to 3.15" in notes


def test_a_lack_of_privilege_gets_a_note(work):
    if Path("/proc/sys/kernel/perf_event_paranoid").read_text().strip() > "2":
        pytest.skip("kernel.perf_event_paranoid is above 2")
    powerless = [need("setpriv"), "--bounding-set=-bpf,-sys_admin"]
    done = work.run(*powerless, PERK, *RECORD, "-o", "perf.data", PYTHON, PROGRAM, "nap", "0.5")
    assert "have no Python frames: they need root, or CAP_BPF and CAP_PERFMON" in done.stderr
