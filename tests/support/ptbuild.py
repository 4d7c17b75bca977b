"""Builds a perf.data around hand-made Intel PT packets.

    code = Code(work)
    data = PtData()
    data.process(code)
    data.trace(sync() + pge(code.finish) + pgd())
    data.write(path)

A TSC tick is a nanosecond.
"""

import enum
import platform

import pytest

from support.perfdata import Feature, PerfData, Sample, c_string, padded
from support.tools import need

PID = 100
PMU_TYPE = 8
NOMINAL_RATIO = 10
TSC_TICKS_PER_CTC = 100
MTC_PERIOD_SHIFT = 14

RECORD_AUX, RECORD_ITRACE_START, RECORD_SWITCH, RECORD_SWITCH_CPU_WIDE = 11, 12, 14, 15
RECORD_AUXTRACE_INFO, RECORD_AUXTRACE = 70, 71
MISC_SWITCH_OUT = 1 << 13
AUX_TRUNCATED = 1
EXCLUDE_KERNEL, CONTEXT_SWITCH = 1 << 5, 1 << 26
FEATURE_TRACING_DATA, TYPE_TRACEPOINT, SCHED_SWITCH_ID = 1, 2, 5
PAGE_FORMAT = b"\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"
SCHED_SWITCH_FORMAT = b"""name: sched_switch
ID: 5
format:
\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;

\tfield:pid_t prev_pid;\toffset:4;\tsize:4;\tsigned:1;
\tfield:pid_t next_pid;\toffset:8;\tsize:4;\tsigned:1;

print fmt: "%d %d", REC->prev_pid, REC->next_pid
"""


class Config(enum.IntFlag):
    PT = 1 << 0
    CYC = 1 << 1
    POWER_EVENTS = 1 << 4
    FUP_ON_PTWRITE = 1 << 5
    MTC = 1 << 9
    TSC = 1 << 10
    NORETCOMP = 1 << 11
    PTWRITE = 1 << 12
    BRANCH = 1 << 13
    EVENTS = 1 << 31


class Switches(enum.IntEnum):
    """Which records say whose code a CPU runs."""

    NONE = 0
    TRACEPOINT = 1
    OWN = 2
    CPU_WIDE = 3


class Code:
    """tests/programs/pt_labels.S, built. Each label is an attribute that holds its address."""

    def __init__(self, work, bits=64, base=0x400000):
        if platform.machine() != "x86_64":
            pytest.skip("the compiler is not for x86")
        flags = (f"-m{bits}", "-nostdlib", "-static", f"-Wl,-Ttext-segment={base:#x}")
        self.path = work.build("pt_labels.S", *flags, name=f"labels{bits}-{base:x}")
        self.base = base
        symbols = map(str.split, work.run(need("nm"), self.path).stdout.splitlines())
        self.labels = {name: int(address, 16) for address, kind, name in symbols if kind in "tT"}
        self.labels["start"] = self.labels.pop("_start")
        vars(self).update(self.labels)


class PtData(PerfData):
    """Per-thread unless it has `switches`, and timeless unless it has those or Config.TSC."""

    def __init__(self, config=0, switches=Switches.NONE, snapshot=False, filter="", cpus=2):
        super().__init__()
        self.switches = switches
        self.cpu = 0
        self.time = 0
        self.offsets = {}
        self.features[Feature.NRCPUS] = self.pack("II", cpus, cpus)

        config |= Config.PT | Config.BRANCH | (Config.TSC if switches else 0)
        fields = Sample.IP | Sample.TID | Sample.IDENTIFIER
        fields |= (Sample.TIME if config & Config.TSC else 0) | (Sample.CPU if switches else 0)
        self.add_flags(self.add_event("intel_pt//u", fields, PMU_TYPE, config), EXCLUDE_KERNEL)
        dummy = self.add_event("dummy:u", fields, config=9)
        self.add_flags(dummy, EXCLUDE_KERNEL | (CONTEXT_SWITCH if switches else 0))
        if switches == Switches.TRACEPOINT:
            self.add_sched_switch(fields | Sample.RAW)

        clock = (0, 1, 0, True)
        modes = (Config.TSC, Config.NORETCOMP, switches, snapshot, bool(switches))
        timing = (Config.MTC, 15 << MTC_PERIOD_SHIFT, TSC_TICKS_PER_CTC, 1, Config.CYC)
        string = c_string(filter) if filter else b""
        info = self.words(1, PMU_TYPE, *clock, *modes, *timing, NOMINAL_RATIO, len(filter))
        if config & Config.EVENTS:
            string = self.words(True)
        self.record(RECORD_AUXTRACE_INFO, info + string)

    def add_sched_switch(self, fields):
        self.add_event("sched:sched_switch", fields, TYPE_TRACEPOINT, SCHED_SWITCH_ID)
        tracing = b"\x17\x08\x44tracing0.6\0" + self.pack("?BI", False, 8, 4096)
        tracing += b"header_page\0" + self.words(len(PAGE_FORMAT)) + PAGE_FORMAT
        tracing += b"header_event\0" + self.words(0)
        tracing += self.pack("II", 0, 1) + b"sched\0" + self.pack("IQ", 1, len(SCHED_SWITCH_FORMAT))
        self.features[FEATURE_TRACING_DATA] = padded(tracing + SCHED_SWITCH_FORMAT + bytes(16))

    def add_flags(self, event, flags):
        flags |= int.from_bytes(event.attr[40:48], "little")
        event.attr = event.attr[:40] + self.words(flags) + event.attr[48:]

    def side_band(self, kind, body, pid, tid, time, misc=0):
        """As PerfData's, but on `self.cpu`, and a nanosecond after the last by default."""
        super().side_band(kind, body, pid, tid, self.time + 1 if time is None else time, misc)
        if self.switches:
            record = self.records[-1]
            self.records[-1] = record[:-16] + self.words(self.cpu) + record[-8:]

    def process(self, code, pid=PID, name="labels", time=None):
        self.comm(pid, name, time=time, exec=True)
        self.mmap2(pid, code.base, 0x2000, code.path)

    def start_trace(self, cpu=0, pid=PID, time=None):
        self.cpu = cpu
        self.side_band(RECORD_ITRACE_START, self.pack("ii", pid, pid), pid, pid, time)

    def switch(self, cpu, time, leaving=0, coming=0):
        """Process 0 is the idle task, or any that is not traced."""
        self.cpu = cpu
        if self.switches == Switches.TRACEPOINT:
            raw = self.pack("H2xii", SCHED_SWITCH_ID, leaving, coming)
            self.sample(self.events[-1], leaving, 0, time=time, cpu=cpu, raw=raw)
            return
        for pid, other, misc in (leaving, coming, MISC_SWITCH_OUT), (coming, leaving, 0):
            if self.switches == Switches.CPU_WIDE:
                body = self.pack("ii", other, other)
                self.side_band(RECORD_SWITCH_CPU_WIDE, body, pid, pid, time, misc)
            elif pid:
                self.side_band(RECORD_SWITCH, b"", pid, pid, time, misc)
            time += 1

    def trace(self, packets, queue=0, tid=PID, time=None, offset=None, truncated=False):
        """An AUX and an AUXTRACE record. `queue` is the CPU too, if the trace is per CPU."""
        offset = self.offsets.get(queue, 0) if offset is None else offset
        self.offsets[queue] = offset + len(packets)
        self.cpu = queue
        aux = self.words(offset, len(packets), AUX_TRUNCATED if truncated else 0)
        self.side_band(RECORD_AUX, aux, tid, tid, time)
        where = self.pack("Iii4x", queue, tid, queue if self.switches else -1)
        self.record(RECORD_AUXTRACE, self.words(len(padded(packets)), offset, self.time) + where)
        self.records[-1] += padded(packets)

    def file_bytes(self):
        self.index_traces()
        return super().file_bytes()

    def pipe_bytes(self):
        self.features.pop(Feature.AUXTRACE, None)
        return super().pipe_bytes()


def script(work, tool, recording, *words, **options):
    """The rows of `script` from "perk" or "perf", with single spaces."""
    output = getattr(work, tool)("script", "-i", recording, *words, **options).stdout
    return [" ".join(line.split()) for line in output.splitlines()]
