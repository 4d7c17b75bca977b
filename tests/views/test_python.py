"""`perk script -s`, against known recordings and against stock perf with the same script."""

import ast
import os
import signal
import sqlite3
import struct
import subprocess
from pathlib import Path

import pytest
from support import ptstep
from support.comparable import until_comparable
from support.perfdata import CONTEXT_KERNEL, MISC_KERNEL, PerfData, Sample
from support.tools import PERK, need, need_library
from support.tracepoints import format_text, write_pipe

INSTALLED = Path("/usr/lib/perf-core/scripts/python")
USER_CONTEXT = (1 << 64) - 512
SWITCH, THROTTLE, AUXTRACE_ERROR = 14, 5, 72
TIMES = [100, 200, 300]
SETTINGS = {"PYTHONDONTWRITEBYTECODE": "1", "LSAN_OPTIONS": "detect_leaks=0"}  # Python keeps some


@pytest.fixture(autouse=True)
def python(work):
    need_library("Python")
    work.environment |= SETTINGS


def run(work, source, *words, tool="perk", **options):
    """The values that the script printed, one a line."""
    (work / "script.py").write_text(source)
    done = getattr(work, tool)("script", "-s", "script.py", *words, **options)
    return [ast.literal_eval(line) for line in done.stdout.splitlines()]


def installed(name):
    return INSTALLED / name if (INSTALLED / name).exists() else pytest.skip("perf has no scripts")


@pytest.fixture
def known(work):
    """Three samples in `leaf`, called by `root` twice. The last is of another process."""
    data = PerfData()
    event = data.add_event(sample_type=Sample.BASIC | Sample.CALLCHAIN)
    program = work / "program"
    source = ".text\n.type leaf,%function\nleaf: .zero 16\n.size leaf,16\n"
    (work / "program.s").write_text(source + source.replace("leaf", "root"))
    work.run(need("gcc"), "-shared", "-nostdlib", "-Wl,-Ttext=0x10000", "program.s", "-o", program)
    listing = work.run(need("objdump"), "-h", "-j", ".text", program).stdout
    offset = int(listing.split(".text")[1].split()[3], 16)
    for pid, name in (1, "one"), (2, "two"):
        data.comm(pid, name, time=1)
        data.mmap2(pid, pid << 20, 4096, str(program), offset, time=2)
    for time, pid in zip(TIMES, (1, 1, 2)):
        ip = (pid << 20) + 4
        data.sample(event, pid, ip, time=time, callchain=[USER_CONTEXT, ip, ip + 16, ip + 16])
    data.write(work / "perf.data")
    return data


def test_a_sample_has_what_was_recorded(work, known):
    known.comm(2, "t\x1bwo", time=3)
    known.write(work / "perf.data")
    events = run(work, "def process_event(event): print(event)")
    assert [event["comm"] for event in events] == ["one", "one", "t\\x1bwo"]
    assert [event["sample"]["time"] for event in events] == TIMES
    for event in events:
        start = event["sample"]["pid"] << 20
        assert (event["symbol"], event["symoff"], event["dso_map_start"]) == ("leaf", 4, start)
        frames = [(frame["ip"] - start, frame["sym"]["name"]) for frame in event["callchain"]]
        assert frames == [(4, "leaf"), (20, "root"), (20, "root")]


def test_the_binding_of_a_kernel_function(work):
    text, data = 0xFFFFFFFF81000000, PerfData()
    lines = (f"{text + 16 * i:x} {name}\n" for i, name in enumerate(["T _text", "t a", "W b"]))
    (work / "kallsyms").write_text("".join(lines))
    event = data.add_event(sample_type=Sample.BASIC | Sample.CALLCHAIN)
    data.mmap(-1, text, 4096, "[kernel.kallsyms]_text", text, misc=MISC_KERNEL)
    chain = [CONTEXT_KERNEL, text + 4, text + 20, text + 36]
    data.sample(event, 1, chain[1], callchain=chain, misc=MISC_KERNEL)
    data.write(work / "perf.data")
    source = "def process_event(e): print([frame['sym']['binding'] for frame in e['callchain']])"
    assert run(work, source, "--kallsyms", "kallsyms") == [[1, 0, 2]]  # global, local and weak


@pytest.mark.parametrize(
    "change",
    [
        "event.clear()",
        "del event['symbol']",
        "event['sample']['period'] = 9",
        "event['sample']['values'].append(0)",
        "event['callchain'].pop()",
        "event['callchain'][0]['sym']['name'] = 'other'",
        "frame = event['callchain'][0]; frame |= {'sym': {'name': 'other'}}",
        "[frame.get('sym').update(name='other') for frame in reversed(event['callchain'])]",
        "for frame in event['callchain'][:1]: alias = frame; spoil(alias)",
        "for _, frame in enumerate(list(event['callchain'] or [])): spoil(frame or None)",
        "(frame := event['callchain'][0] if True else None)['sym']['name'] = 'other'",
        "global kept; kept = event['callchain'][0]; spoil_kept()",
        "spoil(locals()['event']['callchain'][0])",
    ],
)
def test_a_change_does_not_reach_the_next_sample(work, known, change):
    source = f"""
def spoil(frame): frame['sym']['name'] = 'other'
def spoil_kept(): spoil(kept)
def process_event(event):
    print((event['symbol'], event['sample']['period'], len(event['sample']['values']),
           len(event['callchain']), event['callchain'][0]['sym']['name']))
    {change}
"""
    assert run(work, source) == [("leaf", 1, 1, 3, "leaf")] * 3


def test_what_is_kept_stays_as_it_was_and_shares_nothing(work, known):
    source = """
events = []
def process_event(event): events.append(event)
def trace_end():
    print([event['sample']['time'] for event in events])
    print(len({id(frame['sym']) for event in events for frame in event['callchain']}))
"""
    assert run(work, source) == [TIMES, 9]


HELPERS = """
KEY = 'symbol'
def optional(source, key): return source[key] if key in source else None
def another(source, key):
    key = 'dso'
    return source[key]
def swapped(event): return event['comm']
def swap():
    global swapped
    swapped = len
class Viewer:
    def view(self, event): return self.time(event['sample'])
    def time(self, sample): return sample['time']
    def swapped(self, event): return event['comm']
    def swap(self): self.swapped = len
viewer = Viewer()
"""


@pytest.mark.parametrize(
    "expression",
    [
        "(event.get('symbol'), 'dso' in event, event['sample']['tid'])",
        "[frame['ip'] for frame in event['callchain']]",
        "[key for key in event['sample']]",
        "len(event)",
        "event['co' + 'mm']",
        "1 if event['sample'] else 0",
        "'%(comm)s'.join('\"\"') % event",
        "optional(event, 'dso'), optional(event['sample'], 'tid'), optional(event, KEY)",
        "optional(event, 'sample'), optional(*[], event, 'comm')",
        "optional(event, key='comm')",
        "another(event, 'comm')",
        "viewer.view(event)",
        "[(i, (f.get('sym') or {}).get('name')) for i, f in enumerate(event['callchain'] or [])]",
        "len(event['sample']), bool(event.get('sample') or 0)",
        "[swapped(event), swap()]",
        "[optional(event, KEY), globals().update(KEY='comm')]",
        "[viewer.swapped(event), viewer.swap()]",
    ],
)
def test_a_handler_that_only_reads_misses_nothing(work, known, expression):
    source = f"{HELPERS}def process_event(event):\n    print(repr(({expression})))\n"
    assert run(work, source) == run(work, source + "    repr(event)\n")


def test_a_handler_can_be_replaced(work, known):
    source = """
def second(event): print(len(event['callchain']))
def process_event(event):
    global process_event
    process_event = second
"""
    assert run(work, source) == [3, 3]


def test_arguments_selection_and_files_left_open(work, known):
    source = """
import sys
log = open('log', 'w')
def trace_begin(): print(sys.argv)
def process_event(event): log.write(str(event['sample']['time']))
"""
    assert run(work, source, "--pid", 1, "--", "-x", "y") == [["script.py", "-x", "y"]]
    assert (work / "log").read_text() == "100200"


@pytest.mark.parametrize("place", ["", "def trace_begin(): ", "def process_event(e): "])
def test_an_exception_fails_the_run(work, known, place):
    (work / "script.py").write_text(f"def trace_end(): print('end')\n{place}1 / 0\n")
    done = work.perk("script", "-s", "script.py", status=1)
    assert 'script.py", line 2' in done.stderr and "ZeroDivisionError" in done.stderr
    assert done.stdout == ""


def test_a_plugin_filters_for_a_script(work, known):
    (work / "odd.c").write_text("int filter_event(void) { static int seen; return seen++ % 2; }")
    work.run(need("gcc"), "-shared", "-fPIC", "odd.c", "-o", "odd.so")
    source = "def process_event(event): print(event['sample']['time'])"
    assert run(work, source, "--dlfilter", "./odd.so") == TIMES[::2]


def test_a_script_can_exit(work, known):
    assert run(work, "def process_event(e): print(1); raise SystemExit(7)", status=7) == [1]


def test_an_interrupt_leads_to_the_end(work, known):
    source = f"""
import os
def process_event(event): print(1); os.kill(os.getpid(), {signal.SIGINT.value})
def trace_end(): print(2)
"""
    assert run(work, source, status=1) == [1, 2]


def test_refusals(work, known):
    (work / "script.py").write_text("")
    assert "absent.py: No such file" in work.perk_error("script", "-s", "absent.py")
    assert "argument 'x'" in work.perk("script", "x", status=129).stderr
    assert "Perl" in work.perk_error("script", "-s", "script.pl")
    assert "only python" in work.perk_error("script", "-g", "perl")
    assert "-F" in work.perk_error("script", "-F", "ip", "-s", "script.py")
    assert "script -l" in work.perk_error("script", "report", "absent")
    lacking = {"PERK_LIBPYTHON": "./absent.so"}
    assert "absent.so" in work.perk_error("script", "-s", "script.py", env=lacking)
    with open("/dev/full", "w") as full:
        (work / "script.py").write_text("print(1)")
        assert "cannot write" in work.perk_error("script", "-s", "script.py", stdout=full)


def test_other_records(work, known):
    known.side_band(SWITCH, b"", 1, 1, 400, misc=3 << 13)
    known.side_band(THROTTLE, known.words(500, 1, 8), 1, 1, 500)
    known.record(AUXTRACE_ERROR, known.pack("2I3iI2Q64s", 1, 5, 0, 1, 1, 1, 64, 600, b"lost"))
    known.write(work / "perf.data")
    source = "context_switch = throttle = auxtrace_error = lambda *values: print(values)"
    assert set(run(work, source)) == {
        (400, -1, 1, 1, -1, -1, -1, True, True, 0, -1),
        (500, 1, 8, -1, 1, 1),
        (1, 5, 0, 1, 1, 64, 600, "lost", 0, 0, 0),
    }


@pytest.fixture
def tracepoints(work):
    fields = [("int from", 4, 4, 1), ("char name[4]", 8, 4, 0), ("u8 bytes[4]", 12, 4, 0)]
    shown = '"%s", __print_flags(REC->from, "|", {1, "A"}, {2, "B"}, {4, "C"})'
    raw = struct.pack("<4xi4s4s", 5, b"ab", b"\1\2")
    write_pipe(work / "perf.data", [format_text(fields, shown)] * 3, [(n, raw) for n in range(3)])


def test_tracepoints(work, tracepoints):
    source = """
from Core import *
def test__e0(event, context, cpu, s, ns, pid, comm, chain, number, name, data):
    print((event, flag_str(event, 'from', number), name, list(data), chain))
def test__e1(event, context, cpu, s, ns, pid, comm, chain, number, name, data, sample):
    print((number, sample['ev_name']))
def trace_unhandled(event, context, fields):
    print((event, fields['from'], fields['common_comm']))
"""
    expected = [
        ("test__e0", "A | C", "ab", [1, 2, 0, 0], []),
        (5, "test:e1"),
        ("test__e2", 5, ":1"),
    ]
    assert run(work, source) == expected


def test_a_generated_script_runs(work, tracepoints):
    work.perk("script", "-g", "python")
    lines = work.perk("script", "-s", "perf-script.py", env={"PERF_EXEC_PATH": "."}).stdout
    assert lines.count("from=A | C, name=ab") == 3


def test_the_helper_modules_equal_perfs(work, known):
    source = """
import contextlib, os, sys
sys.path.append(sys.argv[1])
with contextlib.redirect_stdout(None):
    from Core import *; from Util import *; from EventClass import *
stats = {}
for value in 3, 1, 8: add_stats(stats, 0, value)
define_symbolic_value('e', 'f', 2, 'two')
head = EventHeaders(0, 1, 2500, 3, 'c', [])
print((stats, nsecs_str(nsecs(1, 2)), strerror(-2), strerror(999), FUTEX_CMD_MASK, taskState(2)))
print([symbol_str('e', 'f', 2), symbol_str('e', 'f', 3), head.ts(), head.ts_format()])
print([trace_flag_str(value) for value in range(32)])
for size in 0, 144, 176:
    event = create_event('n', 'c', 'd', 's', bytes(range(size)))
    print({**vars(event), 'ev_type': event.ev_type})
print((PerfEvent.event_num, PebsEvent.pebs_num, PebsNHM.pebs_nhm_num))
"""
    assert run(work, source, "nowhere") == run(
        work, source, installed("Perf-Trace-Util/lib/Perf/Trace")
    )


def test_configuration(work, known):
    (work / ".perfconfig").write_text('[mine]\n\tkey = "value" # why\n')
    source = "from perf_trace_context import *\nprint([*map(perf_config_get, ('mine.key', 'a.b'))])"
    assert run(work, source) == [["value", None]]


def test_counts_equal_perfs(work):
    work.need_perf_events()
    work.perf("stat", "record", "-o", "perf.data", "-I", 20, "-e", "cs,faults", "sleep", 0.05)
    source = """
stat__cs = stat__faults = lambda cpu, thread, *values: print(values)
def stat__interval(time): print(time)
"""
    expected = run(work, source, tool="perf")
    assert len(expected) >= 3 and run(work, source) == expected


def test_installed_scripts_record_and_report(work):
    work.need_perf_events()
    script = installed("stackcollapse.py")
    assert sorted(work.perk("script", "-l").stdout.splitlines()) == sorted(
        line
        for line in work.perf("script", "-l").stdout.splitlines()
        if line[0] != " " or (INSTALLED / "bin" / f"{line.split()[0]}-report").exists()
    )
    program = work.build("report_workload.c", "-O1", "-fno-omit-frame-pointer")

    def record():
        words = ["-e", "cpu-clock:u", "-o", "perf.data", program]
        work.perk("script", "record", "stackcollapse", *words)
        return "perf.data"

    until_comparable(work, record)
    assert "perk" in work.perf("report", "--header-only").stdout
    expected = work.perf("script", "-s", script).stdout
    assert expected and work.perk("script", "report", "stackcollapse").stdout == expected


@pytest.fixture
def trace(work):
    need_library("Zydis")
    (work / "calls.c").write_text(
        "int down(int n) { return n ? down(n - 1) + 1 : 0; }\n"
        'void _start(void) { down(3); down(2); __asm__("mov $60,%eax; xor %edi,%edi; syscall"); }\n'
    )
    ptstep.tool("pt_step")
    work.run(
        need("gcc"), "-g", "-static", "-nostdlib", "-Wl,--build-id=none", "calls.c", "-o", "calls"
    )
    return ptstep.encode(work, ptstep.step(work, "calls", work / "calls")).path


def test_a_trace_equals_perfs(work, trace):
    source = """
from perf_trace_context import *
def trace_begin(): perf_set_itrace_options(perf_script_context, 'i0nsb')
def process_event(event):
    sample = event['sample']
    if sample['ip']:
        print((sample['ip'], sample.get('flags'), sample.get('addr_symbol'), event['symoff'],
               perf_sample_insn(perf_script_context), perf_sample_srccode(perf_script_context)))
"""
    expected = run(work, source, "-i", trace, tool="perf")
    assert len(expected) > 50 and run(work, source, "-i", trace) == expected


def test_the_database_of_calls_equals_perfs(work, trace):
    script = installed("export-to-sqlite.py")
    if subprocess.run([need("python3"), "-c", "import PySide2.QtSql"]).returncode:
        pytest.skip("PySide2 is not installed")
    tables = []
    for tool in need("perf"), PERK:
        work.run(tool, "script", "-i", trace, "--itrace=b", "-s", script, "db", "branches", "calls")
        tables.append(list(sqlite3.connect(work / "db").iterdump()))
        os.remove(work / "db")
    assert sum('INTO "calls"' in row for row in tables[0]) >= 8
    assert tables[1] == tables[0]


def test_the_database_of_threads_equals_perfs(work, known):
    known.fork(1, 1, tid=5, time=400)
    known.comm(1, "worker", tid=5, time=410)
    known.comm(2, "program", time=420, exec=True)
    known.side_band(SWITCH, b"", 1, 5, 430, misc=1 << 13)
    for pid, tid in (1, 5), (2, 2), (9, 9):
        known.sample(known.events[0], pid, 8, tid=tid, callchain=[USER_CONTEXT, 8])
    known.write(work / "perf.data")
    source = """
perf_db_export_mode = perf_db_export_callchains = True
for table in 'evsel machine thread comm comm_thread symbol call_path context_switch'.split():
    globals()[table + '_table'] = lambda *row, table=table: print((table, row))
def sample_table(*row): print(row[:18], row[21], sep=',')
"""
    expected = run(work, source, tool="perf")
    assert len(expected) > 20
    assert run(work, source) == expected
