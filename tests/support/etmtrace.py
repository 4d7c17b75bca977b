"""Encodes what an arm64 program did under an emulator as ETMv4 packets, and keeps the truth.

    program = Program(path, addresses)
    trace = Trace(program, tid=7)
    trace.run(program.steps)
    trace.packets, trace.branches

This needs no pytest, so that the benchmark can use it.
"""

import re
import struct

COMPILER, EMULATOR = "aarch64-linux-gnu-gcc", "qemu-aarch64"
BUILD_FLAGS = ("-O1", "-fno-optimize-sibling-calls", "-nostdlib", "-static", "-Wl,-e,begin")
ONE_STEP_AT_A_TIME = {"QEMU_SINGLESTEP": "1", "QEMU_ONE_INSN_PER_TB": "1"}
LOG_STEPS = ("-d", "exec,nochain", "-D")
BASE = 0x400000

SYNC = bytes(11) + b"\x80" + b"\x01\x01\x00"  # A-Sync and Trace Info
TRACE_ON, OVERFLOW, EXCEPTION_RETURN, RESERVED = b"\x04", b"\x00\x05", b"\x07", b"\x08"
SUPERVISOR_CALL, DATA_FAULT, IRQ = 2, 12, 14
BARRIER = b"\xff\xff\xff\x7f" * 4

# The instructions that end a range, by mask and bits, with the name that `script` has for each.
KINDS = (
    (0xFC000000, 0x14000000, "jmp"),
    (0xFC000000, 0x94000000, "call"),
    (0xFF000010, 0x54000000, "jcc"),
    (0x7C000000, 0x34000000, "jcc"),
    (0xFFFFFC1F, 0xD63F0000, "indirect call"),
    (0xFFFFFC1F, 0xD65F0000, "indirect return"),
    (0xFFE0001F, 0xD4000001, "syscall"),
    (0xFFFFF0FF, 0xD50330DF, "isb"),
)


class Program:
    """A static program at BASE, and the address of each instruction that it ran."""

    def __init__(self, path, log):
        self.path = path
        self.code = path.read_bytes()
        self.steps = [int(pc, 16) for pc in re.findall(r"\[\w+/(\w+)/", log.read_text())]
        self.kinds = {pc: self.kind_at(pc) for pc in set(self.steps)}
        self.eret = BASE + self.code.index(struct.pack("<I", 0xD69F03E0))
        self.handler = self.eret - 4

    def bytes_at(self, address):
        return self.code[address - BASE :][:4]

    def kind_at(self, address):
        word = int.from_bytes(self.bytes_at(address), "little")
        return next((name for mask, bits, name in KINDS if word & mask == bits), None)


def address_bytes(address, thumb=False):
    low = (address >> 1 & 0x7F, address >> 8 & 0xFF) if thumb else (address >> 2, address >> 9)
    return bytes((low[0] & 0x7F, low[1] if thumb else low[1] & 0x7F)) + (address >> 16).to_bytes(
        6, "little"
    )


def timestamp(ticks):
    return (
        b"\x02"
        + bytes(ticks >> shift & 0x7F | 0x80 for shift in range(0, 56, 7))
        + bytes((ticks >> 56,))
    )


class Trace:
    """One unit's packets. `branches` has (flags, from, to), and `ran` each instruction.

    With a `time`, timestamps come now and then, and an instruction takes a tick. Without
    `has_kernel`, tracing stops for each exception.
    """

    def __init__(
        self,
        program,
        tid,
        time=None,
        has_kernel=False,
        in_vmid=False,
        sync_bytes=1024,
        is_ete=False,
    ):
        self.program, self.tid, self.time = program, tid, time
        self.has_kernel, self.in_vmid, self.sync_bytes = has_kernel, in_vmid, sync_bytes
        self.exception_return = b"" if is_ete else EXCEPTION_RETURN
        self.packets = bytearray()
        self.branches, self.ran, self.atoms = [], [], []
        self.last_sync = self.last_address = 0

    def add(self, packets=b""):
        while self.atoms:
            count = 3 if len(self.atoms) >= 3 else 1
            bits = sum(atom << i for i, atom in enumerate(self.atoms[:count]))
            self.packets.append((0xF8 if count == 3 else 0xF6) | bits)
            del self.atoms[:count]
        self.packets += packets

    def add_address(self, address):
        whole = address_bytes(address)
        is_near = address >> 17 == self.last_address >> 17
        self.add(
            bytes((0x95, whole[0] | 0x80, address >> 9 & 0xFF)) if is_near else b"\x9d" + whole
        )
        self.last_address = address

    def add_time(self):
        if self.time is not None:
            self.add(timestamp(self.time + len(self.ran)))

    def add_context(self, address, level=0):
        non_secure_64_bits = 0x30
        state = non_secure_64_bits | level | (0x40 if self.in_vmid else 0x80)
        self.add(b"\x85" + address_bytes(address) + struct.pack("<BI", state, self.tid))
        self.last_address = address
        self.add_time()

    def add_sync(self):
        self.add(SYNC)
        self.last_sync = len(self.packets)

    def start(self, address):
        self.add(TRACE_ON)
        self.add_context(address)
        self.branches.append(("tr strt jmp", 0, address))

    def take_exception(self, number, name, source, resumed):
        """`resumed` is where it returns to, and the flow goes on there."""
        self.add(bytes((0x06, number << 1 | 1)))
        self.add_address(resumed)
        if not self.has_kernel:
            self.branches.append((f"tr end {name}", source, 0))
            self.start(resumed)
            return
        handler, eret = self.program.handler, self.program.eret
        self.add_context(handler, level=2 if self.in_vmid else 1)
        self.ran += handler, eret
        self.atoms.append(True)
        self.add(self.exception_return)
        self.add_context(resumed)
        self.branches += (name, source, handler), (
            "sysret" if name == "syscall" else "iret",
            eret,
            resumed,
        )

    def step(self, pc, following, interrupt):
        kind = self.program.kinds[pc]
        is_taken = kind not in (None, "isb", "syscall") and (kind != "jcc" or following != pc + 4)
        self.ran.append(pc)
        if kind == "syscall":
            return self.take_exception(SUPERVISOR_CALL, kind, pc, following)
        if kind:
            self.atoms.append(is_taken or kind == "isb")
        if kind and kind.startswith("indirect"):
            self.add_address(following)
        if interrupt:
            return self.take_exception(
                interrupt, "hw int" if interrupt == IRQ else "int", pc, following
            )
        if is_taken:
            self.branches.append((kind.split()[-1], pc, following))
        if kind and len(self.packets) + len(self.atoms) // 3 > self.last_sync + self.sync_bytes:
            self.add_sync()
            self.add_context(following)
        elif kind and len(self.ran) % 97 == 0:
            self.add_time()

    def run(self, steps, interrupts=None):
        """Starts afresh, and stops after the last of `steps` that ends a range.

        `interrupts` maps an index of `steps` to the number of an exception that follows it. Where
        the last branch led is never known, so it is added to `branches` as a "tr end".
        """
        kinds = self.program.kinds
        last = max(i for i, pc in enumerate(steps) if kinds[pc] in ("jcc", "call"))
        self.add_sync()
        self.start(steps[0])
        for i in range(last):
            self.step(steps[i], steps[i + 1], (interrupts or {}).get(i))
        self.ran.append(steps[last])
        self.atoms.append(True)
        self.add_time()
        self.add()
        self.branches.append((f"tr end {kinds[steps[last]]}", steps[last], 0))
        return self


def framed(streams, turn=37):
    """Mixes the bytes of trace ids into frames, `turn` at a time. Id 0 fills the last."""
    tagged = [
        (trace_id, byte)
        for start in range(0, max(map(len, streams.values())), turn)
        for trace_id, stream in streams.items()
        for byte in stream[start : start + turn]
    ]
    count, at, current, frames = len(tagged), 0, None, bytearray()
    tagged += [(0, 0)] * 16
    while at < count:
        bits = 0
        for pair in range(8):
            (first_id, first), (second_id, second) = tagged[at : at + 2]
            if first_id != current:
                current, even, odd, bit, used = first_id, first_id << 1 | 1, first, 0, 1
            elif second_id != current and pair < 7:  # the new id counts from after the odd byte
                current, even, odd, bit, used = second_id, second_id << 1 | 1, first, 1, 1
            else:
                even, odd, bit, used = first & 0xFE, second, first & 1, 2
            bits |= bit << pair
            frames += bytes((even, odd if pair < 7 else bits))
            at += used - (pair == 7)
    return bytes(frames)
