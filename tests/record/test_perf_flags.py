"""The flags that tools pass to `perf record` have perf's effect."""

import os
import re
import subprocess
import sys

import pytest

from support.tools import PERK, need

FAULTS = ("-e", "page-faults:u", "-c", "1")


@pytest.fixture(autouse=True)
def allowed(work):
    work.need_perf_events()


def attr(work, *words):
    work.perk("record", *FAULTS, *words, "true")
    return work.perf("evlist", "-v").stdout.splitlines()[0]


def need_tracepoints(work):
    if work.perf("stat", "-e", "syscalls:sys_enter_write", "true", status=None).returncode:
        pytest.skip("tracepoints are out of reach")


def test_per_thread_leaves_out_children(work):
    def names(*flags):
        work.perk("record", *FAULTS, *flags, "sh", "-c", "cat /dev/null; :")
        return set(work.perf("script", "-F", "comm").stdout.split())

    assert (names(), names("--per-thread")) == ({"sh", "cat"}, {"sh"})


@pytest.mark.parametrize(
    "flags, setting, is_set",
    [
        ("--data-mmap", "mmap_data: 1", True),
        ("-d --no-data-mmap", "mmap_data: 1", False),
        ("--sample-mem-info", "DATA_SRC", True),
        ("--sample-mem-info", "ADDR", False),
        ("--no-buffering", "wakeup_watermark }: 1", True),
    ],
)
def test_settings(work, flags, setting, is_set):
    assert (setting in attr(work, *flags.split())) == is_set


def test_flags_for_the_insides_of_perf_change_nothing(work):
    flags = "--aio --affinity node --mmap-flush 1M --num-thread-synthesize 2"
    assert attr(work, *flags.split(), "--proc-map-timeout", 9, "--off-cpu-thresh", 1) == attr(work)
    assert work.perk("record", "-h").stdout.count("no effect: ") == 6


# The command waits until perk has so many threads that drain, and prints where each may run.
PLACES = """
until [ $(grep -lx perk-pump /proc/$PPID/task/*/comm | wc -l) -ge $1 ]; do sleep 0.01; done
for name in $(grep -lx perk-pump /proc/$PPID/task/*/comm); do
    sed -n 's/^Cpus_allowed_list:.//p' ${name%comm}status
done
"""


@pytest.mark.parametrize(
    "spec, places",
    [
        ("", ["0", "1"]),
        ("=core", ["0", "1"]),
        ("=package", ["0-1"]),
        ("=numa", ["0", "1"]),
        ("=0-1,9999/1", ["1"]),
        ("=0/1:1/0-1", ["0-1", "1"]),
    ],
)
def test_threads_run_where_they_are_told(work, spec, places):
    if not {0, 1} <= os.sched_getaffinity(0):
        pytest.skip("needs CPUs 0 and 1")
    cpus = work / "sys/devices/system/cpu"
    files = {"online": "0-1"}
    for cpu in 0, 1:
        files[f"cpu{cpu}/topology/thread_siblings_list"] = cpu
        files[f"cpu{cpu}/topology/core_siblings_list"] = "0-1"
        files[f"cpu{cpu}/node{cpu}/cpulist"] = cpu
    for name, line in files.items():
        (cpus / name).parent.mkdir(parents=True, exist_ok=True)
        (cpus / name).write_text(f"{line}\n")
    command = ("sh", "-c", PLACES, "sh", len(places))
    done = work.perk(
        "record", f"--threads{spec}", *FAULTS, *command, env={"SYSFS_PATH": work / "sys"}
    )
    assert sorted(done.stdout.split()) == places


@pytest.mark.parametrize("spec", ["cpu", "0/0"])
def test_threads_lose_no_sample_of_any_cpu(work, spec):
    touch = "import mmap, os\nfor cpu in sorted(os.sched_getaffinity(0))[:2] * 2:\n"
    touch += " os.sched_setaffinity(0, [cpu]); pages = mmap.mmap(-1, 3000 << 12)\n"
    touch += " for page in range(3000): pages[page << 12] = 1"
    flags = ("-e", "page-faults:u", "-c", 1, f"--threads={spec}")
    said = work.perk("record", *flags, sys.executable, "-c", touch).stderr
    rows = work.perf("script", "-F", "comm").stdout.split()
    assert "lost" not in said and len(rows) > 6000 * min(2, len(os.sched_getaffinity(0)))
    assert len(set(rows)) == 1


@pytest.mark.parametrize(
    "spec, message",
    [("socket", "not cpu, core"), ("0/0:0/0", "drain CPU 0"), ("0/9999", "no CPU that is online")],
)
def test_a_wrong_spec_of_threads_is_refused(work, spec, message):
    assert message in work.perk_error("record", f"--threads={spec}", "true")


def test_verbose_shows_what_was_opened(work):
    said = work.perk("record", "-v", "-m", "64K", *FAULTS, "-d", "true").stderr
    assert re.search(r"sample_type: \S+", work.perf("evlist", "-v").stdout)[0] in said
    assert "64 KiB" in said


def test_a_dry_run_checks_and_runs_nothing(work):
    work.perk("record", "--dry-run", "-e", "cpu-clock", "touch", "ran")
    work.perk("record", "--dry-run")
    assert not (work / "ran").exists() and not (work / "perf.data").exists()
    assert "no-such" in work.perk_error("record", "--dry-run", "-e", "no-such")


@pytest.mark.parametrize("kinds", ["no", "task", "mmap", "cgroup", "all", "task,cgroup"])
def test_synth_describes_what_perf_does(work, kinds):
    def described():
        text = work.perf("script", "--show-task-events", "--show-mmap-events").stdout
        return {kind for kind in ("COMM", "MMAP2") if re.search(f"{kind}.*{pid}", text)}

    options = {"env": {}, "stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([need("cat")], bufsize=0, **options) as cat:
        cat.stdin.write(b"\n")
        cat.stdout.readline()
        pid = cat.pid
        work.perf_record(*FAULTS, f"--synth={kinds}", "-p", pid, "true")
        expected = described()
        work.perk("record", *FAULTS, f"--synth={kinds}", "-p", pid, "true")
        assert described() == expected
    assert bool(expected) == (kinds not in ("no", "cgroup"))


def test_real_time_is_for_the_recorder_alone(work):
    if work.run(need("chrt"), "-f", "3", "true", status=None).returncode:
        assert "CAP_SYS_NICE" in work.perk_error("record", "-r", "3", "true")
        return
    done = work.perk("record", *FAULTS, "-r", "3", "sh", "-c", "chrt -p $PPID; chrt -p $$")
    assert re.findall(r": (\S+)", done.stdout) == ["SCHED_FIFO", "3", "SCHED_OTHER", "0"]


def test_exclude_perf_leaves_out_the_recorder(work):
    """perk is told to record its own process, whose pid the shell has first."""
    need_tracepoints(work)

    def own_calls(flag):
        events = f"-e raw_syscalls:sys_enter {flag}"
        script = f'exec setsid "$0" record -o out {events} -t $$ sleep 0.2'
        work.run("sh", "-c", script, PERK)
        return len(work.perf("script", "-i", "out").stdout.splitlines())

    assert own_calls("") > own_calls("--exclude-perf") == 0
    assert "must follow" in work.perk_error("record", "--exclude-perf", "true")
