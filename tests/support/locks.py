"""Made-up recordings of the kernel's locks."""

from support.perfdata import CONTEXT_KERNEL, MISC_KERNEL, Feature, PerfData, Record, Sample
from support.tracepoints import format_text, tracing_data

TEXT = 0xFFFFFFFF81000000
SYMBOLS = {
    "_text": 0,
    "vfs_write": 0x1000,
    "vfs_read": 0x2000,
    "entry": 0x3000,
    "__sched_text_start": 0x4000,
    "mutex_lock": 0x4010,
    "__sched_text_end": 0x5000,
    "__lock_text_start": 0x5010,
    "_raw_spin_lock": 0x5020,
    "__lock_text_end": 0x6000,
    "_etext": 0x7000,
    "big_lock": 0x8000,
    "_end": 0x8100,
}
BIG_LOCK, HEAP = TEXT + SYMBOLS["big_lock"], 0xFFFF888000000000
SPIN, MUTEX = 1, 32
ADDRESS, FLAGS = ("void * lock_addr", 8, 8, 0), ("unsigned int flags", 16, 4, 0)
CONTENTION = {"lock:contention_begin": [ADDRESS, FLAGS], "lock:contention_end": [ADDRESS]}


class Locks(PerfData):
    """A made-up recording, in which an event is called by the last word of its name."""

    def __init__(self, events=CONTENTION, period=1, more_fields=0, **attr):
        super().__init__()
        fields = Sample.BASIC | Sample.CPU | Sample.RAW | Sample.IDENTIFIER | Sample.CALLCHAIN
        self.named = {
            name.removesuffix("_futex").split("_")[-1]: self.add_event(
                name, fields | more_fields, 2, n, period, **attr
            )
            for n, name in enumerate(events)
        }
        formats = [format_text(each, '""') for each in events.values()]
        self.features[1] = tracing_data(self, formats, 8, 8, {})
        self.features[Feature.NRCPUS] = self.pack("II", 4, 4)
        self.mmap(-1, TEXT, 0x9000, "[kernel.kallsyms]_text", TEXT, time=0, misc=MISC_KERNEL)

    def hit(self, event, time, address, flags=0, tid=1, cpu=0, stack=(), name="", value=1, **more):
        event, text = self.named[event], name.encode() + b"\0"
        raw = self.pack("H6xQQI", event.id - 1, address % 2**64, flags, len(text) << 16 | 28)
        raw = raw + text if name else raw[:-4] + self.pack("I", value)
        offsets = (SYMBOLS[frame] + 8 if isinstance(frame, str) else frame for frame in stack)
        chain = [CONTEXT_KERNEL, *(TEXT + offset for offset in offsets)]
        where = {"tid": tid, "time": 10**9 + time, "cpu": cpu, "misc": MISC_KERNEL}
        self.sample(event, 1, TEXT, raw=raw, callchain=chain, **where, **more)

    def lose(self, time, cpu):
        self.side_band(Record.LOST, self.words(1, 2), 1, 1, 10**9 + time, cpu=cpu)

    def flags(self, work):
        lines = (
            f"{TEXT + at:x} {'TD'[at > SYMBOLS['_etext']]} {name}\n" for name, at in SYMBOLS.items()
        )
        (work / "kallsyms").write_text("".join(lines))
        return "-i", self.write(work / "made.data"), "--kallsyms", "kallsyms"


def three_waits():
    data = Locks()
    data.comm(1, "a\033b", time=0)
    writing, reading = ("mutex_lock", "vfs_write", "entry"), ("_raw_spin_lock", "vfs_read", "entry")
    data.hit("begin", 0, BIG_LOCK, MUTEX | SPIN, stack=writing)
    data.hit("begin", 100, BIG_LOCK, MUTEX, stack=writing)
    data.hit("begin", 200, HEAP, SPIN, stack=reading)  # in an interrupt
    data.hit("end", 250, HEAP, stack=reading)
    data.hit("begin", 500, BIG_LOCK, MUTEX, tid=2, stack=writing)
    data.hit("end", 1000, BIG_LOCK, stack=writing)
    data.hit("end", 3500, BIG_LOCK, tid=2, stack=writing)
    data.hit("end", 9000, BIG_LOCK, tid=3, stack=writing)
    return data
