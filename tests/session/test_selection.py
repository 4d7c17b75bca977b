"""The flags that choose samples, against stock perf."""

import os
import signal
import subprocess

import pytest

from support.tools import PERK

FIELDS = ("--ns", "-G", "-F", "comm,pid,tid,cpu,time,ip")
SELECTIONS = [
    ["-c", "child,thread"],
    ["--pid", "{pid}"],
    ["--tid", "{pid},1"],
    ["-C", "{cpu}"],
    ["--dsos", "family"],
    ["--dsos", "{program},libc.so.6"],
    ["-S", "burn,in_vdso"],
    ["-S", "file://{names}"],
    ["--time", "{early},{late}"],
    ["--time", ",{early} {late},"],
    ["--time", "10%/1,10%/5"],
    ["--time", "0%-25%,50%-100%"],
    ["--time", "30%", "-S", "burn"],
]


def rows(done):
    return [line.split() for line in done.stdout.splitlines() if line.strip() and line[0] != "#"]


@pytest.fixture(scope="module")
def recorded(shared_work):
    """The recording, and the values for the blanks in SELECTIONS."""
    program = shared_work.build("family.c", "-O0")
    path = shared_work.perf_record("-e", "cpu-clock:u", "-c", "500000", "--sample-cpu", program)
    samples = rows(shared_work.perf("script", "-i", path, *FIELDS))
    (shared_work / "names").write_text("main\nburn\n")
    return path, {
        "program": program,
        "names": shared_work / "names",
        "pid": samples[0][1].split("/")[0],
        "cpu": int(samples[0][2][1:-1]),
        "early": samples[len(samples) // 3][3][:-1],
        "late": samples[len(samples) // 2][3][:-1],
    }


@pytest.mark.parametrize("selection", SELECTIONS, ids=" ".join)
def test_script_and_inject_keep_what_perf_keeps(work, recorded, selection):
    path, values = recorded
    flags = [word.format(**values) for word in selection]
    expected = rows(work.perf("script", "-i", path, *FIELDS, *flags))
    assert rows(work.perk("script", "-i", path, *FIELDS, *flags)) == expected != []

    long_names = {"-c": "--comms", "-C": "--cpu", "-S": "--symbols"}
    work.perk("inject", "-i", path, "-o", "cut.data", *[long_names.get(f, f) for f in flags])
    assert rows(work.perf("script", "-i", "cut.data", *FIELDS)) == expected


@pytest.mark.parametrize(
    "flags",
    [
        ["-c", "child,thread"],
        ["-c", "child,thread", "--percentage", "relative"],
        ["-c", "child"],
        ["-d", "family", "-c", "thread"],
        ["-S", "burn"],
        ["-S", "burn,main", "--time", "50%/1"],
    ],
    ids=" ".join,
)
def test_report_has_perfs_percentages_and_columns(work, recorded, flags):
    words = ("report", "--stdio", "-i", recorded[0], "-n", *flags)
    ours, theirs = work.perk(*words), work.perf(*words)
    assert sorted(rows(ours)) == sorted(rows(theirs)) != []
    for line in theirs.stdout.splitlines():
        assert line in ours.stdout or not line.startswith(("# Event", "# comm", "# dso", "# sym"))


def test_a_list_may_have_crlf(work, recorded):
    (work / "names").write_bytes(b"child\r\nthread\r\n")
    shown = rows(work.perk("script", "-i", recorded[0], "-F", "comm", "-c", "file://names"))
    assert {row[0] for row in shown} == {"child", "thread"}


def test_event(work):
    path = work.perf_record("-e", "cpu-clock:u,page-faults:u", work.build("family.c"))
    everything = rows(work.perf("script", "-i", path, "-F", "event,ip"))
    shown = rows(work.perk("script", "-i", path, "-F", "event,ip", "--event", "page-faults"))
    assert shown == [row for row in everything if row[0] == "page-faults:u:"] != []
    assert "no event 'cycles'" in work.perk_error("report", "-i", path, "--event", "cycles")
    assert "--sample-cpu" in work.perk_error("script", "-i", path, "-C", "0")


@pytest.mark.parametrize(
    "flag",
    ["--time=5", "--time=2,1", "--time=1,2,3", "--time=60%/2", "--time=1.0123456789,", "--time="]
    + ["--time=%", "--pid=x", "--cpu=3-1", "--comms=", "--symbols=file://missing"],
)
def test_a_bad_value_names_its_flag(work, recorded, flag):
    assert flag.split("=")[0] + ": " in work.perk_error("script", "-i", recorded[0], flag)


@pytest.mark.parametrize("command", ["script", "report", "inject"])
def test_what_wrappers_pass_is_taken(work, recorded, command):
    flags = ("-f", "-q", "-v", "--no-demangle")
    assert work.perk("--no-pager", command, "-i", recorded[0], *flags, text=False).stdout


@pytest.mark.parametrize("command", ["script", "report", "inject"])
@pytest.mark.parametrize("ignores_signal", [False, True])
def test_a_closed_pipe_ends_it_quietly(recorded, command, ignores_signal):
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run(
        [PERK, command, "-i", recorded[0], "--symbols", "burn"],
        stdout=writing,
        stderr=subprocess.PIPE,
        restore_signals=not ignores_signal,
    )
    os.close(writing)
    assert done.stderr == b"" and done.returncode in (-signal.SIGPIPE, 128 + signal.SIGPIPE)
