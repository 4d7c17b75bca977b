"""`perk stat` on the real kernel: exact counts, targets, timing flags, endings and errors."""

import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
from support.tools import PERK, need

WRITES = ["-e", "syscalls:sys_enter_write", "--filter", "fd == 9"]
NOBODY = 65534


@pytest.fixture(autouse=True)
def allowed(work):
    work.need_perf_events()


@pytest.fixture
def writer(work):
    if work.perf("stat", *WRITES, "true", status=None).returncode:
        pytest.skip("this user cannot count tracepoints")
    return work.build("stat_workload.c", "-O2", "-no-pie")


def parse(text):
    return [line.strip().split(",") for line in text.splitlines() if line and line[0] != "#"]


def rows(work, *words, **options):
    return parse(work.perk("stat", "-x,", *words, **options).stderr)


@contextlib.contextmanager
def started(work, *words):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    words = [str(word) for word in words]
    with subprocess.Popen(words, env=work.environment, text=True, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def test_counts_writes_exactly(work, writer):
    assert rows(work, *WRITES, writer, 1234)[0][0] == "1234"


def test_counts_breakpoint_hits_exactly(work, writer):
    address = re.search(r"(\w+) B watched", work.run(need("nm"), writer).stdout)[1]
    event = f"mem:0x{address}/8:w:u"
    if "not supported" in work.perf("stat", "-e", event, "true", status=None).stderr:
        pytest.skip("this machine has no breakpoints")
    assert rows(work, "-e", event, writer, 321)[0][0] == "321"


def test_a_uprobe_follows_threads_beside_a_tracepoint(work, writer):
    if os.geteuid() or not Path("/sys/bus/event_source/devices/uprobe").exists():
        pytest.skip("uprobes need root, and a kernel that has them")
    text = work.perk("stat", "-e", f"uprobe:{writer}:work", *WRITES, writer, 10, 3).stderr
    assert re.findall(r"^ +(\d+) +[us]", text, re.M) == ["3", "30"]


def test_follows_threads_unless_told_not_to(work, writer):
    assert rows(work, *WRITES, writer, 100, 3)[0][0] == "300"
    assert rows(work, "-i", *WRITES, writer, 100, 3)[0][0] == "100"


def test_a_group_counts_beside_a_missing_member(work, writer):
    group = rows(
        work, "-e", "{software/config=999/,page-faults,syscalls:sys_enter_write}", writer, 7
    )
    assert [group[0][0], group[2][0]] == ["<not supported>", "7"]


@pytest.mark.parametrize(
    "flags, expected",
    [(["-p"], ["150"]), (["-t"], ["50"]), (["--per-thread", "-p"], ["50"] * 3)],
)
def test_attaches_and_ends_with_the_process(work, writer, flags, expected):
    with started(work, writer, 50, 3) as target:
        target.stdout.readline()
        twice = f"{target.pid},{target.pid}"
        with started(
            work, PERK, "stat", "-x,", *WRITES, "-I10", "--summary", *flags, twice
        ) as stat:
            stat.stderr.readline()
            target.stdin.close()
            summary = [row for row in parse(stat.stderr.read()) if row[0] == "summary"]
            assert stat.wait() == 0
    assert [row[-7] for row in summary] == expected


def test_repeats_give_the_mean_and_its_standard_error(work, writer):
    (work / "n").write_text("0")
    grow = "echo $(($(cat n) + 100)) > n"
    row = rows(work, "-r3", "--pre", grow, *WRITES, "sh", "-c", f"read n < n; exec {writer} $n")[0]
    assert (row[0], row[3]) == ("200", f"{100 * (100 / 3**0.5) / 200:.2f}%")


def test_intervals_add_up(work, writer):
    script = f"{writer} 30; until test -s log; do sleep 0.01; done; {writer} 12"
    work.perk("stat", "-x,", "-olog", "-I20", "--summary", *WRITES, "sh", "-c", script)
    *intervals, summary = parse((work / "log").read_text())
    assert len(intervals) > 1
    assert sum(int(row[1]) for row in intervals if row[1].isdigit()) == int(summary[1]) == 42


def test_interval_count_and_timeout_end_an_attachment(work):
    attach = ["-e", "task-clock", "-p", os.getpid()]
    assert len(rows(work, *attach, "-I5", "--interval-count", 3)) == 3
    assert len(rows(work, *attach, "--timeout", 10)) == 1


def test_a_delay_leaves_out_the_start(work, writer):
    assert rows(work, "-D", 600000, *WRITES, writer, 9)[0][0] == "<not counted>"
    # The first interval is printed once counting has begun.
    script = f"until test -s log; do sleep 0.01; done; {writer} 5"
    work.perk("stat", "-x,", "-olog", "-D10", "-I10", "--summary", *WRITES, "sh", "-c", script)
    assert parse((work / "log").read_text())[-1][1] == "5"


def test_a_timeout_ends_the_command(work):
    assert "seconds time elapsed" in work.perk("stat", "--timeout", 20, "sleep", 1000).stderr


@pytest.mark.parametrize("script, status", [("exit 7", 7), ("kill -USR1 $$", -signal.SIGUSR1)])
def test_ends_as_the_command_did(work, script, status):
    assert "task-clock" in work.perk("stat", "sh", "-c", script, status=status).stderr


@pytest.mark.parametrize("words", [["-r100", "sleep", "1000"], ["-p", str(os.getpid())]])
def test_ctrl_c_prints_the_counts(work, words):
    with started(work, PERK, "stat", "-e", "task-clock", *words) as stat:
        while "perf_event" not in work.run("ls", "-l", f"/proc/{stat.pid}/fd", status=None).stdout:
            assert stat.poll() is None
            time.sleep(0.02)
        stat.send_signal(signal.SIGINT)
        assert "seconds time elapsed" in stat.stderr.read()
        assert stat.wait() == -signal.SIGINT


def test_output_is_replaced_only_on_success(work):
    (work / "log").write_text("earlier\n")
    assert "not found" in work.perk("stat", "-olog", "no-such-program", status=127).stderr
    assert (work / "log").read_text() == "earlier\n"
    work.perk("stat", "-olog", "--append", "true")
    assert (work / "log").read_text().startswith("earlier\n# started on ")
    work.perk("stat", "-olog", "true")
    assert (work / "log").read_text().startswith("# started on ")
    assert "time elapsed" in work.perk("stat", "--log-fd", 1, "-n", "true").stdout


def test_names_stay_text(work):
    program = shutil.copy(need("cat"), work / 'a"\\\x1b')
    with started(work, program) as target:
        done = work.perk("stat", "-j", "-etask-clock", "--per-thread", "-p", target.pid, "true")
    assert json.loads(done.stderr)["thread"] == f'a"\\\\x1b-{target.pid}'


def test_numbers_keep_their_form_in_a_german_locale(work):
    if work.run(need("localedef"), "-i", "de_DE", "-c", work / "de_DE", status=None).returncode:
        pytest.skip("the sources of locales are not installed")
    # glibc's newlocale() leaks its copy of LOCPATH.
    german = {"LOCPATH": str(work.folder), "LC_ALL": "de_DE", "LSAN_OPTIONS": "detect_leaks=0"}
    assert re.fullmatch(r"\d+\.\d\d", rows(work, "-etask-clock", "true", env=german)[0][0])
    command = ["-e", "task-clock,duration_time", "true"]
    assert re.search(r"\d,\d{3} ns", work.perk("stat", *command, env=german).stderr)
    plain = work.perk("stat", "--no-big-num", *command, env=german).stderr
    assert not re.search(r"\d,\d", plain)


def test_says_when_it_sees_user_space_only(work):
    if Path("/proc/sys/kernel/perf_event_paranoid").read_text().strip() != "2":
        pytest.skip("kernel.perf_event_paranoid is not 2")
    user = {"user": NOBODY, "group": NOBODY} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        perk = shutil.copy(PERK, folder)
        text = work.run(perk, "stat", "sleep", 0.01, **user).stderr
    assert re.search(r"<not counted> +context-switches:u", text)
    assert re.search(r"[1-9]\d* +page-faults:u", text)
    assert "user space only" in text


@pytest.mark.parametrize(
    "flags, message",
    [
        ("-p 2147483647", "there is no process 2147483647"),
        ("-t x", "not a thread id"),
        ("-C 60000", "not online"),
        ("-C 1-", "not a CPU"),
        ("-u no-such-user", "there is no user"),
        ("-e cs -G no-such-group", "cgroup"),
        ("-e cs -G a,b", "more cgroups"),
        ("-A", "need -a or -C"),
        ("--per-thread", "needs -p"),
        ("-x, -j", "either"),
        ("--interval-count 2", "needs -I"),
        ("-I -5", "milliseconds"),
        ("--log-fd 77", "not a descriptor"),
        ("--pre false", "'false' failed"),
        ("--iostat", "--iostat"),
    ],
)
def test_refuses_before_it_runs_the_command(work, flags, message):
    assert message in work.perk_error("stat", *flags.split(), "touch", "ran")
    assert not (work / "ran").exists()


def controlled(work, *steps):
    """A script that gives each command and awaits its answer, and runs each other step."""
    for name in "commands", "acks":
        os.mkfifo(work / name)
    tell = "echo '{}' >commands; head -c5 acks | tr -d '\\0' >>answers"
    script = "; ".join(step if "/" in step else tell.format(step) for step in steps)
    return "--control", "fifo:commands,acks", "sh", "-c", script


def test_control_counts_only_while_enabled(work, writer):
    steps = f"{writer} 1", "enable", f"{writer} 20", "disable", f"{writer} 300", "ping", "nonsense"
    steps += f"enable {WRITES[1]}", f"{writer} 4000"
    found = rows(work, "--no-scale", "-D", "-1", *WRITES, *controlled(work, *steps))
    assert found[0][0] == "4020"
    assert (work / "answers").read_text().split() == ["ack", "ack", "ack", "err", "ack"]
    assert "needs --control" in work.perk_error("stat", "-D", "-1", "true")


def test_control_stops(work, writer):
    script = f"{writer} 5; echo stop >commands; exec sleep 200"
    assert rows(work, *WRITES, *controlled(work)[:-1], script)[0][0] == "5"
