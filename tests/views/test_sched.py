"""`sched` tells the truth of a made-up scheduler and of the kernel's counts, in perf's text."""

import contextlib
import os
import random
import re
import subprocess
from collections import Counter

import pytest

from support.schedules import (
    OLD_STATES,
    WRITE_BACKWARD,
    Schedule,
    assert_starved,
    latency_rows,
    timehist_runs,
)
from support.tools import PERK, need

MS = 1e6


@pytest.fixture
def schedule(work):
    schedule = Schedule()
    schedule.write(work / "perf.data")
    return schedule


@pytest.fixture(scope="module")
def starved(shared_work):
    shared_work.need_perf_events()
    if os.geteuid() != 0 or not os.access("/sys/kernel/tracing/events/sched", os.R_OK):
        pytest.skip("needs root")
    return shared_work.build("starved.c")


def sched(work, *words):
    return work.perk("sched", *words).stdout


def runs(work, *words):
    return timehist_runs(sched(work, "timehist", "--state", *words))


def numbers(text):
    return [float(number) for number in re.findall(r"(?<![\w\[/])-?\d[\d.]*", text)]


@pytest.mark.parametrize(
    "seed, machine",
    [(1, {}), (2, {"byte_order": "big"}), (3, {"long_size": 4, "arch": "armv7l"})],
)
def test_every_run_and_delay(work, seed, machine):
    schedule = Schedule(seed, states=OLD_STATES) if seed == 3 else Schedule(seed)
    schedule.write(work / "perf.data", **machine)
    assert runs(work) == schedule.runs

    rows = latency_rows(sched(work, "latency", "-p"))
    assert len(rows) == len(schedule.tids)
    for tid in schedule.tids:
        delays = [run.delay / MS for run in schedule.runs if run.tid == tid]
        runtime = sum(e[4][2] for e in schedule.events if e[2:4] == (tid, "stat_runtime")) / MS
        truth = runtime, len(delays), sum(delays) / len(delays), max(delays)
        assert rows[f"{schedule.name(tid)}:{tid}"] == pytest.approx(truth, abs=0.0011)


def test_latency_merges_names_and_sorts(work, schedule):
    counts = Counter(schedule.name(run.tid) for run in schedule.runs)
    threads = Counter(map(schedule.name, schedule.tids))
    rows = latency_rows(sched(work, "-i", "perf.data", "lat", "-s", "switch"))
    assert [(name, row.count) for name, row in rows.items()] == [
        (f"{name}:({threads[name]})", count) for name, count in counts.most_common()
    ]


def test_text_is_perfs(work, schedule):
    """In what perf 6.1 shares with later ones: it has no delay after a preemption, for one."""

    def layout(text):
        return [re.sub(r" *\d+\.\d{3} ", " ", line).rstrip() for line in text.splitlines()[3:]]

    for flags in ("-wMn",), ("-p", "10", "-C", "1"), ("--time", "1.05,1.1"):
        theirs = work.perf("sched", "timehist", *flags).stdout
        assert layout(sched(work, "timehist", *flags)) == layout(theirs) != []

    def words(text):
        return [line.split() for line in text.splitlines()]

    theirs = work.perf("sched", "map", "--compact").stdout
    assert words(sched(work, "map", "--compact")) == words(theirs)
    assert sched(work, "script", "-F", "tid,time") == work.perf("script", "-F", "tid,time").stdout


def test_summaries(work, schedule):
    times, waits = (sched(work, "timehist", "-s", *flags) for flags in ((), ("--state",)))
    for tid in schedule.tids:
        own = [run for run in schedule.runs if run.tid == tid]
        lengths = [run.run / MS for run in own]
        moves = sum(e[3] == "migrate_task" and e[4][1] == tid for e in schedule.events)
        waited = Counter()
        for before, run in zip(own, own[1:]):
            waited[before.state.replace("Z", "S")] += run.wait / MS
        row, wait_row = (numbers(re.search(rf"\[{tid}\b.*", text)[0]) for text in (times, waits))

        head = [-1, len(own), sum(lengths)]
        truth = [*head, min(lengths), sum(lengths) / len(own), max(lengths), row[-2], moves]
        assert row == pytest.approx(truth, abs=0.0011)
        truth = [*head, *map(waited.__getitem__, "SDR"), sum(run.delay for run in own) / MS]
        assert wait_row == pytest.approx(truth, abs=0.0011)


def test_idle_time_goes_to_who_ran_before(work, schedule):
    truth = Counter()
    for cpu in range(3):
        own = [run for run in schedule.runs if run.cpu == cpu]
        for before, run in zip(own, own[1:]):
            truth[before.tid] += (run.end - run.run - before.end) / MS
    text = sched(work, "timehist", "-I", "-s")
    found = {tid: numbers(re.search(rf"\[{tid}\b.*", text)[0])[2] for tid in truth}
    assert found == pytest.approx(truth, abs=0.0011)


def test_selection(work, schedule):
    assert runs(work, "-t", "12,13") == [run for run in schedule.runs if run.tid in (12, 13)]
    assert runs(work, "--prio", "125-126") == [run for run in schedule.runs if run.tid >= 15]
    own = [run for run in schedule.runs if schedule.name(run.tid) == "ant"]
    for flags in ("--task-name", "ant"), ("--task-name", "an", "--fuzzy-name"), ("--pids", "12,15"):
        ends = re.findall(r"\*- .* ([\d.]+) secs", sched(work, "map", *flags))
        assert [round(float(end) * 1e6) * 1000 for end in ends] == [run.end for run in own]


@pytest.mark.parametrize("shift", [0, 5])
def test_one_process_alone(work, shift):
    """With a shift, it is in a namespace of pids. Only delays can be unknown."""
    schedule = Schedule()
    schedule.write(work / "perf.data", only_pid=10, shift=shift)
    done = work.perk("sched", "timehist", "--state")
    truth = [run._replace(tid=run.tid - shift) for run in schedule.runs if run.tid % 2 == 0]
    found = timehist_runs(done.stdout)

    assert [run._replace(delay=0) for run in found] == [run._replace(delay=0) for run in truth]
    unknown = sum(not run.delay and run.wait > 0 for run in found)
    waker = {event[0]: schedule.pid(event[2]) for event in schedule.events if event[3] == "waking"}
    for run, true in zip(found, truth):
        is_seen = waker.get(true.end - true.run - true.delay, 10) == 10
        assert run.delay == (true.delay if is_seen else 0) or not run.wait
    assert f"the delay after {unknown} wake-ups is left out" in done.stderr
    assert len(latency_rows(sched(work, "latency", "-p"))) == 4


@pytest.mark.parametrize("seed", range(6))
def test_lost_events_make_nothing_longer(work, seed):
    schedule = Schedule(seed, steps=4000 if seed == 1 else 400)
    start, flags = (1_080_000_000, 0) if seed else (0, WRITE_BACKWARD)
    schedule.write(work / "perf.data", gap=(seed % 3, start, 1_140_000_000), flags=flags)
    truth = {run.end: run for run in schedule.runs}
    found = runs(work)

    for run in found:
        true = truth[run.end]
        assert run.wait in (0, true.wait) and run.run in (0, true.run) and run.delay <= true.delay
    assert found[-40:] == schedule.runs[-40:]
    if seed:
        assert found[:20] == schedule.runs[:20]
        assert re.search(rf"lost \d+ events on cpu {seed % 3}", sched(work, "timehist"))

    done = work.perk("sched", "latency", "-p")
    assert "during which events were lost" in done.stderr
    assert ("% lost events" in done.stdout) == bool(seed)
    for name, row in latency_rows(done.stdout).items():
        delays = [run.delay for run in schedule.runs if run.tid == int(name.split(":")[1])]
        assert row.longest <= max(delays) / MS


def test_any_number_of_jobs(work):
    Schedule(steps=8000).write(work / "perf.data", gap=(1, 2 * 10**9, 3 * 10**9))
    assert len({sched(work, "timehist", "-wS", "--jobs", jobs) for jobs in (1, 4)}) == 1


def test_damage_is_survived_and_names_stay_text(work, schedule):
    whole = (work / "perf.data").read_bytes().replace(b"ant\0", b"\x1b[m\0")
    chance = random.Random(1)
    for trial in range(45):
        damaged = bytearray(whole)
        for _ in range(trial and 6):
            damaged[chance.randrange(1000, len(whole))] = chance.choice([0, 255, 27, trial])
        (work / "perf.data").write_bytes(damaged)
        view = [("timehist", "-wMVnS"), ("latency",), ("map",)][trial % 3]
        done = work.perk("sched", *view, status=None if trial else 0)
        assert done.returncode in (0, 1) and "\x1b" not in done.stdout


@pytest.mark.parametrize(
    "words, message",
    [
        (["replay"], "'sched replay'"),
        (["map", "--color-pids", "x"], "'x'"),
        (["map", "-D", "true"], "takes no command"),
        (["latency", "-s", "mean"], "'mean' is no key here"),
        (["latency", "-p", "./program"], "--pids"),
        (["latency", "-i", "perf.data", "true"], "takes no command"),
        (["timehist", "-s", "-w"], "-S shows both"),
        (["timehist", "--time", "1,2 3,4"], "one range"),
        (["record", "-F", "99", "true"], "drop --freq"),
    ],
)
def test_mistakes(work, schedule, words, message):
    assert message in work.perk_error("sched", *words)


@pytest.mark.parametrize("view", ["latency", "map", "timehist"])
def test_a_dump(work, schedule, view):
    dump = sched(work, view, "-D")
    assert dump.count("PERF_RECORD_SAMPLE") == len(schedule.events)


def test_a_verbose_map(work, schedule):
    named = re.findall(r"=> (?!swapper)(.*)", sched(work, "map", "-v"))
    assert Counter(named) == Counter(f"{schedule.name(run.tid)}:{run.tid}" for run in schedule.runs)


def test_a_map_has_colours_only_on_a_terminal(work, schedule):
    words = "map", "--color-cpus", "1", "--color-pids", str(schedule.tids[0])
    plain = sched(work, "map")
    assert sched(work, *words) == plain

    ours, theirs = os.openpty()
    command = PERK, "--no-pager", "sched", *words, "-i", work / "perf.data"
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=theirs):
        os.close(theirs)
        shown = b""
        with contextlib.suppress(OSError), open(ours, "rb", 0) as terminal:
            while part := terminal.read(65536):
                shown += part
    symbol = re.search(rf"(\w\d) => .*:{schedule.tids[0]}$", plain, re.M)[1]
    expected = re.sub(rf"{symbol} (=>.*)?", "\033[34m\\g<0>\033[m", plain)
    cell = r"(?:\033\[34m...\033\[m|[^\033]{3})"
    expected = re.sub(rf"^(   {cell})\*", "\\1\033[41m*\033[m", expected, flags=re.M)
    assert "\033[41m" in expected and shown.decode().replace("\r", "") == expected


def test_a_recording_without_switches(work, schedule):
    path = work / "perf.data"
    path.write_bytes(path.read_bytes().replace(b"sched_switch", b"sched_swatch"))
    assert "perk sched record" in work.perk_error("sched", "timehist")


def test_starvation_in_one_step(work, starved):
    output = sched(work, "latency", "--pids", starved)
    row = assert_starved(output, output)
    assert row.average * row.count > row.runtime / 2
    assert {name.split(":")[0] for name in latency_rows(output)} == {"starved", "rival", "victim"}


def test_a_recording_of_one_command(work, starved):
    output = sched(work, "record", "-g", "-o", "perf.data", starved)
    row = assert_starved(output, sched(work, "latency", "--pids"))
    victim = runs(work, "-t", output.split()[1])
    assert sum(run.run for run in victim) / MS == pytest.approx(row.runtime, rel=0.02)
    assert [run.state for run in victim][-2:] == ["R", "X"]
    assert "=> starved:" in sched(work, "map")
    assert "victim" in work.perf("sched", "timehist").stdout


def test_stacks(work, starved):
    assert re.search(r"victim.* <- ", sched(work, "timehist", "-g", starved, "naps"))


@pytest.mark.parametrize("view", ["latency", "timehist", "map"])
def test_a_running_process(work, starved, view):
    with subprocess.Popen([need("sh"), "-c", "while :; do sleep 0.01; done"], env={}) as shell:
        try:
            output = sched(work, view, "-p", shell.pid, "--", "sleep", "0.3")
        finally:
            shell.kill()
    assert re.search(r"\bsh[:\[]", output)
