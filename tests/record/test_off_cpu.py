"""--off-cpu, against a program that times its own waits."""

import os
import shutil
import signal
import tempfile
from collections import Counter
from pathlib import Path

import pytest

from support.flames import STACKS, draw, read_picture, totals
from support.tools import PERK, Workspace

NOBODY = 65534
MS = 1_000_000
PARANOID = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())
PLACES = ("long_wait", "naps", "outlive", "compute")
needs_kernel = pytest.mark.skipif(os.geteuid() != 0 and PARANOID > 1, reason="needs privilege")


def truth_of(done):
    """What the program printed. Its child has served its purpose by now."""
    truth = {name: int(value) for name, value in map(str.split, done.stdout.splitlines())}
    os.kill(truth.pop("child"), signal.SIGKILL)
    return truth


def blocked_time(run):
    """Nanoseconds for each place of waits.c, and under None for all else."""
    text = run("script", "-f", "-i", "perf.data", "-F", "period,event,ip,sym").stdout
    blocked = Counter()
    for words in map(str.split, text.split("\n\n")):
        if words[1:2] == ["offcpu-time:"]:
            blocked[next((place for place in PLACES if place in words), None)] += int(words[0])
    return blocked


@needs_kernel
@pytest.mark.parametrize("mode", [(), ("--call-graph", "dwarf")])
def test_periods_are_the_time_waited(work, mode):
    work.need_perf_events()
    truth = truth_of(work.perk("record", "--off-cpu", *mode, work.build("waits.c")))
    blocked = blocked_time(work.perf)
    assert blocked == blocked_time(work.perk)
    assert 590 * MS <= blocked["long_wait"] <= truth["long_wait"]
    assert 80 * MS <= blocked["naps"] <= truth["naps"]
    assert blocked["outlive"] >= 200 * MS  # it never woke
    assert "SWITCH" not in work.perf("report", "--stats").stdout


@needs_kernel
def test_frame_pointers_and_preemption(work):
    work.need_perf_events()
    program = work.build("waits.c", "-O0")
    cpu = min(os.sched_getaffinity(0))
    both = f"taskset -c {cpu} {program} >first & taskset -c {cpu} {program}; wait; cat first"
    done = work.perk("record", "--off-cpu", "-g", "sh", "-c", both)
    for line in done.stdout.splitlines():
        if line.startswith("child"):
            os.kill(int(line.split()[1]), signal.SIGKILL)
    blocked = blocked_time(work.perf)
    assert blocked.total() >= 2 * 600 * MS and "compute" not in blocked


def test_unprivileged_user_gets_all_the_time_and_the_stacks_of_long_waits(work):
    if PARANOID != 2:
        pytest.skip("kernel.perf_event_paranoid is not 2")
    user = {} if os.geteuid() else {"user": NOBODY, "group": NOBODY, "extra_groups": []}
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as output:
        os.chmod(folder, 0o777)
        shutil.copy(PERK, folder)
        shutil.copy(work.build("waits.c"), folder)
        shared = Workspace(Path(folder))
        done = shared.run("./perk", "record", "--off-cpu", "./waits", stdout=output, **user)
        output.seek(0)
        done.stdout = output.read()
        truth = truth_of(done)
        blocked = blocked_time(shared.perf)
    assert "perf_event_paranoid to 1" in done.stderr
    assert 590 * MS <= blocked["long_wait"] <= truth["long_wait"]
    assert blocked["naps"] <= truth["naps"] and blocked["naps"] + blocked[None] >= 80 * MS
    assert blocked["outlive"] >= 200 * MS


def test_flame_graph_adds_blocked_to_running_time(work):
    waiting = {("app", "main", "read"): [3000]}
    events = {"cpu-clock": STACKS, "offcpu-time": waiting}
    assert "drawing only" not in draw(work, "out.svg", events=events).stderr
    frames = read_picture(work / "out.svg")
    both = totals(STACKS | {("app", "[blocked]", "main", "read"): [3000]})
    expected = {path: period * 1200 / 4000 for path, period in both.items()}
    assert {path: width for path, (width, _) in frames.items()} == pytest.approx(expected)
    assert "\nblocked in " in frames["app", "[blocked]", "main"][1]
    assert "\nfunction in " in frames["app", "main"][1]

    draw(work, "out.svg", "--event", "cpu-clock", events=events)
    assert set(read_picture(work / "out.svg")) == set(totals(STACKS))


def test_blocked_time_is_not_added_to_counts(work):
    events = {"page-faults": STACKS, "offcpu-time": {("app", "read"): [3000]}}
    assert "drawing only page-faults" in draw(work, "out.svg", events=events).stderr
    assert set(read_picture(work / "out.svg")) == set(totals(STACKS))


def test_flame_graph_of_a_command(work):
    work.need_perf_events()
    truth_of(work.perk("flamegraph", "--off-cpu", "-o", "out.svg", "--", work.build("waits.c")))
    drawn = {path[-1]: "[blocked]" in path for path in read_picture(work / "out.svg")}
    assert drawn["outlive"] and not drawn["compute"]


def test_snapshot_holds_the_part_of_a_wait_that_is_in_its_window(work):
    work.need_perf_events()
    truth_of(work.perk("record", "--off-cpu", "--last", "150ms", work.build("waits.c")))
    blocked = blocked_time(work.perf)
    assert blocked["outlive"] == 150 * MS and "long_wait" not in blocked


def test_thread_that_was_blocked_before_recording_counts(work):
    work.need_perf_events()
    child = int(work.run(work.build("waits.c")).stdout.split()[1])
    try:
        work.perk("record", "--off-cpu", "-p", child, "sleep", "0.5")
    finally:
        os.kill(child, signal.SIGKILL)
    blocked = blocked_time(work.perf)
    assert set(blocked) == {"outlive"} and blocked["outlive"] >= 500 * MS
