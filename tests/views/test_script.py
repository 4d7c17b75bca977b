"""`perk script` against stock perf on the same recordings, and against known stacks."""

import re
import subprocess

import pytest
from support.comparable import comparable_recording
from support.perfdata import PerfData
from support.tools import PERK

RECORDINGS = {
    "flat": ["-e", "cpu-clock", "--sample-cpu"],
    "fp": ["-e", "cpu-clock:u", "-g"],
    "dwarf": ["-e", "cpu-clock:u", "--call-graph", "dwarf,2048", "-F", "1000"],
    "events": ["-e", "cpu-clock/call-graph=fp/u,page-faults:u"],
    "leader": ["-e", "{cpu-clock,page-faults}:uS"],
}


@pytest.fixture(scope="module")
def recordings(shared_work):
    program = shared_work.build("report_workload.c", "-O1", "-g", "-fno-omit-frame-pointer")
    return {
        kind: comparable_recording(shared_work, *flags, program, name=kind)
        for kind, flags in RECORDINGS.items()
    }


def comparable(output):
    """Without user frames' addresses, which perf 6.1 gives as offsets, and libraries' aliases."""
    output = re.sub(r"(?m)^\t +0 .*\[cut\].*\n", "", output)  # which perf does not mark
    output = re.sub(r"(?m)^\tf{16} .*\n", "", output)  # where perf's unwinder has gone astray
    output = re.sub(r"(?m)^\t +[0-9a-f]+\b", "\t", output)
    return re.sub(r"(?m) \S+?(\+0x\w+)? (\(/\S+\.so[.\d]*\))$", r" \2", output).splitlines()


@pytest.mark.parametrize("kind", RECORDINGS)
@pytest.mark.parametrize(
    "flags",
    [
        "",
        "-G",
        "--ns -F +pid,+misc,-symoff",
        "-F pid,period,event",
        "-F sw:tid,ip,dso",
        "-F comm,time -F +ip,+dso",
    ],
)
def test_equals_perf(shared_work, recordings, kind, flags):
    words = ["script", "--no-inline", "-i", recordings[kind], *flags.split()]
    expected = comparable(shared_work.perf(*words).stdout)
    assert len(expected) > 20
    assert comparable(shared_work.perk(*words).stdout) == expected


def test_dsoff_is_the_address_that_perf_prints(shared_work, recordings):
    theirs = shared_work.perf("script", "-i", recordings["fp"], "-F", "ip,dso").stdout
    ours = shared_work.perk("script", "-i", recordings["fp"], "-F", "ip,dsoff").stdout
    offsets = re.findall(r"(\w+) \((/.*)\)", theirs)
    assert offsets and [(b, a) for a, b in re.findall(r"\((/.*)\+0x(\w+)\)", ours)] == offsets


def test_source_lines_equal_perf(shared_work, recordings):
    def own_lines(output):
        return re.findall(r"(?:host|recurse)\n +(report_workload.c:\d+)", output)

    words = ["script", "-i", recordings["flat"], "-F", "ip,sym,srcline"]
    expected = own_lines(shared_work.perf(*words).stdout)
    assert expected and own_lines(shared_work.perk(*words).stdout) == expected


def stacks(work, path, *flags):
    output = work.perk("script", "-i", path, "-F", "ip,sym", *flags).stdout
    blocks = [block.splitlines() for block in output.split("\n\n")]
    return [[line.split(None, 1)[1] for line in block if line] for block in blocks]


@pytest.mark.parametrize("kind,flags", [("dwarf", []), ("fp", ["--inline"])])
def test_inlined_frames(shared_work, recordings, kind, flags):
    inlined = [s for s in stacks(shared_work, recordings[kind], *flags) if "host" in s[:2]]
    assert sum(s[:2] == ["inlined_loop (inlined)", "host"] for s in inlined) > 0.9 * len(inlined)


def test_max_stack(shared_work, recordings):
    whole = stacks(shared_work, recordings["dwarf"], "--no-inline")
    short = stacks(shared_work, recordings["dwarf"], "--no-inline", "--max-stack", "2")
    assert max(map(len, whole)) > 2 and short == [stack[:2] for stack in whole]


@pytest.mark.parametrize("kind", RECORDINGS)
def test_jobs_do_not_change_the_output(shared_work, recordings, kind):
    outputs = {
        shared_work.perk("script", "-i", recordings[kind], "--jobs", n).stdout for n in (1, 5)
    }
    assert len(outputs) == 1


@pytest.mark.parametrize(
    "flags,message",
    [
        ("-F srclines", "did you mean 'srcline'"),
        ("-F comm,+pid", "not both"),
        ("-F soft:comm", "unknown kind of event 'soft'"),
        ("-F cpu", "record them with --sample-cpu"),
        ("--no-inlin", "did you mean '--no-inline'"),
        ("--guest-code", "perf's flag --guest-code is not supported"),
    ],
)
def test_bad_flags(shared_work, recordings, flags, message):
    assert message in shared_work.perk_error("script", "-i", recordings["fp"], *flags.split())


def test_names_stay_text(work):
    data = PerfData()
    event = data.add_event("a\x1b[2Jb")
    data.comm(1, b"x\ny\xff\xc3\xa9")
    data.mmap2(1, 0x1000, 0x1000, "/none/\r")
    data.sample(event, 1, 0x1000)
    data.write(work / "perf.data")
    words = work.perk("script", "-F", "comm,event,ip,dso").stdout.split()
    assert words == [r"x\x0ay\xffé", r"a\x1b[2Jb:", "1000", r"(/none/\x0d)"]


def test_output_that_cannot_be_written(work):
    data = PerfData()
    event = data.add_event()
    for _ in range(20000):
        data.sample(event, 1, 0x1000)
    data.write(work / "perf.data")

    with open("/dev/full", "w") as full:
        assert "No space left" in work.perk_error("script", stdout=full)
    pipeline = subprocess.list2cmdline([str(PERK), "script", "-F", "ip"]) + " | head -1"
    done = work.run("sh", "-c", pipeline)
    assert (done.stdout.split(), done.stderr) == (["1000"], "")
