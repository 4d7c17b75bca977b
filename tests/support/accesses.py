"""Made-up recordings of loads and stores, as `mem record` and `c2c record` write them.

    program = Program.build(folder)
    data = Accesses("intel")
    data.start(program, pid=10, threads=2)
    data.access("store_hit", program.data("counters.hits"), program.code("count_hit"), pid=10)

planted() makes a whole one. As a program, which the benchmark runs, this writes that:

    python3 -m support.accesses VENDOR SAMPLES PATH [stacks] [user]
"""

import random
import re
import struct
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from support.perfdata import (
    CONTEXT_USER,
    MISC_KERNEL,
    MISC_USER,
    Feature,
    PerfData,
    Record,
    Sample,
    c_string,
)

WEIGHT, DATA_SRC, PHYS_ADDR, WEIGHT_STRUCT = 1 << 14, 1 << 15, 1 << 19, 1 << 24
NUMA_TOPOLOGY, MEM_TOPOLOGY = 14, 22
MISC_MMAP_DATA, MISC_EXACT_IP = 1 << 13, 1 << 14
READ, WRITE, EXECUTE = 1, 2, 4
MAP_SHARED, MAP_PRIVATE = 1, 2

PAGE = 4096
BASE, HEAP, RING, STACK = 0x5555_0000_0000, 0x5600_0000_0000, 0x7F00_0000_0000, 0x7FFC_0000_0000
KERNEL = 0xFFFF_FFFF_8100_0000
HEAP_SIZE = 1 << 26
MEMORY_BLOCK = 1 << 30  # each node has one, and the first is at 0
SAMPLES_IN_A_ROUND = 2000

# The parts of a data source, from the kernel's perf_event.h: a shift, and the name of each bit.
BITS = {
    "op": (0, "na load store prefetch exec"),
    "level": (5, "na hit miss l1 lfb l2 l3 ram far_ram1 far_ram2 far_cache1 far_cache2 io unc"),
    "snoop": (19, "na none hit miss hitm"),
    "lock": (24, "na locked"),
    "tlb": (26, "na hit miss l1 l2 walker os"),
    "snoopx": (38, "forward peer"),
    "blocked": (40, "na data address"),
}
LEVEL_NUMBERS = {"l1": 1, "l2": 2, "l3": 3, "unc": 8, "io": 10, "any": 11, "lfb": 12, "ram": 13}
LOCKED = 2 << 24


def source(op, level, number=None, remote=False, hops=0, **parts):
    value = LEVEL_NUMBERS.get(number, 15) << 33 | remote << 37 | hops << 43
    for part, names in ({"op": op, "level": level, "tlb": "hit l1"} | parts).items():
        shift, known = BITS[part]
        value |= sum(1 << shift + known.split().index(name) for name in names.split())
    return value


# What each driver reports. "near" and "far" are lines that another core had changed.
SOURCES = {
    "intel": {
        "l1": source("load", "hit l1", "l1", snoop="none"),
        "buffer": source("load", "hit lfb", "lfb", snoop="none", blocked="data"),
        "l2": source("load", "hit l2", "l2", snoop="none", blocked="address"),
        "l3": source("load", "hit l3", "l3", snoop="hit"),
        "near": source("load", "hit l3", "l3", snoop="hitm"),
        "far": source("load", "hit", "any", remote=True, snoop="hitm"),
        "far_clean": source("load", "hit far_cache1", "l3", remote=True, snoop="hit"),
        "ram": source("load", "hit ram", "ram", snoop="hit", tlb="miss l2"),
        "far_ram": source("load", "hit far_ram1", "ram", remote=True, snoop="none miss"),
        "unknown": source("load", "miss l3", "l3", snoop="na"),
        "io": source("load", "hit io", snoop="none"),
        "uncached": source("load", "hit unc", snoop="none"),
        "store_hit": source("store", "hit l1", "l1", snoop="na"),
        "store_miss": source("store", "miss l1", "l1", snoop="na"),
    },
    "amd": {
        "l1": source("load", "hit l1", "l1", snoop="na"),
        "buffer": source("load", "hit lfb", "lfb", snoop="na"),
        "l2": source("load", "hit l2", "l2", snoop="na"),
        "l3": source("load", "hit l3", "l3", snoop="hit"),
        "near": source("load", "hit l3", "l3", snoop="hitm"),
        "far": source("load", "hit far_cache2", "any", remote=True, hops=2, snoop="hitm"),
        "far_clean": source("load", "hit far_cache1", "any", remote=True, hops=1, snoop="hit"),
        "ram": source("load", "hit ram", "ram", snoop="na", tlb="miss l2"),
        "far_ram": source("load", "hit far_ram1", "ram", remote=True, hops=2, snoop="na"),
        "unknown": source("na", "na", snoop="na", tlb="na"),
        "store_hit": source("store", "hit l1", "l1", snoop="na"),
        "store_miss": source("store", "hit l2", "l2", snoop="na"),
    },
    "arm": {
        "l1": source("load", "hit l1", "l1", snoop="none"),
        "l2": source("load", "hit l2", "l2", snoop="none"),
        "l3": source("load", "hit l3", "l3", snoop="hit"),
        "near": source("load", "hit l2", "l2", snoopx="peer"),
        "far": source("load", "far_cache1", "any", remote=True, snoopx="peer"),
        "ram": source("load", "hit ram", "ram", snoop="none", tlb="miss walker"),
        "store_hit": source("store", "na", snoop="na"),
        "store_miss": source("store", "na", snoop="na"),
    },
}
EVENTS = {
    "intel": ("cpu/mem-loads,ldlat=30/P", "cpu/mem-stores/P"),
    "amd": ("ibs_op//",),
    "arm": ("memory",),
}
CYCLES = {"l1": 5, "buffer": 40, "l2": 16, "l3": 70, "near": 120, "far": 350, "ram": 250}


@dataclass
class Program:
    """tests/programs/shared_lines.c. Its addresses are those of a process that has it at BASE."""

    path: Path
    symbols: dict  # name: (address, size)
    parts: dict  # such as "counters.hits": its offset in its variable
    segments: list  # (offset, address, size in the file, size in memory, protection)

    @staticmethod
    def build(folder, *flags, name="shared_lines"):
        def output(*words):
            return subprocess.check_output(words, text=True)

        path = folder / name
        text = Path(__file__).resolve().parents[1] / "programs" / "shared_lines.c"
        output("gcc", "-O1", "-fPIE", "-pie", *(flags or ["-g"]), text, "-o", path)
        symbols = re.findall(r"^(\w+) (\w+) . (\S+)$", output("nm", "-S", path), re.M)
        loads = re.findall(
            r"LOAD +(\w+) (\w+) \w+ (\w+) (\w+) R(.)(.)", output("readelf", "-lW", path)
        )
        return Program(
            path,
            {name: (BASE + int(start, 16), int(size, 16)) for start, size, name in symbols},
            {line.split()[0]: int(line.split()[1]) for line in output(path).splitlines()},
            [
                (*(int(n, 16) for n in numbers), READ | WRITE * (w == "W") | EXECUTE * (x == "E"))
                for *numbers, w, x in loads
            ],
        )

    def code(self, function, offset=0):
        return self.symbols[function][0] + offset

    def data(self, part):
        return self.symbols[re.match(r"\w+", part)[0]][0] + self.parts[part]


class Accesses(PerfData):
    """The CPUs are dealt out to the nodes in blocks."""

    def __init__(self, vendor="intel", nodes=2, cpus=8, stacks=False, physical=True, precision=0):
        super().__init__(arch="aarch64" if vendor == "arm" else "x86_64")
        self.sources, self.nodes, self.cpus = SOURCES[vendor], nodes, cpus
        self.stacks, self.physical, self.samples = stacks, physical, 0
        self.weight = WEIGHT_STRUCT if vendor == "intel" else WEIGHT
        fields = Sample.BASIC | Sample.ADDR | Sample.CPU | Sample.IDENTIFIER | DATA_SRC
        fields |= self.weight | Sample.CALLCHAIN * stacks | PHYS_ADDR * physical
        for number, name in enumerate(EVENTS[vendor]):
            self.add_event(
                name, fields, type=4, config=0x1CD + number, cpus=cpus, flags=precision << 15
            )

        each = cpus // nodes
        self.features[Feature.NRCPUS] = self.pack("II", cpus, cpus)
        self.features[NUMA_TOPOLOGY] = self.pack("I", nodes) + b"".join(
            self.pack("IQQ", node, 1 << 20, 1 << 19)
            + self.string(f"{node * each}-{node * each + each - 1}")
            for node in range(nodes)
        )
        self.features[MEM_TOPOLOGY] = self.words(1, MEMORY_BLOCK, nodes) + b"".join(
            self.words(node, node + 1, node + 1, 1 << node) for node in range(nodes)
        )

    def map(self, pid, start, size, path, offset=0, inode=0, protection=READ | WRITE, shared=False):
        """An inode of 0 is anonymous memory."""
        body = self.pack("iiQQQIIQQ", pid, pid, start, size, offset, 0, bool(inode), inode, 0)
        body += self.pack("II", protection, MAP_SHARED if shared else MAP_PRIVATE) + c_string(path)
        misc = MISC_USER | (0 if protection & EXECUTE else MISC_MMAP_DATA)
        self.side_band(Record.MMAP2, body, pid, pid, None, misc)

    def start(self, program, pid, threads=1, name="demo"):
        """A process with the program, a heap and a stack. Its tids count up from its pid."""
        self.comm(pid, name, exec=True)
        inode = program.path.stat().st_ino
        for offset, address, stored, size, protection in program.segments:
            first = BASE + address // PAGE * PAGE
            end, last = (BASE - (-(address + each) // PAGE) * PAGE for each in (stored, size))
            self.map(pid, first, end - first, program.path, offset & -PAGE, inode, protection)
            if last > end:
                self.map(pid, end, last - end, "//anon", end)
        self.map(pid, HEAP, HEAP_SIZE, "[heap]", HEAP)
        self.map(pid, STACK, 1 << 20, "[stack]", STACK)
        for tid in range(pid + 1, pid + threads):
            self.fork(pid, pid, tid)
            self.comm(pid, f"worker-{tid - pid}", tid)

    def access(
        self,
        kind,
        address,
        ip,
        pid,
        tid=None,
        cpu=0,
        weight=0,
        physical=0,
        callers=(),
        locked=False,
        exact=False,
    ):
        """`kind` is a key of the vendor's SOURCES, or a data source. An ip can be the kernel's."""
        data_source = self.sources.get(kind, kind)
        event = self.events[-1 if data_source & 4 else 0]
        tid = pid if tid is None else tid
        body = struct.pack(
            "<QQiiQQQQ", event.id + cpu, ip, pid, tid, self.advance(None), address, cpu, 1009
        )
        if self.stacks:
            body += self.words(2 + len(callers), CONTEXT_USER, ip, *callers)
        if self.weight == WEIGHT_STRUCT and weight:
            weight |= weight + 3 << 32  # the instruction's latency
        body += struct.pack("<QQ", weight, data_source | LOCKED * locked)
        if self.physical:
            body += struct.pack("<Q", physical)
        mode = MISC_KERNEL if ip >= KERNEL else MISC_USER
        self.record(Record.SAMPLE, body, mode | MISC_EXACT_IP * exact)
        self.samples += 1
        if self.samples % SAMPLES_IN_A_ROUND == 0:
            self.finish_round()


def planted(program, samples, vendor="intel", seed=1, heap_lines=20_000, kernel=True, **options):
    """Two processes of four threads each, which have sharing of every kind among plain accesses.

    In process 100, `counters` is falsely shared and `turn` truly. Both processes share a file, and
    each has a contended line at the same address of its own heap. So does the kernel, whose code
    perf wrongly gives the names of the running one.
    """
    chance = random.Random(seed)
    data = Accesses(vendor, **options)
    data.mmap(-1, KERNEL, 1 << 25, "[kernel.kallsyms]_text", KERNEL, misc=MISC_KERNEL)
    data.add_build_id("[kernel.kallsyms]", bytes(range(20)), MISC_KERNEL)
    for pid in (100, 200):
        data.start(program, pid, threads=4)
        data.map(pid, RING + pid * PAGE, 16 * PAGE, "/dev/shm/ring", inode=77, shared=True)

    functions = ["count_hit", "count_miss", "push", "pop", "take_turn"]
    functions += [name for name in program.symbols if name.startswith("visit_")]
    members = [program.data(f"counters.{m}") for m in "hits misses queue.head queue.tail".split()]
    halves = [program.data("pair.left"), program.data("pair.right")]
    contended = ["near"] * 3 + ["far"] * 2 + ["store_hit"] * 2 + ["store_miss", "l1", "l3"]
    plain = [kind for kind in data.sources if kind not in ("near", "far")] + ["l1"] * 6
    pick = chance.randrange

    for _ in range(samples):
        pid, thread, kinds, roll = 100, pick(4), contended, pick(100)
        function = functions[thread]
        if roll < 20:
            address = members[thread]
        elif roll < 28:
            address, function = program.data("turn[0]"), "take_turn"
        elif roll < 31:
            address, function = halves[thread % 2], functions[-1]
        else:
            pid, function = pid + 100 * pick(2), functions[pick(len(functions))]
            if roll < 38:
                address = RING + pid * PAGE + 64 * pick(4) + 8 * (pid // 100)
            elif roll < 44:
                address = HEAP + 8 * thread
            elif roll < 47 and kernel:
                address, function = KERNEL + (1 << 24) + 4 * thread, None
            elif roll < 52:
                address = HEAP + PAGE + 64 * int(chance.expovariate(0.02)) + 16 * thread
            elif roll < 60:
                address, kinds = STACK + PAGE * thread + 8 * pick(32), plain
            else:
                line = 4 * pick(heap_lines // 4) + thread  # no other thread uses it
                address, kinds = HEAP + (1 << 20) + 64 * line + 8 * pick(2), plain
                function = functions[line // 4 % len(functions)]

        kind = kinds[pick(len(kinds))]
        ip = program.code(function, 7 * pick(2)) if function else KERNEL + 0x1000 + 8 * pick(3)
        weight = 0 if "store" in kind else CYCLES.get(kind, 400) + pick(60)
        physical = (address // PAGE % data.nodes) * MEMORY_BLOCK + PAGE + address % (1 << 27)
        cpu = (2 * thread + pick(2) + pid // 200) % data.cpus
        callers = ()
        if data.stacks:
            names = chance.choice([["main"], [functions[pick(3)], "main"]])
            callers = [program.code(name, 5) for name in names]
        locked = function == "take_turn" and kind == "near"
        data.access(kind, address, ip, pid, pid + thread, cpu, weight, physical, callers, locked)
    return data


if __name__ == "__main__":
    vendor, count, path = sys.argv[1], int(sys.argv[2]), Path(sys.argv[3]).resolve()
    built = Program.build(path.parent, name=f"{path.stem}-program")
    words = sys.argv[4:]
    planted(built, count, vendor, stacks="stacks" in words, kernel="user" not in words).write(path)
