"""Snapshots and rotation. The workload numbers its samples, so what a file must hold is known."""

import contextlib
import os
import re
import resource
import signal
import subprocess
import time
from pathlib import Path

import pytest

from support.tools import BUILD, PERK, need

AREA = 0x2000000000
PAGE = resource.getpagesize()
FAULTS = ("-e", "page-faults:u", "-c", "1", "-d")


@pytest.fixture(scope="module")
def program(shared_work):
    shared_work.need_perf_events()
    return shared_work.build("flight_workload.c", "-O1", "-g", name="flight")


class Recording:
    def __init__(self, work, flags, command):
        self.work = work
        commands, self.commands = os.pipe()
        self.answers, answers = os.pipe()
        self.process = subprocess.Popen(
            [PERK, "record", *flags, "--control", f"fd:{commands},{answers}", "--", *command],
            cwd=work.folder,
            env=work.environment,
            pass_fds=(commands, answers),
            text=True,
            **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE),
        )
        os.close(commands)
        os.close(answers)
        self.pid = self.tell("pid")

    def tell(self, line):
        """Returns the answer, which is mostly how many samples the workload has made."""
        print(line, file=self.process.stdin, flush=True)
        return int(self.process.stdout.readline())

    def control(self, command, answer=b"ack\n\0"):
        os.write(self.commands, f"{command}\n".encode())
        assert os.read(self.answers, 5) == answer

    def snapshot(self):
        self.control("snapshot")
        return dumps(self.work)[-1]

    def next_dump(self):
        for line in self.process.stderr:
            if match := re.fullmatch(r"\[ perf record: Dump (perf\.data\.\d{16}) \]\n", line):
                return self.work / match[1]
        pytest.fail("the recorder ended without a dump")


@contextlib.contextmanager
def recording(work, program, *flags, events=FAULTS, one_cpu=False):
    pin = (need("taskset"), "-c", str(min(os.sched_getaffinity(0)))) if one_cpu else ()
    running = Recording(work, (*events, *flags), (*pin, program))
    try:
        yield running
    finally:
        running.notes = running.process.communicate(timeout=60)[1]
        os.close(running.commands)
        os.close(running.answers)
    assert running.process.returncode == 0 and "Sanitizer" not in running.notes, running.notes


def outputs(work):
    return [path for path in work.folder.iterdir() if path.name != ".cache"]


def dumps(work):
    return sorted(work.folder.glob("perf.data.2*"))


def samples(work, path, tool="perk", *flags):
    """(number, thread's name) for each of the workload's own faults, all of which are named."""
    done = getattr(work, tool)("script", "-G", "-i", path, "-F", "comm,addr,ip,sym", *flags)
    assert "out of order" not in done.stderr
    rows = [line.split() for line in done.stdout.splitlines()]
    own = [row for row in rows if 0 <= int(row[1], 16) - AREA < 1 << 34]
    assert {row[-1] for row in own} <= {"touch"}
    return [((int(row[1], 16) - AREA) // PAGE, row[0]) for row in own]


def numbers(work, *paths):
    return [number for path in paths for number, _ in samples(work, path)]


@pytest.mark.parametrize("kind", ["children", "execs", "threads"])
def test_tasks_that_have_exited_keep_their_names_after_many_wraps(work, program, kind):
    with recording(work, program, "--overwrite", "-m", "32K", one_cpu=True) as running:
        running.tell("touch 9000")
        total = running.tell(f"{kind} 300")
        assert outputs(work) == []
        path = running.snapshot()
    found = samples(work, path, "perf")
    assert found == samples(work, path)
    assert 9 <= len(found) < 900
    assert found == [(n, f"n{n - n % 3}") for n in range(total - len(found), total)]


def test_a_snapshot_has_no_records_of_tasks_that_it_does_not_need(work, program):
    with recording(work, program, "--overwrite", "-m", "16K", one_cpu=True) as running:
        running.snapshot()
        running.tell("execs 100")
        running.control("ping")
        running.tell("touch 2000")
        running.control("ping")
        path = running.snapshot()
    shown = work.perf("script", "-i", path, "--show-task-events", "--show-mmap-events").stdout
    assert "PERF_RECORD_FORK" not in shown and shown.count("PERF_RECORD_MMAP") < 50
    assert {name for _, name in samples(work, path, "perf")} == {"flight"}


def test_a_long_line_of_forks_is_not_kept_whole(work, program):
    events = ("-e", "page-faults:u", "-c1", "-d", "--last", "1h", "-m", "4K")
    with recording(work, program, events=events, one_cpu=True) as running:
        running.tell("heirs 600")
        running.snapshot()
        path = running.snapshot()
    assert work.perf("script", "-i", path, "--show-task-events").stdout.count("_FORK") < 200
    for tool in ("perf", "perk"):
        assert samples(work, path, tool) == [(n, "founder") for n in range(3)]


def test_snapshots_repeat_nothing_and_none_is_empty(work, program):
    with recording(work, program, "--overwrite", "--switch-output") as running:
        running.tell("touch 10")
        running.process.send_signal(signal.SIGUSR2)
        first = running.next_dump()
        running.tell("touch 5")
        running.control("disable")
        second = running.snapshot()
        running.control("snapshot")
    assert dumps(work) == [first, second] and not (work / "perf.data").exists()
    assert [numbers(work, path) for path in (first, second)] == [[*range(10)], [*range(10, 15)]]


@pytest.mark.statistical
@pytest.mark.parametrize("stacks", [(), ("--call-graph", "auto,512")])
def test_last_holds_its_window_even_where_two_overlap(work, program, stacks):
    with recording(work, program, "--last", "1s", *stacks) as running:
        running.tell("children 5")
        time.sleep(1.05)
        start = time.monotonic()
        running.tell("children 2")
        first = running.snapshot()
        running.tell("touch 4")
        second = running.snapshot()
        assert time.monotonic() - start < 1, "the machine is too busy to tell"
    children = [(n, f"n{n - n % 3}") for n in range(15, 21)]
    assert samples(work, first, "perf") == children
    assert samples(work, second, "perf") == children + [(n, "flight") for n in range(21, 25)]
    assert "too small" not in running.notes


def test_a_ring_that_is_too_small_for_last_is_reported(work, program):
    with recording(work, program, "--last", "1m", "-m", "16K") as running:
        running.tell("touch 2000")
    assert "too small for --last" in running.notes
    assert numbers(work, work / "perf.data")[-1] == 1999


@pytest.mark.parametrize("flags", [("=5ms",), ("=16K",), ("=5ms", "-z")])
def test_rotation_loses_and_repeats_no_sample(work, program, flags):
    with recording(work, program, "--switch-output" + flags[0], *flags[1:]) as running:
        for _ in range(4):
            total = running.tell("execs 6")
            time.sleep(0.005)
            running.control("ping")
    assert len(dumps(work)) > 1 and not (work / "perf.data").exists()
    found = [sample for path in dumps(work) for sample in samples(work, path)]
    assert sorted(found) == [(n, f"n{n - n % 3}") for n in range(total)]
    last = max(dumps(work)[1:], key=lambda path: path.stat().st_size)
    assert samples(work, last, "perf") == samples(work, last)


@pytest.mark.parametrize("flags, fewest", [((), 20), (("--overwrite", "-m", "16K"), 19)])
def test_each_file_counts_a_group_from_its_own_start(work, program, flags, fewest):
    events = ("-e", "{page-faults,minor-faults}:uS", "-c1")
    with recording(work, program, *flags, events=events, one_cpu=True) as running:
        running.tell("touch 1000")
        running.snapshot()
        running.tell("touch 20")
        path = running.snapshot()
    for tool in (work.perk, work.perf):
        text = tool("script", "-i", path, "-F", "period,event,ip,sym").stdout
        periods = re.findall(r"(\d+) +page-faults.* touch\n", text)
        assert set(periods) == {"1"} and fewest <= len(periods) <= 20
        assert max(map(int, re.findall(r"(\d+) +minor-faults", text))) == 1


def test_only_the_newest_files_stay(work, program):
    with recording(work, program, "--switch-max-files", "2") as running:
        for _ in range(5):
            running.tell("touch 1")
            running.snapshot()
    assert numbers(work, *dumps(work)) == [3, 4]


@pytest.mark.parametrize("stacks", [(), ("--call-graph", "auto,512")])
def test_an_event_is_a_trigger_and_is_not_recorded(work, stacks):
    work.need_perf_events()
    program = work.build("flight_workload.c", "-O1", "-no-pie")
    address = re.search(r"(\w+) B trigger", work.run(need("nm"), program).stdout)[1]
    flags = ("--overwrite", "--switch-output-event", f"mem:0x{address}:w:u", *stacks)
    with recording(work, program, *flags) as running:
        running.tell("touch 7")
        running.tell("trigger")
        path = running.next_dump()
    assert numbers(work, path) == [*range(7)]
    assert "mem:" not in work.perf("evlist", "-i", path).stdout


def test_events_can_overwrite_one_by_one(work, program):
    events = ("-e", "page-faults/overwrite,name=newest/u,page-faults/name=all/u", "-c1", "-d")
    with recording(work, program, "-m", "64K", events=events, one_cpu=True) as running:
        for _ in range(20):
            total = running.tell("touch 200")
            running.control("ping")
        path = running.snapshot()
    rows = [
        row.split()
        for row in work.perf("script", "-i", path, "-F", "event,addr").stdout.splitlines()
    ]
    own = [(name, (int(address, 16) - AREA) // PAGE) for name, address in rows]
    own = [(name, number) for name, number in own if 0 <= number < total]
    newest = [number for name, number in own if name == "newest:"]
    assert [number for name, number in own if name == "all:"] == [*range(total)]
    assert 500 < len(newest) < 2000 and newest == [*range(total - len(newest), total)]


def test_disabled_events_miss_samples_but_not_names(work, program):
    with recording(work, program, "-D", "-1") as running:
        running.tell("touch 3")
        running.control("enable")
        running.tell("execs 1")
        running.control("disable")
        running.tell("execs 1")
        running.control("enable page-faults:u")
        running.tell("touch 1")
        running.control("fly", answer=b"err\n\0")
        running.control("stop")
        found = samples(work, work / "perf.data")
    assert found == [(3, "n3"), (4, "n3"), (5, "n3"), (9, "flight")]


def wait_until_the_command_is_blocked(running):
    try:
        while Path(f"/proc/{running.pid}/syscall").read_text().startswith("running"):
            time.sleep(0.01)
    except PermissionError:
        pytest.skip("needs the right to debug a process")


def test_waits_count_only_while_events_are_enabled(work, program):
    least = most = 0
    with recording(work, program, "--off-cpu", "-D", "-1") as running:
        for _ in range(2):
            wait_until_the_command_is_blocked(running)
            most -= time.monotonic_ns()
            running.control("enable")
            least -= time.monotonic_ns()
            time.sleep(0.05)
            least += time.monotonic_ns()
            running.control("disable")
            most += time.monotonic_ns()
            time.sleep(0.2)
            running.snapshot()
            running.tell("touch 1")
    text = "".join(work.perf("script", "-i", p, "-F", "period,event").stdout for p in dumps(work))
    assert least <= sum(map(int, re.findall(r"(\d+) +offcpu-time", text))) <= most
    assert not (work / "perf.data").exists()


@pytest.mark.parametrize("flags", [(), ("--overwrite",)])
def test_timestamp_filename(work, program, flags):
    before = time.strftime("%Y%m%d%H%M%S")
    work.environment |= {name: os.environ[name] for name in {"TZ"} & set(os.environ)}
    done = work.perk("record", *FAULTS, "--timestamp-filename", *flags, program, input="touch 3")
    (path,) = outputs(work)
    assert before <= path.suffix[1:-2] <= time.strftime("%Y%m%d%H%M%S")
    assert f"[ perf record: Dump {path.name} ]" in done.stderr
    assert samples(work, path, "perf") == [(n, "flight") for n in range(3)]


def test_control_through_fifos(work):
    work.need_perf_events()
    os.mkfifo(work / "ctl")
    os.mkfifo(work / "ack")
    script = "echo snapshot >ctl; head -c 3 ack; ls perf.data.* >seen"
    done = work.perk("record", *FAULTS, "--overwrite", "--control=fifo:ctl,ack", "sh", "-c", script)
    assert done.stdout == "ack" and (work / "seen").read_text() == dumps(work)[0].name + "\n"


@pytest.mark.parametrize(
    "flags, cause",
    [
        ("--last 10", "not a time"),
        ("--last 0s", "from 1ms"),
        ("--switch-output=soon", "not 'signal'"),
        ("--switch-output=1G --overwrite", "does not grow"),
        ("--switch-output -o -", "pipe"),
        ("--switch-max-files 3", "needs --switch-output"),
        ("--last 1s -e cs/no-overwrite/", "for all events"),
        ("--control fifo:missing", "mkfifo"),
        ("--control fd:99", "not open"),
        ("--overwrite -o missing/perf.data", "missing"),
    ],
)
def test_what_cannot_work_is_refused_before_the_command_runs(work, flags, cause):
    work.need_perf_events()
    assert cause in work.perk_error("record", *flags.split(), "touch", "ran")
    assert outputs(work) == []


def test_a_service_saves_its_slow_request(work):
    work.need_perf_events()
    printed = work.run(BUILD / "examples/slow_request").stdout
    count = int(re.fullmatch(r"slow-700\.data: (\d+) samples\n", printed)[1])
    for tool in (work.perk, work.perf):
        lines = tool("script", "-G", "-i", "slow-700.data", "-F", "time,ip,sym").stdout.splitlines()
        times = [float(line.split(":")[0]) for line in lines]
        assert len(lines) == count and times[-1] - times[0] <= 0.3
        assert any(line.endswith(" rebuild_cache") for line in lines)
