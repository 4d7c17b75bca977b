"""`perk top --stdio`. The workloads make known numbers of page faults, and each one is a sample."""

import os
import platform
import re
import shutil
import signal
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from support.processes import ready, running, tell
from support.tmux import Terminal
from support.tools import BUILD, IS_EMULATED, PERK, has_library, need

FAULTS = ("-e", "page-faults:u", "-c", "1", "-n", "-E", "1000")
FRAMES = ("-O0", "-g", "-fno-omit-frame-pointer")
PAGES = 50  # of one job of attachable.c or late_jit.c

pytestmark = pytest.mark.skipif(IS_EMULATED, reason="the emulator has no perf_event_open")


@pytest.fixture(scope="module")
def toucher(shared_work):
    shared_work.need_perf_events()
    return shared_work.build("touch_pages.c", *FRAMES)


@pytest.fixture(scope="module")
def attachable(shared_work):
    shared_work.need_perf_events()
    return shared_work.build("attachable.c", *FRAMES)


def tables(output):
    return output.split("   PerfTop:")[1:]


def samples(table, name="touch"):
    return sum(map(int, re.findall(rf"% +(\d+) .*\] {re.escape(name)} *$", table, re.MULTILINE)))


def only_table(work, *words, **options):
    (table,) = tables(work.perk("top", "-d", "1000", *words, **options).stdout)
    return table


def test_hierarchy_filter_and_annotation(work, toucher):
    def table(*flags):
        return only_table(work, *FAULTS, *flags, "--", toucher, "500")

    levels = re.findall(r"^( +)[\d.]+% +(\d+) +(.*?) *$", table("-H"), re.MULTILINE)
    (outer, total, binary), (inner, count, function) = levels[:2]
    assert (binary, function) == (toucher.name, "[.] touch") and int(total) >= int(count) >= 500
    assert len(re.findall("% ", table("-f", "400").split("---\n")[1])) == 1
    assert samples(table("-g", "--no-children", "--ignore-callees", "^main$"), "main") >= 500
    if has_library("Capstone"):
        assert re.search(r"\d\d\.\d\d : +\w+: +mov", table("--sym-annotate", "touch"))


class Top:
    """A running `perk top`, whose tables are read one by one."""

    def __init__(self, process):
        self.process = process
        self.heading = ""
        self.next_table()

    def next_table(self):
        lines = [self.heading]
        while "PerfTop:" not in (line := self.process.stdout.readline()):
            assert line, self.process.stderr.read()
            lines.append(line)
        self.heading = line
        return "".join(lines)

    def wait_for(self, condition):
        deadline = time.monotonic() + 120
        while not condition(table := self.next_table()):
            assert time.monotonic() < deadline, table
        return table

    def finish(self):
        """Waits for a clean end, and returns the tables that were left."""
        rest = self.heading + self.process.stdout.read()
        assert self.process.wait() == 0, self.process.stderr.read()
        return tables(rest)


@contextmanager
def watching(work, *words):
    with running(
        work, PERK, "top", *FAULTS, "-d", "0.02", *words, stderr=subprocess.PIPE
    ) as process:
        yield Top(process)


def do_jobs(target, count):
    for _ in range(count):
        tell(target, "m")
        target.stdout.readline()


def test_layout_is_that_of_perf_top(work, toucher):
    table = only_table(work, "-e", "page-faults:u", "-c", "1", "-E", "1", toucher, 3000)
    heading, rule, _, entry = table.strip("\n").split("\n")
    assert re.fullmatch(
        r"[ \d]{8} irqs/sec  kernel: 0\.0%  exact:  0\.0% lost: 0/0 drop: 0/0 "
        r"\[1 page-faults:u\],  \(command: .*touch_pages, \d+ CPUs?\)",
        heading,
    )
    assert rule == "-" * 79
    assert re.fullmatch(r"    9\d\.\d\d%  touch_pages +\[\.\] touch", entry)


@pytest.mark.parametrize("jobs", [1, 3])
def test_each_sample_is_in_exactly_one_table_with_zero(work, toucher, jobs):
    script = f"for i in $(seq 40); do {toucher} 100; done"
    done = work.perk("top", *FAULTS, "-z", "-d", "0.01", "--jobs", jobs, "sh", "-c", script)
    assert sum(map(samples, tables(done.stdout))) == 4000
    assert "\033" not in done.stdout
    assert list(work.folder.iterdir()) == []


def test_the_default_event_finds_the_hot_function_and_leaves_no_file(work, toucher):
    program = work.build("one_hot_function.c")
    assert only_table(work, "-K", "-E", "1", program).strip().endswith("[.] hot")
    only_table(work, program, "clock")
    assert list(work.folder.iterdir()) == [program]


def test_an_eighth_fades_at_each_refresh(work, attachable):
    with ready(work, attachable, 0) as target:
        with watching(work, "-p", target.pid, "--symbols", "touch") as top:
            counts = [0]
            do_jobs(target, 1)
            while max(counts) < PAGES / 5 or counts[-1]:
                assert len(counts) < 5000
                counts.append(samples(top.next_table()))
    last_rise = max(i for i in range(1, len(counts)) if counts[i] >= counts[i - 1] * 7 / 8 + 1)
    assert counts[last_rise] > 1 and max(counts) <= PAGES
    for before, after in zip(counts[last_rise:], counts[last_rise:][1:]):
        assert abs(after - before * 7 / 8) < 1


@pytest.mark.parametrize("ending", ["exit", signal.SIGINT, signal.SIGTERM])
def test_the_last_table_has_all_until_the_end(work, attachable, ending):
    with ready(work, attachable, 0) as target:
        with watching(work, "-z", "-p", target.pid) as top:
            do_jobs(target, 3)
            if ending == "exit":
                target.stdin.close()
                target.wait()
            else:
                top.process.send_signal(ending)
            rest = top.finish()
    assert sum(map(samples, rest)) == 3 * PAGES
    assert f"(target_pid: {target.pid}," in rest[-1]


def test_a_signal_ends_the_command_too(work, toucher):
    with watching(work, "sh", "-c", "echo $$ >pid.new; mv pid.new pid; exec cat") as top:
        top.wait_for(lambda _: (work / "pid").exists())
        top.process.terminate()
        top.finish()
    assert not Path("/proc", (work / "pid").read_text().strip()).exists()


def test_a_closed_pipe_ends_it_quietly(work, toucher):
    with watching(work, "cat") as top:
        top.process.stdout.close()
        assert top.process.wait() == -signal.SIGPIPE
        assert top.process.stderr.read() == ""


def test_the_exit_status_is_the_command_s(work, toucher):
    only_table(work, *FAULTS, "sh", "-c", "exit 3", status=3)
    assert "not found" in work.perk("top", *FAULTS, "no-such-program", status=127).stderr


@pytest.mark.parametrize("mode", ["fp", "dwarf", "auto", "auto,16K"])
def test_call_graphs(work, toucher, mode):
    flags = "--no-children", "--call-graph", f"{mode},folded,0,caller,count", "--symbols", "touch"
    table = only_table(work, *FAULTS, "-m", "8M", *flags, toucher, 100)
    assert re.search(r"^100 \S*main;touch$", table, re.MULTILINE)


def blocked_time(table, place):
    """From the folded stacks of the table of blocked time."""
    blocked = table.partition("# offcpu-time\n")[2].partition("# runqueue-time\n")[0]
    return sum(map(int, re.findall(rf"^(\d+) .*\b{place}\b", blocked, re.MULTILINE)))


@pytest.mark.parametrize("delay", [0.05, 1000])
def test_blocked_time_adds_up_to_the_time_waited(work, delay):
    work.need_perf_events()
    flags = "--off-cpu", "-z", "--no-children", "--call-graph", "auto,folded,0,caller,period"
    script = f"{work.build('waits.c')} >truth"
    shown = tables(work.perk("top", *flags, "-E", 1000, "-d", delay, "sh", "-c", script).stdout)
    truth = dict(map(str.split, (work / "truth").read_text().splitlines()))
    os.kill(int(truth["child"]), signal.SIGKILL)

    long_wait = [blocked_time(table, "long_wait") for table in shown]
    assert 500e6 <= sum(long_wait) <= int(truth["long_wait"])
    assert sum(blocked_time(table, "outlive") for table in shown) >= 200e6  # it never woke
    assert not any(blocked_time(table, "compute") for table in shown)
    assert any("compute" in table for table in shown)
    if delay < 1:  # a wait shows while it lasts
        assert sum(map(bool, long_wait)) > 1


def test_every_sample_keeps_its_stack_beside_blocked_time(work, toucher):
    flags = "--off-cpu", "--no-children", "--call-graph", "auto,16K,folded,0,caller,count"
    table = only_table(work, *FAULTS, "-m", "8M", *flags, toucher, 100)
    assert re.search(r"^100 \S*main;touch$", table, re.MULTILINE)


def test_children_count_for_their_callers(work, toucher):
    table = only_table(work, *FAULTS, "-g", toucher, 3000)
    assert re.search(r"^ +9\d\.\d\d% +0\.\d\d% .*\] main$", table, re.MULTILINE)


def test_kernel_and_user_samples_can_be_hidden(work, toucher):
    assert samples(only_table(work, *FAULTS, "-K", toucher, 100)) == 100
    assert "[.]" not in only_table(work, *FAULTS, "-U", toucher, 100)
    assert "[k]" not in only_table(work, "-K", "-E", 1000, toucher, 20000)


def test_selection_and_percentages(work, toucher):
    script = f"cp {toucher} other; {toucher} 1000; ./other 3000"
    flags = *FAULTS, "--comms", "touch_pages", "--symbols", "touch"
    table = only_table(work, *flags, "sh", "-c", script)
    assert samples(table) == 1000
    assert 15 < float(re.search(r"([\d.]+)% +1000 ", table)[1]) < 25
    assert "100.00%" in only_table(work, *flags, "--percentage", "relative", "sh", "-c", script)
    table = only_table(work, *FAULTS, "-s", "comm,sym", "--percent-limit", 50, "sh", "-c", script)
    assert re.findall(r"% +(\d+) +(\w+) +\[", table) == [("3000", "other")]


def test_each_event_has_a_table(work, toucher):
    table = only_table(work, *FAULTS, "-e", "minor-faults:u", toucher, 100)
    parts = re.split(r"^# (\S+)$", table, flags=re.MULTILINE)
    assert parts[1::2] == ["page-faults:u", "minor-faults:u"]
    assert list(map(samples, parts[2::2])) == [100, 100]


@pytest.mark.parametrize("function, expected", [("main", 2000), ("printf", 0)])
def test_plugins_filter_across_refreshes(work, toucher, function, expected):
    (plugin,) = BUILD.glob("**/dlfilter-inside.so")
    flags = "-g", "--no-children", "-z", "-d", "0.01", "--dlfilter", plugin, "--dlarg", function
    script = f"for i in $(seq 20); do {toucher} 100; done"
    output = work.perk("top", *FAULTS, *flags, "sh", "-c", script).stdout
    assert sum(map(samples, tables(output))) == expected


def test_lost_samples_are_counted(work, toucher):
    table = only_table(work, *FAULTS, "-m", "1", toucher, 5000, "stop")
    lost = int(re.search(r"lost: (\d+)/\1 ", table)[1])
    if not lost and int(platform.release().split(".")[0]) < 6:
        pytest.skip("before Linux 6.0, a ring tells of a loss only with its next record")
    assert samples(table) < 5000 <= samples(table) + lost


def test_hostile_names_stay_text(work, toucher):
    name = os.fsdecode(b"a\033[2J\n\xff")
    shutil.copy(toucher, work / name)
    table = only_table(work, *FAULTS, "-s", "comm,dso,sym", work / name, 100)
    assert table.count(r"a\x1b[2J\x0a\xff") >= 3
    assert "\033" not in table and samples(table) == 100


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_a_deleted_binary_keeps_its_names(work, toucher, build_id):
    program = work.build("attachable.c", *FRAMES, f"-Wl,--build-id={build_id}")
    with watching(work, "-z", "sh", "-c", f"exec {program} 0 >out") as top:

        def holds_it():
            files = Path(f"/proc/{top.process.pid}/fd").iterdir()
            return any(str(program) in os.path.realpath(file) for file in files)

        top.wait_for(lambda _: holds_it())
        program.unlink()
        # Its tables are dropped meanwhile, so they are read again from the deleted file.
        for _ in range(25):
            top.next_table()
        tell(top.process, "m")
        top.wait_for(samples)
        top.process.stdin.close()
        top.finish()


@pytest.mark.parametrize("flags", [(), ("--off-cpu", "--no-children", "-m", "8M")])
def test_files_of_ended_processes_are_closed(work, toucher, flags):
    shutil.copy(toucher, work / "brief")
    with watching(work, "-z", *flags, "sh", "-c", "./brief 100; exec cat") as top:
        top.wait_for(samples)
        listing = need("ls"), "-l", f"/proc/{top.process.pid}/fd"
        top.wait_for(lambda _: "brief" not in work.run(*listing, status=None).stdout)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="generates x86-64 code")
def test_a_jit_s_later_functions_get_their_names(work, toucher):
    with watching(work, work.build("late_jit.c")) as top:
        for name in ("first", "second", "third"):
            tell(top.process, f"{name}\n")
            top.wait_for(lambda table: samples(table, name))
        top.process.stdin.close()
        top.finish()


def test_a_jit_with_its_own_tmp_gets_names(work, toucher):
    unshare = (need("unshare"), "-rm", "sh", "-ec")
    if work.run(*unshare, "mount -t tmpfs none /tmp", status=None).returncode:
        pytest.skip("cannot mount in a namespace")
    script = f"mount -t tmpfs none /tmp; exec ./{work.build('late_jit.c').name}"
    with watching(work, *unshare, script) as top:
        tell(top.process, "hidden\n")
        top.wait_for(lambda table: samples(table, "hidden"))
        top.process.stdin.close()
        top.finish()


def test_a_terminal_shows_one_table_that_fits(work, toucher):
    with Terminal(work, columns=50, lines=14) as terminal:
        script = f"while :; do {toucher} 500; sleep 0.02; done"
        words = "-e", "page-faults:u", "-c", "1", "-d", "0.1", "sh", "-c", script
        terminal.start(PERK, "top", "--stdio", *words)
        terminal.wait_for(r"\A\n +PerfTop:(.*\n)+-{49}\n\n( +[\d.]+% .*\n){5}")
        terminal.press("C-c")
        assert terminal.wait_for_exit() == 0


@pytest.mark.parametrize(
    "flags, message",
    [
        ("--dump-symtab", "--dump-symtab"),
        ("-d 0", "from 0.01"),
        ("-s nothing", "unknown or unsupported key 'nothing'"),
        ("-s cgroup", "-G"),
        ("--call-graph fp,sideways", "sideways"),
        ("-e page-faults/overwrite/u", "perk record"),
        ("--dlfilter ./missing.so", "missing.so"),
    ],
)
def test_refusals_come_before_the_command_runs(work, toucher, flags, message):
    assert message in work.perk_error("top", *flags.split(), "--", "touch", "ran")
    assert not (work / "ran").exists()
