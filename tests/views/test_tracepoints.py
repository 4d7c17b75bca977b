"""The fields of tracepoints: real ones against stock perf, and made-up ones against printf."""

import json
import os
import re
import struct
from ipaddress import ip_address
from pathlib import Path

import pytest

from support.tracepoints import format_text, printed, write_pipe

EVENTS = "sched:*,kmem:*,timer:*,signal:*,task:*,raw_syscalls:*,filemap:*,syscalls:sys_*_openat"
WORKLOAD = "ls /usr | wc; sleep 0.01"
FIELDS = [
    ("int number", 4, 4, 1),
    ("__data_loc char[] path", 8, 4, 1),
    ("u8 bytes[4]", 12, 4, 0),
    ("__rel_loc char[] near", 16, 4, 1),
    ("s8 small", 20, 1, 1),
    ("flags_t flags", 22, 2, 0),
]
ALL_FIELDS = "number=-6 path=a\\x1bb bytes=[1,2,3,4] near=cd small=-2 flags=32769"


def record(work, *words, workload=WORKLOAD):
    work.perk("list", "tracepoint")  # which mounts tracefs
    if not os.access("/sys/kernel/tracing/events/sched/sched_switch/format", os.R_OK):
        pytest.skip("tracefs is not readable")
    work.perf_record(*words, "--", "sh", "-c", workload)


def lines(done):
    kept = (line.split() for line in done.stdout.splitlines() if not line.startswith("#"))
    return [" ".join(words) for words in kept if words]


def test_script_is_perfs(work):
    record(work, "-e", EVENTS)
    # perf takes vmemmap_base for 0 and a page for a byte, and so shows a number that is no page's.
    expected = [
        re.sub(r"\bpage=0x\w+ pfn", "page=? pfn", line) for line in lines(work.perf("script"))
    ]
    assert len({line.split()[4] for line in expected}) > 10
    # perf drops parentheses. So it gives every timer the flags D|P|I, and in the rare event that
    # pages are taken from a block of another kind, it shows an order for whether that fragments.
    misread = re.compile(r"(timer_start.*flags=).*|(fragmenting=)\d+")
    ours = lines(work.perk("script", "--jobs", "3"))
    assert [misread.sub(r"\1\2", line) for line in ours] == [
        misread.sub(r"\1\2", line) for line in expected
    ]
    assert lines(work.perk("evlist", "--trace-fields")) == lines(
        work.perf("evlist", "--trace-fields")
    )


def test_a_write_shows_its_bytes(work):
    record(work, "-e", "syscalls:sys_enter_write", workload="printf hello")
    shown = work.perk("script", "-F", "trace").stdout
    kernel = Path("/sys/kernel/tracing/events/syscalls/sys_enter_write/format").read_text()
    data = " ({0x68,0x65,0x6c,0x6c,0x6f})" if "__buf_val" in kernel else ""
    assert (
        re.sub("buf: 0x[0-9a-f]+", "buf", shown)
        == f"fd: 0x00000001, buf{data}, count: 0x00000005\n"
    )


@pytest.mark.parametrize("sort", [(), ("--sort", "comm,trace")])
def test_report_is_perfs(work, sort):
    record(work, "-e", "syscalls:sys_exit_openat")
    expected = lines(work.perf("report", "--stdio", *sort))
    assert expected
    assert sorted(lines(work.perk("report", *sort))) == sorted(expected)


def pack(byte_order, layout, *values):
    return struct.pack({"little": "<", "big": ">"}[byte_order] + layout, *values)


def usual_sample(byte_order, path_place=4 << 16 | 24):
    values = 0, -6, path_place, 1, 2, 3, 4, 3 << 16 | 8, -2, 0x8001
    return pack(byte_order, "H2xiI4BIbxH", *values) + b"a\x1bb\0cd\0"


def check(work, cases, fields, raw, **options):
    """A case is a print format and its text."""
    formats = [format_text(fields, print_format) for print_format in cases]
    shown = printed(work, formats, [(number, raw) for number in range(len(cases))], **options)
    assert dict(zip(cases, shown)) == cases


EITHER_ORDER = pytest.mark.parametrize("byte_order", ["little", "big"])
IS_CONSTANT = "sizeof(int) == sizeof(*(8 ? ((void *)((long)(%s) * 0l)) : (int *)8))"
ASSERTION = (
    "do { extern void __compiletime_assert_9(void); if (!(1)) __compiletime_assert_9(); } while (0)"
)
EVALUATED = {
    '"%d|%05d|%-4d|%hhx|%u%%"' + ", REC->number" * 5: "-6|-0006|-6  |fa|4294967290%",
    '"%#06x %#o %X", REC->bytes[1], REC->bytes[3] * 2, (u8)REC->number': "0x0002 010 FA",
    '"%d %ld %d", REC->small, (long)REC->number / 4, REC->number < 0': "-2 -1 1",
    '"%s %8s", __get_str(path), REC->number & 1 ? "odd" : "even"': "a\\x1bb     even",
    '"%s %u %s", __get_rel_str(near), __get_rel_dynamic_array_len(near), __get_str(path) + 2': (
        "cd 3 b"
    ),
    '"%s", (char *)((void *)REC + (REC->__data_loc_path & 0xffff)) + 2': "b",
    "\"%d %c%c%c\", (int)strlen(__get_str(path)), *__get_str(path), '\\x41', 7": "3 aA\\x07",
    '"[%*s] [%*s] %.*s %.1s", 3, "a", REC->number, "c", 1 << 30, "b", "xy"': "[  a] [c     ] b x",
    '"%.*s %s %p", REC->number, "a" "b", ((void *)0), 0': "ab (null) (nil)",
    '"%s", __print_flags(REC->number & 15, "|", {1, "A"}, {2, "B"})': "B|0x8",
    '"%s", __print_flags(REC->flags, ",", {(flags_t)1 << 15, "A"}, {-1, NULL}, {1, "B"})': "A,0x1",
    '"%s", __print_flags(1ULL << 63 | 2, "|", {1ULL << 63, "top"}, {(other_t)2, "B"})': "top|B",
    '"%-6s|", __print_symbolic(REC->bytes[2], {1, "one"}, {3, "three"})': "three |",
    '"%s", __print_symbolic(REC->number, {6, "six"}, {-6, "ENXIO"})': "ENXIO",
    '"%s %s", __print_symbolic(REC->number, ), __print_flags(REC->number, "|", {1 << 31, "A"})': (
        "0xfffffffa A|0x7ffffffa"
    ),
    '"%lld", (long long)(((ktime_t) { .tv64 = REC->number }).tv64)': "-6",
    '"%zu", sizeof(REC->bytes) / sizeof(REC->bytes[0]) + sizeof(struct { int:(-!!(0)); })': "4",
    '"%d", 3 + (int)sizeof(struct {_Static_assert(!(0), "is true");})': "3",
    '"%d %d", REC->ent.type, (enum some)REC->number': "0 -6",
    '"%s", __print_symbolic(REC->bytes[2], {HI_SOFTIRQ, "HI"}, {NET_RX_SOFTIRQ, "RX"})': "RX",
    '"%s %s", __print_hex(REC->bytes, 4), __print_hex_str(&REC->bytes[1], 2)': "01 02 03 04 0203",
    '"%s %s", __print_array(REC->bytes, 2, 1), __print_dynamic_array(near, 1)': (
        "{0x1,0x2} {0x63,0x64,0x0}"
    ),
    '"%s", __print_hex_dump("> ", DUMP_PREFIX_OFFSET, 16, 1, __get_str(path), 3, true)': (
        "\n> 00000000: " + "61 1b 62".ljust(49) + "a.b\n"
    ),
    '"%llu.%09u", __print_ns_to_secs(3000000004), __print_ns_without_secs(3000000004)': (
        "3.000000004"
    ),
    '"%x", __builtin_constant_p(REC->flags) ? 0 : __fswab16(REC->flags)': "180",
    f'"%d%d", {IS_CONSTANT % "REC->number"}, {IS_CONSTANT % "3 + 4"}': "01",
    f'"%d", ({{ {ASSERTION}; (REC->flags & 0xf000) >> (__builtin_ffsll(0xf000) - 1); }})': "8",
    '"%d", ({ typeof(REC->number) a = REC->number, b = 1; (void)(&a == &b); a < b ? a : b; })': (
        "-6"
    ),
    '"%d", __builtin_choose_expr(__builtin_types_compatible_p(typeof(REC->small), s8), 1, 2)': "1",
    '"%d", REC->bytes[0] ? 7 : (REC->number / 0)': "7",
    '"%pe %pK", (void *)(long)REC->number, (void *)16': "-6 0x10",
    '"name="%s", n=%d", __get_rel_str(near), REC->number': 'name="cd", n=-6',
}
BEYOND_REACH = {
    '"%d ms=%u", REC->small, jiffies_to_msecs(REC->number)': "-2 ms={number=-6}",
    '"%d age=%lu", REC->number, (jiffies - REC->number) / 250': "-6 age=?",
    '"%p", (struct page *)0x1000 + REC->flags': "{flags=32769}",
    '"%s", REC->flags & (1 << SOME_BIT) ? "shared" : "private"': "{flags=32769}",
    '"%s", __print_symbolic(REC->bytes[0], {SOME, "some"})': "0x1",
    '"[%s]", __print_flags(REC->number & 1, "|", {SOME, "some"})': "[]",
    '"%d", (other_t)REC->number': "{number=-6}",
    '"%s", escaped(p, __get_rel_str(near), REC->bytes)': "{near=cd bytes=[1,2,3,4]}",
    '"%d", ({ int a = REC->number; change(&a); a; })': "{number=-6}",
    '"%d", ({ int a = 1; REC->small ? 0 : ({ a = 2; }); a; })': "{small=-2}",
    '"%d", ({ int a = 1; do { a++; } while (0); a; })': "?",
    '"%d %d", REC->number / 0, 1 << REC->flags': "{number=-6} {flags=32769}",
    '"%d %d", REC->number + + , 5': "{number=-6} 5",
    '"%d", REC->bytes[REC->bytes[3]]': "{bytes=[1,2,3,4]}",
    '"%s", __print_hex(REC->bytes, REC->bytes[0] << 30)': "{bytes=[1,2,3,4]}",
    '"%*s %1000000d", REC->flags, "a", REC->number': "{flags=32769} {number=-6}",
    '"%pg %pI6", (void *)(long)REC->number, REC->bytes': "{number=-6} {bytes=[1,2,3,4]}",
    '"%d", ' + "(" * 5000 + "REC->number" + ")" * 5000: "{number=-6}",
    '"%d", ({ int a = REC->number; ' + "a = a + a; " * 100 + "a; })": "{number=-6}",
    '"%d %d", REC->number': ALL_FIELDS,
    '"%f", REC->number': ALL_FIELDS,
    "no string": ALL_FIELDS,
}


@EITHER_ORDER
@pytest.mark.parametrize("cases", [EVALUATED, BEYOND_REACH], ids=["evaluated", "beyond_reach"])
def test_made_up_formats(work, byte_order, cases):
    check(work, cases, FIELDS, usual_sample(byte_order), byte_order=byte_order)


def test_what_lies_beyond_the_record_has_no_value(work):
    cases = {'"%d[%s]%d", REC->number, __get_str(path), REC->far': "-6[?]?"}
    check(work, cases, FIELDS + [("int far", 400, 4, 1)], usual_sample("little", 0xFFFFFFFF))


@EITHER_ORDER
@pytest.mark.parametrize("recorder_long_size", [4, 8])
@pytest.mark.parametrize("long_size", [4, 8])
def test_a_long_is_the_kernels(work, byte_order, recorder_long_size, long_size):
    word, bits = {4: "I", 8: "Q"}[long_size], 8 * long_size
    fields = [
        ("const char * name", 8, long_size, 0),
        ("unsigned long mask[2]", 16, 2 * long_size, 0),
        ("__data_loc unsigned long[] cpus", 32, 4, 0),
    ]
    raw = (bytes(8) + pack(byte_order, word, 0xC0001000)).ljust(16, b"\0")
    raw += pack(byte_order, 2 * word, 0x10F, 1).ljust(16, b"\0")
    raw += pack(byte_order, "I", 2 * long_size << 16 | 16)
    cases = {
        '"%lx %zu %d", -1L, sizeof(void *), -1L < 1U': f"{2**bits - 1:x} {long_size} {bits // 64}",
        '"%s %s", REC->name, REC->name + 1': "listed c0001001",
        '"%s %lx", __get_cpumask(cpus), REC->mask[1]': f"0-3,8,{bits} 1",
        '"%s", __get_bitmask(cpus)': {4: "00000001,", 8: "00000000,00000001,00000000,"}[long_size]
        + "0000010f",
        '"%*pb %*pbl", 10, REC->mask, 3, REC->mask': "10f 0-2",
        '"%pa", &REC->name': f"0x{0xC0001000:0{2 * long_size}x}",
    }
    options = {"long_size": long_size, "recorder_long_size": recorder_long_size}
    check(
        work, cases, fields, raw, byte_order=byte_order, strings={0xC0001000: "listed"}, **options
    )


def test_extensions_of_p(work):
    """The examples of the kernel's printk-formats.rst."""
    forms = {
        "M": "00:01:02:03:04:05",
        "MR": "05:04:03:02:01:00",
        "MF": "00-01-02-03-04-05",
        "m": "000102030405",
        "I4": "0.1.2.3",
        "i4": "000.001.002.003",
        "I4h": "3.2.1.0",
        "I6": "0001:0203:0405:0607:0809:0a0b:0c0d:0e0f",
        "i6": "000102030405060708090a0b0c0d0e0f",
        "Ub": "00010203-0405-0607-0809-0a0b0c0d0e0f",
        "UL": "03020100-0504-0706-0809-0A0B0C0D0E0F",
    }
    cases = {f'"%p{form}.", REC->a': text + "." for form, text in forms.items()}
    cases['"%3ph %*phC %2phN", REC->a, 2, REC->a, REC->a'] = "00 01 02 00:01 0001"
    check(work, cases, [("u8 a[16]", 8, 16, 0)], bytes(8) + bytes(range(16)))


@EITHER_ORDER
def test_network_addresses(work, byte_order):
    short = ["::", "::1", "1::", "1:0:2:3:4:5:6:7", "1::2:0:0:3:4", "1:0:0:2::3", "::102:304"]
    short += ["::ffff:1.2.3.4", "fe80::5efe:1.2.3.4"]
    fields = [("__data_loc u8[] to", 4, 4, 0)]
    formats = [format_text(fields, f'"%p{form}", __get_sockaddr(to)') for form in ("ISc", "ISpfsc")]

    def raw(family, rest):
        return pack(byte_order, "4xIH", 4 + len(rest) << 16 | 8, family) + b"\x30\x39" + rest

    sixes = [b"\0\0\0\7" + ip_address(text).packed + pack(byte_order, "I", 9) for text in short]
    samples = [(0, raw(10, rest)) for rest in sixes]
    samples += [(1, raw(10, sixes[1])), (1, raw(2, b"\1\2\3\4")), (1, raw(0, b""))]
    expected = short + ["[::1]:12345/7%9", "1.2.3.4:12345", "(einval)"]
    assert printed(work, formats, samples, byte_order=byte_order) == expected


def test_fields_of_old_kernels_and_of_probes(work):
    text = """format:
\tfield:unsigned short common_type;\toffset:0;\tsize:2;

\tfield special:char comm[TASK_COMM_LEN];\toffset:4;\tsize:4;
\tfield:pid_t pid;\toffset:8;\tsize:4;
\tfield:__data_loc char[] argv;\toffset:12;\tsize:8;
\tfield:char rest;\toffset:24;\tsize:0;

print fmt: "%s %ld %s,%s %s", REC->comm, REC->pid, __get_str(argv[0]), __get_str(argv[1]), REC->rest
"""
    raw = pack("little", "4x4siII", b"full", -1, 2 << 16 | 20, 2 << 16 | 22) + b"a\0b\0end\0"
    assert printed(work, [text], [(0, raw)]) == ["full -1 a,b end"]


def test_a_string_stays_text_wherever_its_odd_byte_is(work):
    shown_as = {
        b"\x1f": "\\x1f",
        b"\n": "\\x0a",
        b"\x7f": "\\x7f",
        b"\xff": "\\xff",
        "é".encode(): "é",
    }
    cases = [(count, odd) for count in range(17) for odd in shown_as]
    samples = [(0, bytes(4) + (b"~" * n + odd + b" " * 9).ljust(32, b"\0")) for n, odd in cases]
    formats = [format_text([("char s[32]", 4, 32, 0)], '"%s", REC->s')]
    assert printed(work, formats, samples) == [
        "~" * n + shown_as[odd] + " " * 9 for n, odd in cases
    ]


def test_an_array_may_have_the_name_of_a_number(work):
    fields = [("int path", 4, 4, 1), ("__data_loc char[] path", 8, 4, 1)]
    check(work, {'"%d %.1s", REC->path, __get_str(path)': "-6 a"}, fields, usual_sample("little"))


def test_exports_have_the_fields_of_a_format_that_is_beyond_reach(work):
    write_pipe(work / "perf.data", [format_text(FIELDS, "")], [(0, usual_sample("little"))])
    work.perk("export", "--format", "jsonl", "-o", "out.jsonl")
    records = map(json.loads, (work / "out.jsonl").read_text().splitlines())
    (fields,) = [record["fields"] for record in records if "fields" in record]
    values = [-6, "a\\x1bb", [1, 2, 3, 4], "cd", -2, 0x8001]
    assert fields == dict(zip(["number", "path", "bytes", "near", "small", "flags"], values))
