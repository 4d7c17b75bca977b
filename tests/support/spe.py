"""Makes Arm SPE recordings from operations, which are then the ground truth for their samples.

    recording = Recording()
    recording.start_process(7, "demo", "/bin/demo")
    recording.add_trace(0, Operation(CODE + 4, LOAD, address=0x1000, tid=7, ticks=START).encode())
    recording.write(path)

`python -m support.spe RECORDS PROGRAM FILE` writes a large one, whose code is that of PROGRAM.
"""

import itertools
import random
import struct
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Optional

from support.perfdata import MISC_KERNEL, Feature, PerfData, Sample, padded

NEOVERSE_N1, NEOVERSE_V1, NEOVERSE_V2 = 0x413FD0C1, 0x411FD401, 0x410FD4F1
AMPERE_ONE, HIP12, UNKNOWN_CORE = 0xC00FAC40, 0x480FD060, 0x410FFFF0

# An operation packet.
OTHER, LOAD, STORE, BRANCH = b"\x48\x00", b"\x49\x00", b"\x49\x01", b"\x4a\x00"
CONDITIONAL, INDIRECT, CALL, RETURN = b"\x4a\x01", b"\x4a\x02", b"\x4a\x08", b"\x4a\x12"

RETIRED, L1_ACCESS, L1_MISS, TLB_ACCESS, TLB_MISS = (1 << bit for bit in range(1, 6))
NOT_TAKEN, MISPREDICTED, LLC_ACCESS, LLC_MISS, REMOTE = (1 << bit for bit in range(6, 11))
PARTIAL, EMPTY, L2_ACCESS, L2_MISS, MODIFIED, FETCHED, SNOOPED = (1 << b for b in range(17, 24))

PMU_TYPE, CPUS = 9, 8
CODE, CODE_SIZE = 0xAAAA00000000, 0x4000000
KERNEL_CODE = 0xFFFF800080000000
NS_PER_TICK, TIME_ZERO = 8, 500
START = 10**9  # in ticks; later than the side-band records that have no time of their own
MEMORY_FIELDS = Sample.ADDR | 1 << 14 | 1 << 15 | 1 << 19  # as with -d, -W and --phys-data
AUX, SWITCH, SWITCH_CPU_WIDE, AUXTRACE_INFO, AUXTRACE, TIME_CONV = 11, 14, 15, 70, 71, 79
TRUNCATED, COLLISION = 1, 8
CPUID = 9


def time_of(ticks):
    return TIME_ZERO + NS_PER_TICK * ticks


def code_packet(index, address):
    non_secure, level = 1 << 63, address >> 63 << 62
    return struct.pack("<BQ", 0xB0 + index, address & (2**56 - 1) | non_secure | level)


@dataclass
class Operation:
    ip: int
    kind: bytes = OTHER
    events: int = RETIRED
    latency: int = 9
    address: int = 0
    physical: int = 0
    source: Optional[int] = None
    target: int = 0
    previous_target: int = 0
    tid: Optional[int] = None
    ticks: Optional[int] = None
    tag: int = 0  # the top byte of the address, as the program had it

    def encode(self, size=0):
        """Pads the record to `size` bytes before its last packet, as Neoverse does."""
        body = code_packet(0, self.ip)
        if self.tid is not None:
            body += struct.pack("<BI", 0x65, self.tid)
        body += struct.pack("<BHBH", 0x99, self.latency // 2, 0x98, self.latency)
        if self.events >> 16:
            body += struct.pack("<BI", 0x62, self.events)
        else:
            body += struct.pack("<BH", 0x52, self.events)
        body += self.kind
        if self.address:
            body += struct.pack("<BQBH", 0xB2, self.address % 2**56 | self.tag << 56, 0x9A, 1)
        if self.physical:
            body += struct.pack("<BQ", 0xB3, self.physical | 1 << 63)
        if self.source is not None:
            body += bytes([0x43, self.source])
        if self.target:
            body += code_packet(1, self.target)
        if self.previous_target:
            body += code_packet(4, self.previous_target)
        end = b"\x01" if self.ticks is None else struct.pack("<BQ", 0x71, self.ticks)
        return body.ljust(size - len(end), b"\0") + end


class Recording(PerfData):
    """As `perf record -e arm_spe//` writes it. Without `midrs` it has the first layout."""

    def __init__(self, midrs=(NEOVERSE_N1,) * 4, per_thread=False, event_filter=0, timestamps=True):
        super().__init__(arch="aarch64")
        self.per_thread = per_thread
        self.offsets = {}
        fields = Sample.IP | Sample.TID | Sample.IDENTIFIER
        fields |= 0 if per_thread else Sample.TIME | Sample.CPU
        config = int(timestamps and not per_thread)
        self.add_event("arm_spe_0//", fields | MEMORY_FIELDS, PMU_TYPE, config, 1024)
        self.add_event("dummy:u", fields, config=9)
        self.features[Feature.NRCPUS] = self.pack("II", CPUS, CPUS)
        self.features[CPUID] = self.string(f"{midrs[0] if midrs else NEOVERSE_N1:#018x}")

        shift = 21
        self.record(TIME_CONV, self.words(shift, NS_PER_TICK << shift, TIME_ZERO, 0, 0, 1))
        info = self.words(2, 4, PMU_TYPE, len(midrs)) if midrs else self.words(PMU_TYPE, 1)
        for cpu, midr in enumerate(midrs):
            info += self.words(0x1010101010101010, cpu, 4, midr, PMU_TYPE, 1024, event_filter)
        self.record(AUXTRACE_INFO, self.pack("II", 4, 0) + info)
        self.mmap(-1, KERNEL_CODE, CODE_SIZE, "[kernel.kallsyms]_text", KERNEL_CODE, 0, MISC_KERNEL)

    def start_process(self, pid, name, path, threads=(), time=None):
        self.comm(pid, name, exec=True, time=time)
        self.mmap2(pid, CODE, CODE_SIZE, path, time=time)
        for tid in threads:
            self.fork(pid, pid, tid, time=time)

    def switch(self, cpu, old, new, ticks):
        """Each thread is its pid and its tid."""
        switch_out, time = 1 << 13, time_of(ticks)
        self.side_band(SWITCH_CPU_WIDE, self.pack("ii", *new), *old, time, switch_out, cpu)
        self.side_band(SWITCH_CPU_WIDE, self.pack("ii", *old), *new, time + 1, 0, cpu)

    def add_trace(self, queue, data, tid=-1, offset=None, flags=0):
        """`queue` is the CPU, unless the recording is of threads."""
        offset = self.offsets.get(queue, 0) if offset is None else offset
        self.offsets[queue] = offset + len(data)
        cpu = -1 if self.per_thread else queue
        if flags:
            self.side_band(AUX, self.words(offset, len(data), flags), tid, tid, None, 0, queue)
        body = self.words(len(padded(data)), offset, 0) + self.pack("IiiI", queue, tid, cpu, 0)
        self.record(AUXTRACE, body)
        self.records[-1] += padded(data)
        self.finish_round()

    def file_bytes(self):
        self.index_traces()
        return super().file_bytes()


# What a load's source is on Neoverse, with its events and its usual latency.
LOAD_SOURCES = {
    0: (0, 8),
    8: (L1_MISS, 20),
    9: (L1_MISS, 70),
    11: (L1_MISS | LLC_ACCESS, 90),
    13: (L1_MISS | LLC_ACCESS | LLC_MISS | REMOTE, 500),
    14: (L1_MISS | LLC_ACCESS | LLC_MISS | TLB_MISS, 300),
}


def random_operation(generator, ip):
    """As in a program that misses its caches now and then. An address has one kind of operation."""
    kind = [OTHER, LOAD, LOAD, LOAD, STORE, CONDITIONAL, OTHER, LOAD, BRANCH, INDIRECT][
        ip // 4 % 10
    ]
    operation = Operation(ip, kind, latency=generator.randrange(5, 20))
    if kind in (LOAD, STORE):
        operation.address = 0xFFFF00000000 + 8 * generator.randrange(1 << 16)
        operation.physical = 0x80000000 + operation.address % (1 << 21)
        operation.events |= L1_ACCESS | TLB_ACCESS
    if kind == LOAD:
        (operation.source,) = generator.choices(list(LOAD_SOURCES), [70, 14, 3, 6, 1, 6])
        events, latency = LOAD_SOURCES[operation.source]
        operation.events |= events
        operation.latency += latency
    if kind in (CONDITIONAL, BRANCH, INDIRECT):
        operation.target = ip + 64
    if kind == CONDITIONAL:
        operation.events |= generator.choice([0, 0, NOT_TAKEN, NOT_TAKEN, MISPREDICTED])
    return operation


def code_offsets(program):
    """Those of an ELF file's executable segment."""
    elf = Path(program).read_bytes()
    table, entry_size, count = struct.unpack_from("<Q14xHH", elf, 32)
    for index in range(count):
        kind, flags, offset, size = struct.unpack_from("<IIQ16xQ", elf, table + index * entry_size)
        if kind == 1 and flags & 1:
            return range(offset, offset + size, 4)
    raise ValueError(f"{program} has no code")


def large_recording(records, program, cpus=CPUS, records_in_buffer=8192):
    """Threads take turns on the CPUs, and run 5,000 instructions, a few of them often."""
    generator = random.Random(1)
    recording = Recording(midrs=())  # perf 6.1 would silently skip a trace with the later layout
    tids = range(100, 100 + 2 * cpus)
    recording.start_process(100, "server", program, tids[1:])
    ips = [CODE + offset for offset in generator.sample(code_offsets(program), 5000)]
    weights = list(itertools.accumulate(1 / rank for rank in range(1, len(ips) + 1)))
    ticks = [START] * cpus
    for buffer in range(-(-records // records_in_buffer)):
        cpu, trace = buffer % cpus, []
        count = min(records_in_buffer, records - buffer * records_in_buffer)
        for ip in generator.choices(ips, cum_weights=weights, k=count):
            operation = random_operation(generator, ip)
            ticks[cpu] += cpus * generator.randrange(20, 100)
            operation.ticks = ticks[cpu] + cpu  # so that no two have one time
            operation.tid = tids[2 * cpu + ticks[cpu] // 500_000 % 2]
            trace.append(operation.encode(64))
        recording.add_trace(cpu, b"".join(trace))
    return recording


if __name__ == "__main__":
    large_recording(int(sys.argv[1]), sys.argv[2]).write(sys.argv[3])
