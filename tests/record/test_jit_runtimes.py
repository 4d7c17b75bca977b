"""Java, node and .NET get names from --call-graph auto alone, and are otherwise left alone."""

import functools
import os
import platform
import re
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from support.stacks import RINGS, is_honest, stacks
from support.tools import TESTS, Workspace, need

SAMPLING = ("record", "-e", "cpu-clock:u", *RINGS, "-F", "3999")
AUTO = (*SAMPLING, "--call-graph", "auto")
VARIABLES = {"JAVA_TOOL_OPTIONS", "NODE_OPTIONS", "DOTNET_PerfMapEnabled"}
FOR_EVER = 2_000_000_000
UNTIL_ASKED = "until [ -s /tmp/perf-$0.map ]; do sleep .05; done"
MARKS = {"[gap]", "[cut]"}


@pytest.fixture(autouse=True)
def can_record(work):
    work.need_perf_events()


@functools.cache
def known_shares_class():
    with tempfile.TemporaryDirectory() as folder:
        Workspace(Path(folder)).run(need("javac"), "-d", ".", TESTS / "programs/KnownShares.java")
        return Path(folder, "KnownShares.class").read_bytes()


def java(work, *flags):
    (work / "KnownShares.class").write_bytes(known_shares_class())
    # Small thresholds, since all interpreted methods have one name.
    compiling = ("-XX:-Inline", "-XX:CompileThresholdScaling=0.01")
    return [need("java"), *compiling, *flags, "-cp", ".", "KnownShares"]


def node(work, *flags):
    return [need("node"), "--no-turbo-inlining", *flags, TESTS / "programs/known_shares.js"]


@contextmanager
def running(work, *command, may_end=False):
    """Yields a process that has printed a line, and checks that it is not disturbed."""
    words = list(map(str, command))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(
        words, cwd=work.folder, env=work.environment, text=True, **pipes
    ) as process:
        try:
            assert process.stdout.readline()
            yield process
            assert may_end or process.poll() is None
        finally:
            process.terminate()
        assert process.stdout.read() == ""


def watch(work, process, *sampling, first=":", then=":"):
    """Records until the process has run for 0.2 s more, and returns the notes."""
    script = f"""ticks() {{ cut -d' ' -f14 /proc/$0/stat; }}; {first}; end=$(($(ticks) + 20))
        until [ $(ticks) -ge $end ]; do sleep .05; done; {then}"""
    return work.perk(*sampling, "-p", process.pid, "--", "sh", "-c", script, process.pid).stderr


def leftovers(pid):
    return [*Path("/tmp").glob(f"perf*-{pid}.map"), *Path("/tmp").glob(f".attach_pid{pid}")]


def calls_in_spin(work):
    """The stacks that end in spin, with only the program's functions and marks."""
    own = re.compile(r"(?:KnownShares\.|JS:\W?)(spin|heavy|light|run)\b|(\[gap]|\[cut])")
    found = []
    for stack in stacks(work.perk, "perf.data"):
        matches = [own.search(frame.name) for frame in stack]
        if matches and matches[0] and matches[0][1] == "spin":
            found.append([match[1] or match[2] for match in matches if match])
    assert len(found) > 100
    return found


@pytest.mark.statistical
@pytest.mark.parametrize("program", [java, node])
def test_a_command_has_its_true_shares_and_leaves_nothing(work, program):
    command = program(work)
    before = set(work.folder.glob("[!.]*"))
    pid = int(work.perk(*AUTO, "--", *command, 9000).stdout)
    assert not leftovers(pid)
    assert set(work.folder.glob("[!.]*")) - before == {work / "perf.data"}

    found = calls_in_spin(work)
    heavy, light = (found.count(["spin", caller, "run"]) for caller in ("heavy", "light"))
    assert heavy + light > 0.9 * len(found)
    assert heavy / (heavy + light) == pytest.approx(0.75, abs=0.02)
    assert "cpu-clock" in work.perf("report", "--stdio").stdout


def variables_of_command(work, *sampling, env=None):
    lines = work.perk(*sampling, "--", "env", env=env).stdout.splitlines()
    return dict(line.split("=", 1) for line in lines)


def test_the_users_settings_win(work):
    own = {"JAVA_TOOL_OPTIONS": "-Da=b", "NODE_OPTIONS": "--x", "DOTNET_PerfMapEnabled": "0"}
    found = variables_of_command(work, *AUTO, env=own)
    assert found["JAVA_TOOL_OPTIONS"].endswith(" -Da=b") and found["NODE_OPTIONS"].endswith(" --x")
    assert found["DOTNET_PerfMapEnabled"] == "0"
    assert VARIABLES <= set(variables_of_command(work, *AUTO))


@pytest.mark.parametrize(
    "flags", ["", "-g", "--call-graph dwarf", "--call-graph auto --no-runtimes"]
)
def test_other_modes_leave_the_environment_alone(work, flags):
    assert VARIABLES.isdisjoint(variables_of_command(work, *SAMPLING, *flags.split()))


def test_a_map_that_the_user_asked_for_stays(work):
    pid = int(work.perk(*AUTO, "--", *node(work, "--perf-basic-prof"), 1).stdout)
    Path(f"/tmp/perf-{pid}.map").unlink()


def test_node_by_another_name_leaves_no_map_but_another_jit_does(work):
    renamed = shutil.copy(need("node"), work / "server")
    assert not leftovers(int(work.perk(*AUTO, "--", renamed, "-p", "process.pid").stdout))

    script = """import mmap, os; mmap.mmap(-1, 4096, mmap.MAP_PRIVATE, 7); print(os.getpid())
open(f"/tmp/perf-{os.getpid()}.map", "w").write("1000 10 own\\n")"""
    pid = int(work.perk(*AUTO, "--", need("/usr/bin/python3"), "-c", script).stdout)
    Path(f"/tmp/perf-{pid}.map").unlink()


def test_only_a_log_that_the_user_did_not_ask_for_is_removed(work):
    script = """for (const [n, line] of [[1, "new,CodeRange"], [2, "tick,0x1"]])
        fs.writeFileSync(`isolate-0x${n}-${process.pid}-v8.log`, `v8-version,14\\n${line}\\n`)"""
    work.perk(*AUTO, "--", need("node"), "-e", script)
    assert [log.name.split("-")[1] for log in work.folder.glob("isolate-*")] == ["0x2"]


def test_a_jvm_that_outlives_the_recording_gets_a_note(work):
    script = 'mkfifo out; "$@" >out 2>/dev/null & head -n1 out'
    done = work.perk(*AUTO, "--", "sh", "-c", script, "sh", *java(work), FOR_EVER)
    pid = int(done.stdout)
    os.kill(pid, signal.SIGKILL)
    assert f"will leave /tmp/perf-{pid}.map" in done.stderr
    assert not leftovers(pid)


def test_a_running_node_gets_advice(work):
    with running(work, *node(work), FOR_EVER) as process:
        assert "--perf-basic-prof" in watch(work, process, *AUTO)


@pytest.mark.parametrize("sign", "+-")
def test_a_running_jvm_is_asked_for_its_map(work, sign):
    with running(work, *java(work, f"-XX:{sign}PreserveFramePointer"), FOR_EVER) as process:
        watch(work, process, *AUTO, "--no-runtimes")
        assert not Path(f"/tmp/.java_pid{process.pid}").exists()
        notes = watch(work, process, *AUTO)
        assert not leftovers(process.pid)
    assert ("-XX:+PreserveFramePointer" in notes) == (sign == "-")
    found = calls_in_spin(work)
    if sign == "+":
        assert sum(MARKS.isdisjoint(stack) for stack in found) > 0.9 * len(found)
    else:
        for stack in found:
            assert any(is_honest(stack, f"spin {f} run") for f in ("heavy", "light")), stack


def test_a_jvm_that_exits_has_been_asked_in_time(work):
    with running(work, *java(work), FOR_EVER, may_end=True) as process:
        watch(work, process, *AUTO, first=UNTIL_ASKED, then="kill $0; sleep .2")
        process.wait()
    assert not leftovers(process.pid)
    calls_in_spin(work)


def test_a_map_from_after_the_recording_does_not_replace_those_asked_for(work):
    with running(work, *java(work), FOR_EVER) as process:
        watch(work, process, *AUTO)
        later = Path(f"/tmp/perf-{process.pid}.map")
        later.write_text("1000 10 later\n")
        try:
            calls_in_spin(work)
        finally:
            later.unlink()


def test_the_last_map_names_nothing_once_code_was_freed(work):
    work.run(need("javac"), "-d", ".", TESTS / "programs/ReusedCode.java")
    flags = "-Xbatch -XX:TieredStopAtLevel=1 -XX:-UseOnStackReplacement"
    flags += " -XX:SweeperThreshold=0.0001 -XX:CompileCommand=quiet"
    flags += " -XX:CompileCommand=compileonly,Early*::run -XX:CompileCommand=compileonly,Late*::run"
    # Without these two files, it cannot be asked for a map of the late code.
    go_on = """rm /tmp/hsperfdata_*/$0; sleep .1; rm /tmp/.java_pid$0; echo >/proc/$0/fd/0
        until grep -q zombie /proc/$0/status; do sleep .05; done"""
    with running(work, need("java"), *flags.split(), "ReusedCode", may_end=True) as process:
        watch(work, process, *AUTO, "-kmono", first=UNTIL_ASKED, then=go_on)
        change = int(process.stdout.readline()) / 1e9

    lines = work.perk("script", "-G", "-F", "time,ip,sym").stdout.splitlines()
    times = [float(line.partition(":")[0]) for line in lines if "Early" in line]
    assert len(times) > 100 and max(times) < change


@pytest.mark.parametrize(
    "flag, reason",
    [("-XX:+DisableAttachMechanism", "turned off"), ("-XX:-UsePerfData", "hsperfdata")],
)
def test_a_jvm_that_may_not_accept_the_signal_gets_none(work, flag, reason):
    with running(work, *java(work, flag), FOR_EVER) as process:
        assert reason in watch(work, process, *AUTO)
        assert not leftovers(process.pid)


def test_a_program_that_only_looks_like_java_gets_no_signal(work):
    program = shutil.copy(need("sh"), work / "libjvm.so")
    with running(work, program, "-c", "echo; while :; do :; done") as process:
        assert "hsperfdata" in watch(work, process, *AUTO)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")
@pytest.mark.parametrize("caller", ["framed", "small", "replaced"])
def test_a_caller_that_dotnet_skips_is_marked(work, caller):
    program = work.build("dotnet_frames.c", name="libcoreclr.so")
    assert not leftovers(int(work.perk(*AUTO, "--", program, caller).stdout))
    found = [[frame.name for frame in stack] for stack in stacks(work.perk, "perf.data")]
    shown = {tuple(names[:3]) for names in found if names[:1] == ["spin"]}
    assert shown == {("spin", caller, "run" if caller == "framed" else "[gap]")}
