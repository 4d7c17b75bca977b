"""The fields of tracepoints: real ones against stock perf, and made-up ones against printf."""

import os

import pytest

from support.perfdata import PerfData, Sample, padded
from support.tools import IS_EMULATED, need_library

EVENTS = "sched:*,kmem:*,timer:*,signal:*,task:*,raw_syscalls:*,filemap:*,syscalls:sys_*_openat"
WORKLOAD = "ls /usr | wc; sleep 0.01"
TRACING_DATA = 66
FORMAT = """name: made_up
ID: 5
format:
\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;

\tfield:int number;\toffset:4;\tsize:4;\tsigned:1;
\tfield:__data_loc char[] path;\toffset:8;\tsize:4;\tsigned:1;
\tfield:u8 bytes[4];\toffset:12;\tsize:4;\tsigned:0;

print fmt: %s
"""


@pytest.fixture(autouse=True)
def tracepoint_library():
    need_library("libtraceevent")


def record(work, *words):
    if not os.access("/sys/kernel/tracing/events/sched/sched_switch/format", os.R_OK):
        pytest.skip("tracefs is not readable")
    work.perf_record(*words, "--", "sh", "-c", WORKLOAD)


def lines(done):
    kept = (line.split() for line in done.stdout.splitlines() if not line.startswith("#"))
    return [" ".join(words) for words in kept if words]


def test_script_is_perfs(work):
    record(work, "-e", EVENTS)
    expected = lines(work.perf("script"))
    assert len({line.split()[4] for line in expected}) > 10
    assert lines(work.perk("script", "--jobs", "3")) == expected
    assert lines(work.perk("evlist", "--trace-fields")) == lines(
        work.perf("evlist", "--trace-fields")
    )


@pytest.mark.parametrize("sort", [(), ("--sort", "comm,trace")])
def test_report_is_perfs(work, sort):
    record(work, "-e", "syscalls:sys_exit_openat")
    expected = lines(work.perf("report", "--stdio", *sort))
    assert expected
    assert sorted(lines(work.perk("report", *sort))) == sorted(expected)


def write_pipe(work, byte_order, print_format, path_place=4 << 16 | 16):
    """A stream in which only the tracing data names the event."""
    data = PerfData(byte_order=byte_order)
    event = data.add_event("", Sample.BASIC | Sample.RAW, type=2, config=5)
    text = (FORMAT % print_format).encode()
    tracing = b"\x17\x08\x44tracing0.6\0" + data.pack("?BI", byte_order == "big", 8, 4096)
    tracing += b"header_page\0" + data.words(0) + b"header_event\0" + data.words(0)
    tracing += data.pack("II", 0, 1) + b"test\0" + data.pack("IQ", 1, len(text)) + text
    tracing = padded(tracing + bytes(16))
    data.records.append(data.encode(TRACING_DATA, data.pack("I4x", len(tracing))) + tracing)
    data.sample(event, 1, 0, raw=data.pack("H2xiI4B", 5, -6, path_place, 1, 2, 3, 4) + b"a\x1bb\0")
    (work / "perf.data").write_bytes(data.pipe_bytes())


@pytest.mark.parametrize("byte_order", ["little", "big"])
@pytest.mark.parametrize(
    "print_format, expected",
    [
        ('"%d|%05d|%-4d|%hhx|%u%%"' + ", REC->number" * 5, "-6|-0006|-6  |fa|4294967290%"),
        ('"%#06x %#o %X", REC->bytes[1], REC->bytes[3] * 2, (u8)REC->number', "0x0002 010 FA"),
        ('"%s %8s", __get_str(path), REC->number & 1 ? "odd" : "even"', "a\\x1bb     even"),
        ('"%s", __print_flags(REC->number & 15, "|", {1, "A"}, {2, "B"})', "B|0x8"),
        ('"%s", __print_symbolic(REC->bytes[2], {1, "one"}, {3, "three"})', "three"),
        ('"%d %p", REC->number / 0, 0', "0 (nil)"),
        ('"%d %s", REC->number, __print_hex(REC->bytes, 4)', "-6 01 02 03 04"),  # by the library
        ('"[%*s] [%*s] %.*s", 3, "a", REC->bytes[3], "c", 1 << 30, "b"', "[  a] [   c] b"),
    ],
)
def test_made_up_formats(work, byte_order, print_format, expected):
    write_pipe(work, byte_order, print_format)
    assert work.perk("script", "-F", "event,trace").stdout == f"test:made_up: {expected}\n"


@pytest.mark.parametrize("conversion", ["%d", "%.1d"])
def test_a_string_beyond_the_record_is_empty(work, conversion):
    write_pipe(work, "little", f'"{conversion}[%s]", 1, __get_str(path)', 0xFFFFFFFF)
    assert work.perk("script", "-F", "trace").stdout == "1[]\n"


@pytest.mark.parametrize(
    "print_format",
    [
        '"%s", __print_flags(REC->numbe % 0, "|", {1, "A"})',
        '"%s", __print_flags(1, "|", {1 / 0, "A"})',
        '"%d", REC->number <= 8U / L',
        '"%.1d", REC->number / 0',
        '"%s", __print_hex(REC->bytes, REC->bytes[0] << 30)',
        '"%s", __print_array(REC->bytes, REC->bytes[0] << 30, 4)',
        '"%.1d", REC->bytes[REC->bytes[0] << 30]',
        '"%*s", REC->bytes[0] << 30, "a"',
        '"%d%% %*s", 1, REC->number << 27, "a"',
        '"%*d", 1, REC->bytes[0] << 30',
        '"%.*s", REC->number, "a"',
        '"%1000000d", 1',
    ],
)
def test_what_would_crash_the_library_gives_the_bare_fields(work, print_format):
    if " / " in print_format and (IS_EMULATED or os.uname().machine != "x86_64"):
        pytest.skip("only x86 traps on a division by zero")
    write_pipe(work, "little", print_format)
    assert work.perk("script", "-F", "trace").stdout.startswith("[FAILED TO PARSE] number=")


def test_a_division_that_is_not_reached_does_no_harm(work):
    write_pipe(work, "little", '"%.1d", REC->bytes[0] ? 7 : (REC->number / 0)')
    assert work.perk("script", "-F", "trace").stdout == "7\n"
