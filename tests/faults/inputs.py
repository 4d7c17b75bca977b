"""Small recordings that reach much of perk, and are the same at every run."""

import bz2
import io
import json
import struct
import tarfile

from support import etmbuild, etmtrace, ptpackets, spe
from support.accesses import Program, planted
from support.heaps import Recording, allocate, heap_recording
from support.hybrid import CYCLES
from support.locks import three_waits
from support.perfdata import CONTEXT_KERNEL, CONTEXT_USER, MISC_KERNEL, Feature, PerfData, Sample
from support.perfdata import padded
from support.ptbuild import Code, PtData
from support.schedules import Schedule
from support.shapes import Library
from support.stories import START, Story, write_parallel_run
from support.syscalls import CallData
from support.tools import need

PID = 100
PROGRAM_START = 0x400000
KERNEL_START = 0xFFFFFFFF81000000
STACK = 0x7FFF0000
BP_SP_AND_IP = 0b111 << 6
TRACING_DATA = 66
TRACEPOINT = """name: event{id}
ID: {id}
format:
\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;

\tfield:int number;\toffset:4;\tsize:4;\tsigned:1;
\tfield:u8 bytes[4];\toffset:8;\tsize:4;\tsigned:0;

print fmt: {format}
"""
PRINT_FORMATS = {
    5: '"%d %s", REC->number, __print_flags(REC->number, "|", {1, "A"}, {2, "B"})',
    6: "\"%s %pI4 %c %u\", __print_hex(REC->bytes, 4), REC->bytes, 'a', in_kernel(REC->number)",
}
SCRIPT = """
def process_event(event): print(event)
def trace_unhandled(name, context, fields): print(fields)
"""


def write_stacks(work):
    """Stacks to unwind in C++ with inlined calls and packed DWARF, below a kernel function."""
    program = work.build("symbols_inlines.cpp", "-O2", "-g", "-gz", "-no-pie", name="subject")
    symbols = [line.split() for line in work.run(need("nm"), "-S", program).stdout.splitlines()]
    functions = {s[3]: (int(s[0], 16), int(s[1], 16)) for s in symbols if s[2:3] in (["T"], ["W"])}
    main, main_size = functions["main"]
    grid = next(start for name, (start, _) in functions.items() if "Grid" in name)
    (work / "kallsyms").write_text(
        f"{KERNEL_START:x} T _text\n{KERNEL_START + 64:x} T work\n{KERNEL_START + 128:x} T _etext\n"
    )

    data = PerfData()
    event = data.add_event("cpu-clock", Sample.DWARF | Sample.CPU, user_regs=BP_SP_AND_IP)
    data.mmap(-1, KERNEL_START, 4096, "[kernel.kallsyms]_text", KERNEL_START, misc=MISC_KERNEL)
    data.comm(PID, "subject", exec=True)
    data.mmap2(PID, PROGRAM_START, 0x10000, program)
    data.fork(PID + 1, PID)
    for address in range(main, main + main_size, main_size // 4):
        user = {"registers": (0, STACK, grid), "stack": data.words(address + 1, 0)}
        data.sample(event, PID, grid, callchain=[CONTEXT_USER], **user)
        kernel = [CONTEXT_KERNEL, KERNEL_START + 70]
        data.sample(event, PID + 1, kernel[1], callchain=kernel, misc=MISC_KERNEL, **user)
        data.sample(event, PID, address, callchain=[CONTEXT_USER, address])
        data.finish_round()
    data.exit(PID + 1, PID)
    data.write(work / "plain.data")
    (work / "stacks.pipe").write_bytes(data.pipe_bytes())
    work.perk("inject", "-b", "-i", "plain.data", "-o", "stacks.data")
    work.perk("inject", "-z", "-i", "stacks.data", "-o", "packed.data")
    work.perk("archive", "-i", "stacks.data", "-o", "stacks.bundle")
    # The API takes no --kallsyms, and the real one is slow to read.
    work.perk("inject", "--pid", PID, "-i", "stacks.data", "-o", "user.data")


def write_tracepoints(work):
    data = PerfData()
    tracing = b"\x17\x08\x44tracing0.6\0" + data.pack("?BI", False, 8, 4096)
    tracing += b"header_page\0" + data.words(0) + b"header_event\0" + data.words(0)
    tracing += data.pack("II", 0, 1) + b"test\0" + data.pack("I", len(PRINT_FORMATS))
    for id, print_format in PRINT_FORMATS.items():
        text = TRACEPOINT.format(id=id, format=print_format).encode()
        tracing += data.words(len(text)) + text
    tracing = padded(tracing + bytes(16))
    data.records.append(data.encode(TRACING_DATA, data.pack("I4x", len(tracing))) + tracing)
    for id in PRINT_FORMATS:
        event = data.add_event("", Sample.BASIC | Sample.RAW | Sample.IDENTIFIER, 2, id)
        data.sample(event, PID, 0, raw=data.pack("H2xi4B", id, 3, 1, 2, 3, 4))
    (work / "tracepoints.data").write_bytes(data.pipe_bytes())


def write_system_calls(work):
    data = CallData()
    data.capture(PID, 1, 0x1000, b"path\0")
    data.enter(PID, 257, -100, 0x1000)
    data.leave(PID, 257, 3)
    data.fork(PID + 1, PID)
    data.comm(PID + 1, "child", exec=True)
    data.enter(PID + 1, 0, 3)
    data.leave(PID + 1, 0, -9)
    data.write(work / "syscalls.data")


def write_calls(work):
    data = PerfData()
    fields = Sample.BASIC | Sample.CALLCHAIN | Sample.IDENTIFIER
    events = [data.add_event(name, fields) for name in ("test:a_begin", "test:a_end")]
    for step in range(8):
        data.sample(events[step % 2], PID, 0x1000, callchain=[0x1000], time=10**9 + 10**step)
    data.write(work / "calls.data")


def write_trace(work):
    code = Code(work)
    data = PtData()
    data.process(code)
    data.trace(ptpackets.sync() + ptpackets.pge(code.finish) + ptpackets.pgd())
    data.write(work / "trace.data")


def write_operations(work):
    """Two CPUs repeat themselves for more than a segment, and one has damage and a loss."""
    data = spe.Recording()
    data.start_process(PID, "subject", work / "subject")
    for cpu in 0, 1:
        trace = b"".join(
            spe.Operation(
                spe.CODE + i % 3 * 4,
                spe.LOAD if i % 2 else spe.BRANCH,
                address=0x1000,
                tid=PID,
                ticks=spe.START + i,
            ).encode(64)
            for i in range(1200)
        )
        data.add_trace(cpu, trace + b"\xff" * cpu, flags=spe.TRUNCATED * cpu)
    data.add_trace(0, trace[-640:], offset=len(trace) - 640)  # as a snapshot would
    data.write(work / "spe.data")


def write_coresight(work):
    """Two CPUs share a sink, and go round a loop of one A64 instruction."""
    elf = (work / "subject").read_bytes()  # code is read only from such a file
    (work / "loop").write_bytes(elf + struct.pack("<4I", 0x14000000, 0, 0, 0))
    data = etmbuild.EtmData(etmbuild.TIMESTAMPS | etmbuild.CONTEXT_ID, per_cpu=True)
    data.comm(PID, "loop")
    data.mmap2(PID, PROGRAM_START, 16, work / "loop", offset=len(elf))
    streams = {}
    for cpu in 0, 1:
        trace = etmtrace.Trace(None, PID, time=etmbuild.FIRST_TICK)
        trace.add_sync()
        trace.start(PROGRAM_START)
        trace.add(b"\xff" + etmtrace.timestamp(etmbuild.FIRST_TICK + cpu))
        data.hardware_id(cpu, etmbuild.trace_id(cpu))
        streams[etmbuild.trace_id(cpu)] = trace.packets
    data.hand_over(etmtrace.framed(streams))
    data.write(work / "etm.data")


def write_vendors_tables(work):
    metric = {"MetricName": "per_event", "MetricExpr": "1 / S", "MetricGroup": "G"}
    tables = {
        "standard.json": [{"EventName": "S", "EventCode": "1"}],
        "model/core.json": [
            {"ArchStdEvent": "S"},
            {"EventName": "acme.a", "Unit": "msr", "BriefDescription": "An event"},
            metric | {"BriefDescription": "A metric"},
        ],
        "model/metricgroups.json": {"G": "A group"},
    }
    (work / "tables/model").mkdir(parents=True)
    (work / "tables/mapfile.csv").write_text("heading\n.*,v1,model,core\n")
    for name, table in tables.items():
        (work / "tables" / name).write_text(json.dumps(table))


def write_perfs_archive(work):
    plain = io.BytesIO()
    with tarfile.open(fileobj=plain, mode="w", format=tarfile.PAX_FORMAT) as archive:
        file = tarfile.TarInfo(f"usr/{'long' * 30}/elf")
        link = tarfile.TarInfo(".build-id/ab/cd")
        file.size = 4
        link.type, link.linkname = tarfile.SYMTYPE, f"../../{file.name}"
        archive.addfile(file, io.BytesIO(b"code"))
        archive.addfile(link)
    (work / "perfs.tar.bz2").write_bytes(bz2.compress(plain.getvalue()))


def write_heap(work):
    data = heap_recording()
    allocate(data, 0x100, 11, 16)
    data.lose()
    allocate(data, 0x200, 22, 32)
    allocate(data, 0x200, 33, 48)
    data.hit("uprobe:a:free", 32)
    data.write(work / "heap.data")


def write_kernels_allocations(work):
    data = Recording(
        {
            "kmem:kmalloc": "call_site ptr bytes_req bytes_alloc",
            "kmem:kfree": "ptr",
            "kmem:mm_page_alloc": "pfn order gfp_flags migratetype",
            "kmem:mm_page_free": "pfn order",
        }
    )
    for address in 16, 32:
        data.hit("kmem:kmalloc", KERNEL_START + 70 - 2**64, address, 24, 32, misc=MISC_KERNEL)
        data.hit("kmem:mm_page_alloc", address, 1, 0xDC0, 0)
    data.hit("kmem:kfree", 16)
    data.hit("kmem:mm_page_free", 16, 0)
    data.write(work / "kmem.data")


def write_waits(work):
    write_parallel_run(work)
    (work / "perf.data").rename(work / "parallel.data")
    story = Story(work)
    for _ in range(3):
        story.add("app", "runnable", 3, "main work")
        story.add("app", "running", 1, "main work")
        story.add("app", "blocked", 24, "main read", waker=("feeder", "feed write"))
        story.add("app", "blocked", 5, "main sync", waker=(None, "irq"))
    story.data.features[Feature.SAMPLE_TIME] = story.data.words(START, story.times["app"])
    story.write("waits.data")


def write_inputs(work):
    three_waits().flags(work)
    (work / "made.data").rename(work / "locks.data")
    (work / "kallsyms").rename(work / "locks.kallsyms")
    Schedule(steps=30).write(work / "schedule.data")
    write_heap(work)
    write_kernels_allocations(work)
    write_waits(work)
    write_trace(work)
    write_stacks(work)
    write_operations(work)
    write_coresight(work)
    write_vendors_tables(work)
    write_perfs_archive(work)
    planted(Program.build(work.folder), 200, stacks=True, kernel=False).write(
        work / "accesses.data"
    )
    write_tracepoints(work)
    write_calls(work)
    write_system_calls(work)
    CYCLES.record(Library.build(work.folder)).write(work / "hybrid.data")
    for name in "folded", "pprof":
        flags = "--kallsyms", "kallsyms", "--format", name
        work.perk("export", "-i", "stacks.data", *flags, "-o", f"stacks.{name}")
    (work / "show.py").write_text(SCRIPT)
    work.build("probe_values.c")
    work.build("small_heap.c", "-O0", "-g")
    work.build("probe_values.c", "-g", "-O2", "-fno-pic", "-c", name="values.ko")
    work.build("touch_pages.c", "-O1", "-static", "-fno-omit-frame-pointer")
