"""wall-time, idle waits, wakers and parallelism, on made-up recordings and on a real one."""

import os
import re
from collections import Counter
from pathlib import Path

import pytest

from support.browser import Chromium
from support.flames import PID, known_names, read_picture
from support.perfdata import FREQUENCY, PerfData
from support.stories import (
    BETWEEN_SAMPLES,
    MS,
    SWITCHES_LOST,
    Story,
    report_flags,
    sums_of,
    write_parallel_run,
)

PARANOID = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())
needs_kernel = pytest.mark.skipif(os.geteuid() != 0 and PARANOID > 1, reason="needs privilege")


@pytest.fixture
def story(work):
    made = Story(work)
    made.add("app", "runnable", 30, "main work")
    for _ in range(20):
        made.add("app", "running", 1, "main work")
    made.add("app", "blocked", 240, "main load read", waker=("feeder", "start feed write"))
    made.add("app", "blocked", 5, "main sync", waker=(None, "irq"))
    made.add("app", "rest", 2, BETWEEN_SAMPLES)
    made.add("app", "rest", 3, SWITCHES_LOST)
    return made


def test_report_has_every_state(story):
    assert story.sums("state,sym", "--event", "wall-time") == {
        "runnable work": 30,
        "running work": 20,
        "blocked read": 240,
        "blocked sync": 5,
        "running [between samples]": 2,
        "unknown [switches lost]": 3,
    }
    text = story.perk("report", "--event", "wall-time", "-g", "none")
    parts = "0.022 s running, 0.030 s runnable, 0.245 s blocked, 0.003 s unknown"
    assert f"# Wall time: 0.300 s, of which {parts}\n" in text
    assert re.search(r"81\.67% +0\.245000 +0\.00% +0\.000000 +app +blocked .* main", text)


def test_notes_tell_of_estimates_and_unknown_wakers(work):
    story = Story(work)
    story.add("app", "blocked", 50, "main read", waker=("feeder", "feed"))
    story.add("app", "blocked", 30, "main read", is_estimate=True)
    story.add("app", "blocked", 20, "main read")
    story.write()
    with known_names(story.addresses):
        plain = work.perk("report").stderr
        by_waker = work.perk("report", "-s", "waker").stderr
        drawn = work.perk("flamegraph", "--wakers").stderr
    assert re.search("30% .* estimated stack", plain) and "waker" not in plain
    for notes in by_waker, drawn:
        assert re.search("50% .* no known waker.* -a ", notes)
    assert "--no-idle is not supported" in work.perk_error("script", "--no-idle")


def test_idle_waits_of_other_threads_dilute_no_share(work):
    story = Story(work)
    story.add("app", "running", 10, "main work")
    story.add("pool", "blocked", 990, "start epoll_wait")
    shares = story.perk("report", *report_flags("sym", "overhead"), "--no-idle", "-c", "app")
    assert sums_of(shares) == {"work": 100}


def test_latency_beside_waits_after_a_delay(work):
    work.need_perf_events()
    words = ["--off-cpu", "-D", "1", "--", "sh", "-c", "sleep 0.1; seq 900000 >/dev/null"]
    work.perk("record", "--latency", *words)
    assert "Latency" in work.perk("report", "--latency", "-g", "none").stdout
    work.perk("record", *words)
    assert "record with --latency" in work.perk_error("report", "--latency")


def test_cycles_count_as_their_time(work):
    story = Story(work, "cycles", type=0, period=500, flags=FREQUENCY)
    for cycles in 7, 5_000_000:
        story.add("app", "running", 2, "main", period=cycles)
    story.add("app", "blocked", 6, "main read")
    assert story.sums("state", "--event", "wall-time") == {"running": 4, "blocked": 6}
    periods = story.perk("script", "--event", "wall-time", "-F", "period").split()
    assert periods == [str(ms * MS) for ms in (2, 2, 6)]


def test_address_that_is_a_reason_only_in_a_wait(story):
    story.add("app", "running", 7, BETWEEN_SAMPLES)
    story.add("app", "rest", 2, BETWEEN_SAMPLES)
    sums = story.sums("sym", "--event", "wall-time")
    assert sums["[between samples]"] == 4 and sums["0x0000000000000006"] == 7


def test_what_is_not_recorded_is_refused(work):
    data = PerfData()
    data.sample(data.add_event(), 1, 1)
    data.write(work / "perf.data")
    for flags in "--event wall-time", "--no-idle", "-s state", "-s waker":
        assert "record with --off-cpu" in work.perk_error("report", *flags.split())
    for flags in "--latency", "--parallelism 1", "-s parallelism", "-F latency":
        assert "record with --latency" in work.perk_error("report", *flags.split())

    Story(work, "page-faults", config=2).write()
    assert "how long threads ran" in work.perk_error("report", "--event", "wall-time")
    assert "not 'page-faults'" in work.perk_error("report", "--no-idle", "--event", "page-faults")


def test_a_wait_is_clipped_to_the_chosen_times(story):
    assert story.sums("sym", "--event", "wall-time", "--time", "10.1,10.15") == {"read": 50}
    assert story.sums("sym", "--event", "offcpu-time", "--time", "10.28,") == {
        "read": 10,
        "sync": 5,
    }
    flags = ["--event", "offcpu-time", "--time", "10.06,10.12 10.25,10.27"]
    assert story.sums("sym", *flags) == {"read": 80}
    assert story.sums("time", *flags) == {"10.000000": 40, "10.100000": 20, "10.200000": 20}


def test_a_wait_is_in_every_slice_that_it_covers(story):
    assert story.sums("time,state", "--event", "wall-time", "--time-quantum", "125ms") == {
        "10.000000 runnable": 30,
        "10.000000 running": 20,
        "10.000000 blocked": 75,
        "10.125000 blocked": 125,
        "10.250000 blocked": 45,
        "10.250000 running": 2,
        "10.250000 unknown": 3,
    }
    counts = story.perk("report", *report_flags("time", "sample"), "--event", "offcpu-time")
    assert sum(sums_of(counts).values()) == 2
    assert "--time-quantum" in story.work.perk_error("report", "-s", "time", "--time-quantum", "1")


def test_wakers_are_keys(story):
    flags = ["--event", "offcpu-time"]
    assert story.sums("waker,waker_symbol", *flags) == {"feeder write": 240, "[interrupt] irq": 5}
    assert story.sums("waker_tid,waker_stack", *flags)[f"{PID + 1}:feeder start;feed;write"] == 240


def test_flame_graph_marks_states_and_wakers(story):
    story.perk("flamegraph", "--wakers", "-o", "out.svg")
    frames = read_picture(story.work / "out.svg")
    wait = ("app", "[blocked]", "main", "load", "read")
    for path, ms, kind in [
        (("app", "main", "work"), 20, "function"),
        (("app", "[runnable]", "main", "work"), 30, "runnable"),
        (wait, 240, "blocked"),
        ((*wait, "[woken by feeder]", "start", "feed", "write"), 240, "waker"),
        (("app", "[blocked]", "main", "sync", "[woken by an interrupt]", "irq"), 5, "waker"),
    ]:
        width, title = frames[path]
        assert width == pytest.approx(1200 * ms / 300) and f"\n{kind} in " in title
        assert f", {ms} ms\n" in title

    story.perk("flamegraph", "-o", "default.svg")
    story.perk("flamegraph", "--event", "wall-time", "-o", "out.svg")
    assert (story.work / "default.svg").read_text() == (story.work / "out.svg").read_text()


def test_folded_stacks_and_diff(story):
    lines = story.perk("export", "--format", "folded", "--event", "wall-time").splitlines()
    assert {f"app;[runnable];main;work {30 * MS}", f"app;main;work {20 * MS}"} < set(lines)
    story.write("old.data")
    story.add("app", "runnable", 900, "main work")
    text = story.perk("diff", "--event", "wall-time", "old.data", "perf.data")
    assert re.search(r"\+900\.00 ms .* runnable .* work", text)


@pytest.fixture
def server(work):
    """Each wait that is idle has `idle` in its stack, which says nothing to perk."""
    made = Story(work)
    made.add("backend", "blocked", 1, "main recv")  # once, as it starts
    for _ in range(3):
        made.add("backend", "blocked", 100, "main idle epoll_wait")
        made.add("backend", "blocked", 200, "main query reply epoll_wait")
        made.add("backend", "blocked", 30, "main fdatasync")
        made.add("backend", "runnable", 2, "main loop epoll_wait")
        made.add("timer", "blocked", 330, "start idle clock_nanosleep")
    made.add("locked", "blocked", 990, "main LockAcquire ProcSleep epoll_wait")
    made.add("pool", "blocked", 900, "start idle __pthread_cond_wait futex")
    made.add("pool", "blocked", 50, "start task future_get __pthread_cond_wait futex")
    made.add("batch", "running", 500, "main")
    made.add("batch", "blocked", 100, "main clock_nanosleep")
    return made


def test_only_idle_waits_are_set_aside(server):
    assert server.sums("comm,state,sym", "--no-idle") == {
        "backend blocked epoll_wait": 600,
        "backend blocked fdatasync": 90,
        "backend runnable epoll_wait": 6,
        "locked blocked epoll_wait": 990,
        "pool blocked futex": 50,
        "batch running main": 500,
        "batch blocked clock_nanosleep": 100,
    }
    assert server.sums("comm", "--no-idle", "--time", "10.52,10.58")["batch"] == 60
    server.perk("flamegraph", "--no-idle", "-o", "out.svg")
    assert not any("idle" in path for path in read_picture(server.work / "out.svg"))


def test_page_spreads_waits_and_sets_idle_ones_aside(server):
    work = server.work
    server.perk("flamegraph", "-o", "out.html")
    server.perk("flamegraph", "--no-idle", "--jobs", "3", "-o", "busy.html")
    page = Chromium(work.folder)
    try:
        page.open(work / "out.html")
        assert page.evaluate("totalPeriod()") == 4527 * MS
        page.open(work / "out.html", "#event=wall-time, without idle waits")
        assert "without idle waits" in page.text("#summary")
        assert page.evaluate("totalPeriod()") == 2336 * MS

        page.open(work / "busy.html")
        assert page.evaluate("totalPeriod()") == 2336 * MS
        # The third slice, in which four threads are in mid-wait.
        third = page.evaluate("String([3, 4].map(slice => formatSeconds(strip.timeOf(slice))))")
        page.open(work / "out.html", f"#time={third}")
        assert page.evaluate("totalPeriod() / data.sliceNanoseconds") == 4
        assert not page.errors
    finally:
        page.close()


@pytest.mark.parametrize("jobs", ["1", "3"])
def test_latency_is_the_share_of_elapsed_time(work, jobs):
    def report(*flags):
        lines = work.perk("report", "--jobs", jobs, "-g", "none", *flags).stdout.splitlines()
        return [line.split() for line in lines if line and ("%" in line or "Latency" in line)]

    with write_parallel_run(work):
        assert report("--latency", "-s", "sym") == [
            ["#", "Latency", "Children", "Latency", "Self", "Symbol"],
            ["100.00%", "100.00%", "0.00%", "0.00%", "[.]", "main"],
            ["57.14%", "25.00%", "57.14%", "25.00%", "[.]", "serial"],
            ["42.86%", "75.00%", "42.86%", "75.00%", "[.]", "spread"],
        ]
        assert report("--no-children", "-s", "parallelism") == [
            ["#", "Overhead", "Latency", "Parallelism"],
            ["75.00%", "42.86%", "4"],
            ["25.00%", "57.14%", "1"],
        ]
        flags = ["--no-children", "-s", "sym", "--parallelism"]
        assert report(*flags, "1")[1:] == [["25.00%", "57.14%", "[.]", "serial"]]
        assert report(*flags, "2-8", "--percentage=relative")[1][:2] == ["100.00%", "100.00%"]
        assert "Latency" not in work.perk("report", "--no-latency").stdout
    with write_parallel_run(work, alone=12000):
        assert "Latency" not in work.perk("report").stdout


@needs_kernel
def test_real_starvation_stall_and_waker(work):
    work.need_perf_events()
    printed = work.perk("record", "--off-cpu", work.build("held_up.c")).stdout
    threads = dict(map(str.split, printed.splitlines()))
    tasks = work.perf("script", "-i", "perf.data", "--show-task-events", "-F", "time").stdout

    def sums(thread, keys, *flags):
        words = [*report_flags(keys), "--tid", threads[thread], *flags]
        return Counter(sums_of(work.perk("report", *words).stdout))

    for name, tid in threads.items():
        born, died = re.findall(rf"([\d.]+): +PERF_RECORD_(?:FORK|EXIT)\(\d+:{tid}\)", tasks)
        lifetime = (float(died) - float(born)) * 1e9
        total = sums(name, "state", "--event", "wall-time").total()
        assert total == pytest.approx(lifetime, rel=0.05), name
    starved = sums("starved", "state", "--event", "wall-time")
    assert starved["runnable"] > starved["running"] >= 140 * MS

    wakers = sums("worker", "waker,waker_symbol", "--event", "offcpu-time")
    assert wakers["starved hand_over"] >= 150 * MS
    busy = sums("worker", "state,parent", "--no-idle", "-p", "^stall$")
    assert busy["blocked stall"] >= 99 * MS and busy["blocked [other]"] < 50 * MS


@needs_kernel
def test_top_shows_wall_time(work):
    work.need_perf_events()
    flags = ["-e", "wall-time", "-d", "0.3", "--no-children", "--call-graph", "auto,none"]
    keys = "comm,state,waker_symbol"
    text = work.perk("top", *flags, "-s", keys, "--", work.build("held_up.c")).stdout
    assert re.search(r"starved +runnable", text) and re.search(r"worker +blocked +hand_over", text)
