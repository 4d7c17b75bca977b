"""Runs the programs of examples/ that read and write recordings, against stock perf."""

import re

import pytest

from support.tools import BUILD, TESTS

EXAMPLES = BUILD / "examples"


@pytest.fixture
def recording(work):
    return work.perf_record("-e", "page-faults:u", "-c", "1", "sh", "-c", "/bin/true; /bin/true")


def perf_lines(work, path, *flags, **options):
    output = work.perf("script", "-i", path, *flags, **options).stdout
    return [line.split() for line in output.splitlines()]


@pytest.mark.parametrize("output", ["kept.data", "-"])
def test_perf_reads_a_filtered_copy(work, recording, output):
    fields = ("-G", "-F", "tid,comm,time,event,ip,sym")
    tid = max(perf_lines(work, recording, "-F", "tid"))[0]
    with open(work / "stream.data", "wb") as stream:
        work.run(EXAMPLES / "keep_thread", recording, output, tid, stdout=stream)
    copy = "stream.data" if output == "-" else output
    expected = perf_lines(work, recording, "--tid", tid, *fields)
    assert expected and perf_lines(work, copy, *fields) == expected


@pytest.mark.parametrize("graph", ["fp", "dwarf"])
def test_samples_are_printed_with_the_names_that_perf_finds(work, graph):
    program = work.build("flame_stacks.c", "-O0", "-g")
    path = work.perf_record("-e", "cpu-clock:u", "-F", "499", "--call-graph", graph, program)

    def own_frames(text):
        return [line.split()[-2] for line in text.splitlines() if line.endswith(f"({program})")]

    printed = work.run(EXAMPLES / "print_samples", path).stdout
    expected = work.perf("script", "-i", path, "--no-inline", "-F", "ip,sym,dso").stdout
    assert own_frames(printed) and own_frames(printed) == own_frames(expected)
    heads = [line.split() for line in printed.splitlines() if not line.startswith("\t")]
    assert heads == [
        [comm, tid, str(int(time[:-1].replace(".", ""))), event[:-1]]
        for comm, tid, time, event in perf_lines(work, path, "--ns", "-F", "comm,tid,time,event")
    ]


def test_a_decoder_adds_an_event_to_the_report(work):
    script = "sleep 0.05; x=$(printf %99999s)"  # the shell faults again after its wait
    path = work.perf_record("-e", "page-faults:u", "-c", "1", "-i", "sh", "-c", script)
    lines = perf_lines(work, path, "--ns", "-F", "time")
    times = [int(time[:-1].replace(".", "")) for (time,) in lines]
    pauses = [b - a for a, b in zip(times, times[1:]) if b - a >= 10_000_000]
    report = work.run(EXAMPLES / "find_pauses", path).stdout
    assert f"of event 'pause'\n# Event count (approx.): {sum(pauses)}\n" in report


def test_frames_have_lines_and_inlined_calls(work):
    program = work.build("flame_stacks.c")
    work.perf_record("-e", "cpu-clock:u", "-F", "499", "--call-graph", "dwarf", program)
    source = (TESTS / "programs/flame_stacks.c").read_text().splitlines()
    call = next(n for n, line in enumerate(source, 1) if line.strip().startswith("inlined_spin("))
    output = work.run(BUILD / "tests/print_sources").stdout
    assert re.search(rf" inlined_spin:[1-9]\d*:2 outer:{call}:0 main:[1-9]\d*:0", output)
