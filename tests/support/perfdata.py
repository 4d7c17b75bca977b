"""Builds perf.data files for what this machine cannot record: other architectures and byte orders.

    data = PerfData(arch="aarch64")
    event = data.add_event("cpu-clock", Sample.BASIC | Sample.CALLCHAIN)
    data.comm(pid=7, name="demo")
    data.mmap2(pid=7, start=0x1000, size=0x1000, path="/bin/true")
    data.sample(event, pid=7, ip=0x1234, callchain=[CONTEXT_USER, 0x1234])
    data.write(path)

A record without a `time` comes a microsecond after the one before it.
"""

import enum
import struct
from dataclasses import dataclass
from pathlib import Path

MISC_KERNEL, MISC_USER = 1, 2
MISC_COMM_EXEC = 1 << 13
MISC_MMAP_BUILD_ID = 1 << 14
CONTEXT_KERNEL, CONTEXT_USER = 2**64 - 128, 2**64 - 512
ABI_NONE, ABI_32, ABI_64 = range(3)
MAGIC = int.from_bytes(b"PERFILE2", "little")
HEADER_SIZE = 104
RECORD_AUXTRACE, AUXTRACE_RECORD_SIZE = 71, 48
EXCLUDE_KERNEL, FREQUENCY, SAMPLE_ID_ALL = 1 << 5, 1 << 10, 1 << 18


class Sample(enum.IntFlag):
    IP = 1 << 0
    TID = 1 << 1
    TIME = 1 << 2
    ADDR = 1 << 3
    CALLCHAIN = 1 << 5
    ID = 1 << 6
    CPU = 1 << 7
    PERIOD = 1 << 8
    STREAM_ID = 1 << 9
    RAW = 1 << 10
    REGS_USER = 1 << 12
    STACK_USER = 1 << 13
    IDENTIFIER = 1 << 16
    CGROUP = 1 << 21
    BASIC = IP | TID | TIME | PERIOD
    DWARF = BASIC | CALLCHAIN | REGS_USER | STACK_USER


class Record(enum.IntEnum):
    MMAP = 1
    LOST = 2
    COMM = 3
    EXIT = 4
    FORK = 7
    SAMPLE = 9
    MMAP2 = 10
    LOST_SAMPLES = 13
    CGROUP = 19
    ATTR = 64
    FINISHED_ROUND = 68
    FEATURE = 80


class Feature(enum.IntEnum):
    BUILD_ID = 2
    HOSTNAME = 3
    OSRELEASE = 4
    VERSION = 5
    ARCH = 6
    NRCPUS = 7
    EVENT_DESC = 12
    PMU_MAPPINGS = 16
    GROUP_DESC = 17
    AUXTRACE = 18
    SAMPLE_TIME = 21
    HYBRID_TOPOLOGY = 30


@dataclass
class Event:
    name: str
    id: int
    sample_type: Sample
    attr: bytes
    cpus: int = 1

    @property
    def ids(self):
        return range(self.id, self.id + self.cpus)


def padded(data, alignment=8):
    return data + bytes(-len(data) % alignment)


def c_string(text):
    """Takes bytes too, for names that are not UTF-8."""
    return padded((text if isinstance(text, bytes) else str(text).encode()) + b"\0")


class PerfData:
    def __init__(self, arch="x86_64", byte_order="little", attr_size=128):
        self.byte_order = byte_order
        self.attr_size = attr_size
        self.events = []
        self.records = []
        self.features = {Feature.ARCH: self.string(arch), Feature.NRCPUS: self.pack("II", 1, 1)}
        self.time = 10**9

    def pack(self, layout, *values):
        return struct.pack(("<" if self.byte_order == "little" else ">") + layout, *values)

    def words(self, *values):
        return self.pack(f"{len(values)}Q", *values)

    def string(self, text):
        """A string as feature sections store it."""
        return self.pack("I", len(c_string(text))) + c_string(text)

    def add_event(
        self,
        name="cpu-clock",
        sample_type=Sample.BASIC,
        type=1,
        config=0,
        period=1,
        user_regs=0,
        cpus=1,
        flags=0,
    ):
        """With several events, give each Sample.IDENTIFIER. `user_regs` is a mask.

        The event has an id for each of `cpus`.
        """
        # Bit fields fill a word from the other end on a big-endian machine.
        flags = int(f"{flags | SAMPLE_ID_ALL:064b}"[:: 1 if self.byte_order == "little" else -1], 2)
        stack_size = 8192 if sample_type & Sample.STACK_USER else 0
        attr = self.pack("II5Q", type, self.attr_size, config, period, sample_type, 0, flags)
        attr += self.pack("32xQI", user_regs, stack_size)
        attr = attr.ljust(self.attr_size, b"\0")[: self.attr_size]
        first = self.events[-1].ids.stop if self.events else 1
        self.events.append(Event(name, first, sample_type, attr, cpus))
        return self.events[-1]

    def add_build_id(self, path, build_id, misc=MISC_USER):
        body = self.pack("i20sB3x", -1, build_id, len(build_id)) + c_string(path)
        entry = self.encode(0, body, misc | 1 << 15)
        self.features[Feature.BUILD_ID] = self.features.get(Feature.BUILD_ID, b"") + entry

    def encode(self, kind, body, misc=0):
        return self.pack("IHH", kind, misc, 8 + len(body)) + body

    def record(self, kind, body=b"", misc=0):
        """Appends any record as it is."""
        self.records.append(self.encode(kind, body, misc))

    def advance(self, time):
        self.time = self.time + 1000 if time is None else time
        return self.time

    def side_band(self, kind, body, pid, tid, time, misc=0, cpu=0):
        """Appends a kernel record and its sample_id."""
        event = self.events[0]
        fields = {
            Sample.TID: self.pack("ii", pid, tid),
            Sample.TIME: self.words(self.advance(time)),
            Sample.ID: self.words(event.id),
            Sample.STREAM_ID: self.words(event.id),
            Sample.CPU: self.pack("II", cpu, 0),
            Sample.IDENTIFIER: self.words(event.id),
        }
        trailer = b"".join(data for bit, data in fields.items() if event.sample_type & bit)
        self.record(kind, body + trailer, misc)

    def comm(self, pid, name, tid=None, time=None, exec=False):
        tid = pid if tid is None else tid
        body = self.pack("ii", pid, tid) + c_string(name)
        self.side_band(Record.COMM, body, pid, tid, time, MISC_COMM_EXEC if exec else 0)

    def mmap(self, pid, start, size, path, offset=0, time=None, misc=MISC_USER):
        body = self.pack("iiQQQ", pid, pid, start, size, offset) + c_string(path)
        self.side_band(Record.MMAP, body, pid, pid, time, misc)

    def mmap2(self, pid, start, size, path, offset=0, time=None, build_id=b"", misc=MISC_USER):
        read_and_execute, private = 5, 2
        body = self.pack("iiQQQB3x20s", pid, pid, start, size, offset, len(build_id), build_id)
        body += self.pack("II", read_and_execute, private) + c_string(path)
        misc |= MISC_MMAP_BUILD_ID if build_id else 0
        self.side_band(Record.MMAP2, body, pid, pid, time, misc)

    def task(self, kind, pid, parent, tid, time):
        tid = pid if tid is None else tid
        time = self.advance(time)
        self.side_band(kind, self.pack("iiiiQ", pid, parent, tid, parent, time), pid, tid, time)

    def fork(self, pid, parent, tid=None, time=None):
        """A new thread has its process as `pid` and as `parent`."""
        self.task(Record.FORK, pid, parent, tid, time)

    def exit(self, pid, parent, tid=None, time=None):
        self.task(Record.EXIT, pid, parent, tid, time)

    def finish_round(self):
        self.record(Record.FINISHED_ROUND)

    def sample(
        self,
        event,
        pid,
        ip,
        *,
        tid=None,
        time=None,
        period=1,
        cpu=0,
        addr=0,
        callchain=(),
        raw=b"",
        registers=(),
        abi=ABI_64,
        stack=b"",
        misc=MISC_USER,
        cgroup=None,
    ):
        """`registers` has a value for each bit of the event's `user_regs`, or none."""
        raw = padded(bytes(4) + raw)[4:]
        copy = padded(stack) + self.words(len(stack)) if stack else b""
        id = self.words(event.id + cpu % event.cpus)
        fields = {
            Sample.IDENTIFIER: id,
            Sample.IP: self.words(ip),
            Sample.TID: self.pack("ii", pid, pid if tid is None else tid),
            Sample.TIME: self.words(self.advance(time)),
            Sample.ADDR: self.words(addr),
            Sample.ID: id,
            Sample.STREAM_ID: id,
            Sample.CPU: self.pack("II", cpu, 0),
            Sample.PERIOD: self.words(period),
            Sample.CALLCHAIN: self.words(len(callchain), *callchain),
            Sample.RAW: self.pack("I", len(raw)) + raw,
            Sample.REGS_USER: self.words(abi if registers else ABI_NONE, *registers),
            Sample.STACK_USER: self.words(len(padded(stack))) + copy,
            Sample.CGROUP: b"" if cgroup is None else self.words(cgroup),
        }
        body = b"".join(data for bit, data in fields.items() if event.sample_type & bit)
        self.record(Record.SAMPLE, body, misc)

    def all_features(self):
        names = self.pack("II", len(self.events), self.attr_size) + b"".join(
            event.attr
            + self.pack("I", event.cpus)
            + self.string(event.name)
            + self.words(*event.ids)
            for event in self.events
        )
        return sorted(({Feature.EVENT_DESC: names} | self.features).items())

    def index_traces(self):
        """perf merges the CPUs by time only if the file has an index of its trace."""
        at = HEADER_SIZE + len(self.events) * (8 + self.attr_size + 16)
        index = []
        for record in self.records:
            if record.startswith(self.pack("I", RECORD_AUXTRACE)):
                index += [at, AUXTRACE_RECORD_SIZE]
            at += len(record)
        self.features[Feature.AUXTRACE] = self.words(len(index) // 2, *index)

    def file_bytes(self):
        ids = b"".join(self.words(*event.ids) for event in self.events)
        attrs = b"".join(
            event.attr + self.words(HEADER_SIZE + 8 * (event.id - 1), 8 * event.cpus)
            for event in self.events
        )
        data = b"".join(self.records)
        features = self.all_features()
        attrs_at = HEADER_SIZE + len(ids)
        data_at = attrs_at + len(attrs)

        table, sections, bits = b"", b"", 0
        for number, section in features:
            at = data_at + len(data) + 16 * len(features) + len(sections)
            table += self.words(at, len(section))
            sections += section
            bits |= 1 << number
        header = self.words(MAGIC, HEADER_SIZE, self.attr_size + 16)
        header += self.words(attrs_at, len(attrs), data_at, len(data), 0, 0)
        header += self.words(*(bits >> shift & 2**64 - 1 for shift in range(0, 256, 64)))
        return header + ids + attrs + data + table + sections

    def pipe_bytes(self):
        """The stream that `perf record -o -` writes."""
        attrs = [self.encode(Record.ATTR, e.attr + self.words(*e.ids)) for e in self.events]
        features = [
            self.encode(Record.FEATURE, self.words(number) + padded(section))
            for number, section in self.all_features()
        ]
        return self.words(MAGIC, 16) + b"".join(attrs + features + self.records)

    def write(self, path):
        Path(path).write_bytes(self.file_bytes())
        return path
