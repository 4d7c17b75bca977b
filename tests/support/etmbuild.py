"""Builds a perf.data around CoreSight data, as perf 7.2 records it.

    data = EtmData()
    data.process(program)
    data.hand_over(framed({trace_id(0): packets}))
    data.write(path)

A tick of the counter is two nanoseconds. This needs no pytest, so that the benchmark can use it.
"""

import sys
from pathlib import Path

from support.etmtrace import BASE, Program, Trace, framed, timestamp
from support.perfdata import EXCLUDE_KERNEL, Feature, PerfData, Sample, padded

PID = 100
PMU_TYPE = 9
TIME_ZERO = 10**9
FIRST_TICK = 5 << 42
RECORD_AUX, RECORD_HW_ID, RECORD_INFO, RECORD_AUXTRACE, RECORD_TIME_CONV = 11, 21, 70, 71, 79
TRUNCATED, OVERWRITE, RAW = 1, 2, 0x100
CONTEXT_ID, VMID, TIMESTAMPS = 1 << 6, 1 << 7 | 1 << 15, 1 << 11
ETM3, ETM4, ETE = (int(digits * 8, 16) for digits in ("30", "40", "50"))
# TRCIDR0, 1, 2 and 8, and TRCAUTHSTATUS. VMIDs have 32 bits.
ID_REGISTERS = (0x28000EA1, 0x4100F423, 0x20001088, 0, 0xCC)
ETE_ARCHITECTURE = 0x47705A13


def trace_id(cpu):
    return 0x10 + 2 * cpu


class EtmData(PerfData):
    def __init__(
        self,
        config=CONTEXT_ID,
        per_cpu=False,
        magic=ETM4,
        version=2,
        snapshot=False,
        time_source=1,
        cpus=2,
        registers=ID_REGISTERS,
        arch="aarch64",
    ):
        super().__init__(arch=arch)
        self.per_cpu = per_cpu
        self.offsets = {}
        self.time = 0
        self.features[Feature.NRCPUS] = self.pack("II", cpus, cpus)
        fields = Sample.IP | Sample.TID | Sample.TIME | Sample.CPU | Sample.IDENTIFIER
        self.add_event("cs_etm//u", fields, PMU_TYPE, flags=EXCLUDE_KERNEL)
        self.add_event("dummy:u", fields, config=9, flags=EXCLUDE_KERNEL)
        self.record(RECORD_TIME_CONV, self.words(0, 2, TIME_ZERO, 0, 0, 1))

        info = [3, version, PMU_TYPE << 32 | cpus, snapshot]
        for cpu in range(cpus):
            block = [config, trace_id(cpu), *registers] + [ETE_ARCHITECTURE] * (magic == ETE)
            block += [time_source] * (version > 0 and magic != ETM3)
            info += [magic, cpu] + [len(block)] * (version > 0) + block
        self.record(RECORD_INFO, self.words(*info))

    def process(self, program, pid=PID, name="workload", time=None):
        self.comm(pid, name, time=time, exec=True)
        self.mmap2(pid, BASE, len(program.code), program.path)

    def hardware_id(self, cpu, trace_id, sink=None):
        word = trace_id if sink is None else 1 << 56 | sink << 8 | trace_id
        self.side_band(RECORD_HW_ID, self.words(word), PID, PID, None, cpu=cpu)

    def aux(self, offset, size, flags=0, cpu=0, tid=PID, time=None):
        self.side_band(RECORD_AUX, self.words(offset, size, flags), tid, tid, time, cpu=cpu)

    def auxtrace(self, offset, data, cpu=0, tid=PID):
        where = (cpu, -1, cpu) if self.per_cpu else (tid - PID, tid, -1)
        fields = self.words(len(padded(data)), offset, len(self.records))
        self.record(RECORD_AUXTRACE, fields + self.pack("Iii4x", *where))
        self.records[-1] += padded(data)

    def hand_over(self, *fragments, flags=0, cpu=0, tid=PID, time=None):
        """An AUX record for each fragment, and one AUXTRACE record for all."""
        owner = cpu if self.per_cpu else tid
        start = self.offsets.setdefault(owner, 0)
        for fragment in fragments:
            self.aux(self.offsets[owner], len(fragment), flags, cpu, tid, time)
            self.offsets[owner] += len(fragment)
        self.auxtrace(start, b"".join(fragments), cpu, tid)

    def file_bytes(self):
        self.index_traces()
        return super().file_bytes()


def write_repeated(program, branches, path):
    """Two CPUs run the program again and again. Returns how many branches that makes."""
    data = EtmData(TIMESTAMPS | CONTEXT_ID, per_cpu=True, version=1)
    passes = []
    for cpu in 0, 1:
        data.process(program, PID + cpu)
        trace = Trace(program, PID + cpu, time=FIRST_TICK, sync_bytes=4096).run(program.steps)
        passes.append(bytes(trace.packets))
    repeats = max(1, branches // len(trace.branches) // 2)
    for repeat in range(repeats):
        for cpu, packets in enumerate(passes):
            # Of a timestamp only the upper bytes change, so one search moves them all.
            packets = packets.replace(
                upper_ticks(FIRST_TICK), upper_ticks(FIRST_TICK + (repeat << 28))
            )
            data.hand_over(framed({trace_id(cpu): packets}), cpu=cpu)
    data.write(path)
    return 2 * repeats * len(trace.branches)


def upper_ticks(ticks):
    return timestamp(ticks)[5:]


if __name__ == "__main__":
    count, binary, log, output = sys.argv[1:]
    print(write_repeated(Program(Path(binary), Path(log)), int(count), output))
