"""What is made to be passed on holds no kernel address, and no argument of the command."""

import gzip
import json
import re

import pytest

from support.exports import FORMATS, PerfettoTrace, export, message, tracepoint_recording
from support.perfdata import CONTEXT_KERNEL, MISC_KERNEL, MISC_USER, PerfData, Record, Sample
from support.perfdata import c_string
from support.tools import as_root

TEXT = 0xFFFFFFFF9A200000
MODULE = 0xFFFFFFFFC0A41000
UNMAPPED = 0xFFFFFFFFC0F53210
DATA = 0xFFFF8E4712345678
GUEST_KERNEL = 4
OUTPUTS = [("export", "--format", format) for format in FORMATS] + [
    ("flamegraph", "-o", "-", "--format", format) for format in ("html", "svg")
]
each_output = pytest.mark.parametrize("words", OUTPUTS, ids=lambda words: words[-1])


def leaks(work, *words):
    """All that looks like a kernel address: in hex, in decimal or as a protocol buffer's number."""
    output = work.perk(*words, text=False).stdout
    output = gzip.decompress(output) if "pprof" in words else output
    assert output
    varint = rb"[\x80-\xff](?!\xff{8})[\x80-\xff]{6}\xff{2}\x01"  # and no small negative number
    return re.findall(rb"(?i)ffff[89a-f][0-9a-f]{11}\b|1844[67]\d{15}|" + varint, output)


def kernel_recording(work, knows_text=True):
    data = PerfData()
    event = data.add_event(sample_type=Sample.BASIC | Sample.CALLCHAIN | Sample.ADDR)
    start, size = (TEXT, 1 << 24) if knows_text else (0, 0)
    data.mmap(-1, start, size, "[kernel.kallsyms]_text", offset=start, misc=MISC_KERNEL)
    if knows_text:
        data.mmap(-1, MODULE, 0x2000, "[driver]", misc=MISC_KERNEL)
    data.comm(7, "app")
    chain = [CONTEXT_KERNEL, TEXT + 0x1010, MODULE + 0x20, UNMAPPED]
    data.sample(event, 7, chain[1], callchain=chain, addr=DATA, misc=MISC_KERNEL)
    for mode in MISC_USER, GUEST_KERNEL, 0:
        data.sample(event, 7, TEXT + 0x1010, addr=DATA, misc=mode)
    data.write(work / "perf.data")
    symbols = (0, "_text"), (0x1000, "work"), (0x2000, "_etext")
    (work / "kallsyms").write_text("".join(f"{TEXT + at:x} T {name}\n" for at, name in symbols))


@each_output
@pytest.mark.parametrize("knows_text", [True, False])
@pytest.mark.parametrize("names", [(), ("--kallsyms", "kallsyms")])
def test_no_address_of_kernel_code(work, words, knows_text, names):
    kernel_recording(work, knows_text)
    assert not leaks(work, *words, *names)


def test_no_address_in_the_flags_that_a_page_repeats(work):
    kernel_recording(work)
    assert not leaks(work, "flamegraph", "-o", "-", "-S", f"{TEXT + 0x1010:#x}")


def test_kernel_code_keeps_its_name_and_offset(work):
    kernel_recording(work)
    rows = list(map(json.loads, export(work, "jsonl", "--kallsyms", "kallsyms").splitlines()))
    assert (rows[0]["symbol"], rows[0]["ip"]) == ("work", "0x1010")
    assert [frame["offset"] for frame in rows[0]["stack"]] == ["0x1010", "0x20", None]
    assert len({row["addr"] for row in rows}) == 1 and rows[0]["addr"]

    profile = message(gzip.decompress(export(work, "pprof")))
    starts = {mapping[1][0]: mapping[2][0] for mapping in map(message, profile[3])}
    offsets = [place[3][0] - starts[place[2][0]] for place in map(message, profile[4])]
    assert offsets[:2] == [0x1010, 0x20]


@pytest.mark.parametrize("byte_order", ["little", "big"])
def test_pointers_in_fields_can_still_be_matched(work, byte_order):
    def with_pointers(raw):
        pairs = (DATA, DATA), (DATA + 64, DATA)
        return [
            raw[:16] + b"".join(value.to_bytes(8, byte_order) for value in pair) + raw[32:]
            for pair in pairs
        ]

    tracepoint_recording(byte_order, with_pointers).write(work / "perf.data")
    for words in OUTPUTS:
        assert not leaks(work, *words)

    first, second = map(json.loads, export(work, "jsonl").splitlines())
    assert first["fields"]["site"] == first["fields"]["pointer"] == second["fields"]["pointer"]
    assert first["fields"]["site"] != second["fields"]["site"]
    assert first["trace"].endswith(" at " + first["fields"]["site"][2:])
    assert first["fields"]["size"] == 2**40

    first, second = (fields for *_, fields in PerfettoTrace(export(work, "perfetto")).instants)
    assert first["site"] == second["pointer"] != second["site"]


@as_root
def test_the_running_kernel_is_not_given_away(work):
    work.perf_record("-g", "-e", "kmem:kmalloc", "ls", "/")
    shown = work.perf("script", "-F", "trace").stdout
    site = re.search(r"call_site=(\w+)\+", shown)
    if not site or "ptr=0xff" not in shown:
        pytest.skip("perf shows no names and pointers for kmem:kmalloc")
    for words in OUTPUTS:
        assert not leaks(work, *words)
    assert f"call_site={site[1]}+".encode() in export(work, "firefox")


@pytest.mark.parametrize("output", ["out.svg", "out.html"])
def test_a_graph_names_the_program_without_its_arguments(work, output):
    work.need_perf_events()
    work.perk("flamegraph", "-o", output, "--", "/bin/sleep", "0.0012345")
    drawn = (work / output).read_text()
    assert "sleep" in drawn and "0012345" not in drawn


@each_output
def test_the_recorded_command_line_stays_behind(work, words):
    work.need_perf_events()
    work.perk("record", "-e", "page-faults", "-c", "1", "true", "--password=hunter2")
    output = work.perk(*words, text=False).stdout
    output = gzip.decompress(output) if "pprof" in words else output
    assert b"true" in output and b"hunter2" not in output


@pytest.mark.parametrize("format", ["html", "svg"])
@pytest.mark.parametrize("lost", [0, 1, 100])
def test_a_graph_says_when_samples_are_missing(work, format, lost):
    data = PerfData()
    event = data.add_event()
    for _ in range(200):
        data.sample(event, 7, 0x1000)
    data.side_band(Record.LOST, data.words(event.id, lost), 7, 7, None)
    data.write(work / "perf.data")
    drawn = work.perk("flamegraph", "-o", "-", "--format", format).stdout
    assert ("perf.data (samples are missing)" in drawn) == (lost == 100)


@each_output
@pytest.mark.parametrize("choice", [(), ("--event", f"mem:{DATA:#x}:w")])
def test_no_address_in_the_name_of_an_event(work, words, choice):
    data = PerfData()
    event = data.add_event(f"mem:{DATA:#x}:w", type=5)
    data.comm(7, "app")
    event_update, of_name = 78, 2  # as in a stream of perf's, after the header
    data.record(event_update, data.words(of_name, event.id) + c_string(event.name))
    data.sample(event, 7, 0x1000)
    (work / "perf.data").write_bytes(data.pipe_bytes())
    assert not leaks(work, *words, *choice)
