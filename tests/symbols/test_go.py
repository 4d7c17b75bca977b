"""Names, lines and inlined calls of Go programs that have only their .gopclntab."""

import random
import struct

import pytest

from support.lookup import ask, code, functions
from support.tools import need

# The runtime says what is at each byte of crunch.
PROGRAM = """package main

import "runtime"

var sink int

func inner(i int) int { return i*i ^ sink }

func middle(i int) int {
    sink++
    return inner(i) + inner(i+3)
}

//go:noinline
func crunch(n int) (sum int, entry uintptr) {
    for i := 0; i < n; i++ {
        sum ^= middle(i)
    }
    pc, _, _, _ := runtime.Caller(0)
    return sum, runtime.FuncForPC(pc).Entry()
}

func main() {
    _, entry := crunch(3)
    for pc := entry; runtime.FuncForPC(pc).Entry() == entry; pc++ {
        file, line := runtime.FuncForPC(pc).FileLine(pc)
        print(runtime.FuncForPC(pc).Name(), " ", file, ":", line, "\\n")
    }
}
"""
USES_C = 'package main\n\n// static int one(void) { return 1; }\nimport "C"\n\nvar _ = C.one()\n'


def stacks(work, path, offsets):
    lines = ask(work, "sources", "file", path, offsets).stdout.splitlines()
    return [line.split("\t")[:-1] for line in lines]


@pytest.fixture(scope="module")
def go_cache(tmp_path_factory):
    return str(tmp_path_factory.mktemp("go"))


@pytest.mark.parametrize(
    "flags, stripping",
    [
        (["-ldflags=-w"], None),
        ([], "--strip-all"),
        (["-ldflags=-linkmode=external"], "--discard-all"),
    ],
)
def test_every_address_is_what_the_runtime_says(work, go_cache, flags, stripping):
    (work / "main.go").write_text(PROGRAM)
    (work / "c.go").write_text(USES_C)
    sources = ["main.go", "c.go"] if "external" in str(flags) else ["main.go"]
    work.run(need("go"), "build", "-o", "program", *flags, *sources, env={"GOCACHE": go_cache})
    start = functions(work, work / "program")["main.crunch"]
    if stripping:
        work.run("strip", stripping, "program")

    # The padding after the function has no line.
    said = [line.split() for line in work.run("./program").stderr.splitlines()]
    said = [frame for frame in said if not frame[1].endswith(":0")]
    ours = stacks(work, work / "program", range(start, start + len(said)))
    assert [stack[:2] for stack in ours] == said

    main = work / "main.go"
    deepest = ["main.inner", f"{main}:7", "main.middle", f"{main}:11", "main.crunch", f"{main}:17"]
    assert max(ours, key=len) == deepest


MAGICS = {"1.13": 0xFFFFFFFB, "1.16": 0xFFFFFFFA, "1.18": 0xFFFFFFF0, "1.20": 0xFFFFFFF1}
TEXT, TREES, TABLE, MODULE = 0x10000, 0x20000, 0x30000, 0x40000
PADDED_SIZE, PIECE = 64, 16


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


class Table:
    """Writes the tables of any release, for functions of three pieces, each inside the last."""

    def __init__(self, release, order, word):
        self.release, self.order, self.word = release, order, word
        self.names, self.values, self.files = bytearray(b"\0"), bytearray(b"\0"), bytearray(b"\0")
        self.units, self.trees, self.records = [0], bytearray(), []
        # The oldest layout has one pool, whose offsets count from the header.
        if release == "1.13":
            self.names = self.values = self.files = bytearray(0x400)

    def pack(self, fields, *numbers):
        return struct.pack(self.order + fields.replace("W", self.word), *numbers)

    @staticmethod
    def add(pool, data):
        pool += data
        return len(pool) - len(data)

    def runs(self, values):
        changes = [value - last for last, value in zip([-1, *values], values)]
        pairs = [varint(~(c << 1) if c < 0 else c << 1) + varint(PIECE // 4) for c in changes]
        return self.add(self.values, b"".join(pairs) + b"\0")

    def add_function(self, names, files, lines):
        """Each list is outermost first."""
        names = [self.add(self.names, name.encode() + b"\0") for name in names]
        numbers = list(range(len(self.units), len(self.units) + 3))
        self.units += [self.add(self.files, file.encode() + b"\0") for file in files]
        tree = len(self.trees)
        for i, name in enumerate(names[1:]):
            call = ("4xII4x" if self.release == "1.20" else "12xII", name, i * PIECE)
            self.trees += self.pack(*call)

        tables = [self.runs(values) for values in ([0, 8, 16], numbers, lines)]
        record = self.pack("I8x4I", names[0], *tables, 3)
        record += bytes({"1.13": 0, "1.20": 8}.get(self.release, 4))
        slot = 4 if self.release == "1.13" else 3
        record += self.pack("3xB8xI", slot + 1, self.runs([-1, 0, 1]))
        offset = len(self.records) * PADDED_SIZE
        if self.release >= "1.18":
            record = self.pack("I", offset) + record + self.pack("12xI", tree)
        else:
            record = self.pack("W", TEXT + offset) + record
            record += bytes(-len(record) % len(self.pack("W", 0)))
            record += self.pack(f"{slot + 1}W", *[0] * slot, TREES + tree)
        self.records.append(record)

    def index(self, first_record):
        field, base = ("I", 0) if self.release >= "1.18" else ("W", TEXT)
        numbers = []
        for i, record in enumerate(self.records):
            numbers += [base + i * PADDED_SIZE, first_record + i * len(record)]
        return self.pack(f"{len(numbers) + 1}{field}", *numbers, base + self.code_size())

    def code_size(self):
        return len(self.records) * PADDED_SIZE

    def pclntab(self):
        word_size, records = len(self.pack("W", 0)), b"".join(self.records)
        head = self.pack("I2xBBW", MAGICS[self.release], 4, word_size, len(self.records))
        units = self.pack(f"{len(self.units)}I", *self.units)
        if self.release == "1.13":
            head += self.index(0x4000) + self.pack("I", 0x3000)
            pool = head.ljust(0x400, b"\0") + self.names[0x400:]
            return pool.ljust(0x3000, b"\0") + units.ljust(0x1000, b"\0") + records
        head += self.pack("W", len(self.units)) + bytes(word_size * (self.release >= "1.18"))
        head += self.pack("5W", *range(0x1000, 0x6000, 0x1000))
        parts = [head, self.names, units, self.files, self.values, self.index(0x1000), records]
        return b"".join(part.ljust(0x1000, b"\0") for part in parts)

    def moduledata(self):
        words = {0: "table", 17: len(self.records) + 1, 21: f"text+{self.code_size()}", 22: "text"}
        words |= {38: "text", 40 if self.release == "1.20" else 38: "trees"}
        directive = ".quad" if self.word == "Q" else ".long"
        return "".join(f"{directive} {words.get(i, 0)}\n" for i in range(50))

    def link(self, work, target, is_pie):
        """In a PIE the table has no section of its own, and lld leaves each pointer zero."""
        (work / "table").write_bytes(self.pclntab())
        (work / "trees").write_bytes(self.trees)
        home, before = (".data.rel.ro", 64) if is_pie else (".gopclntab", 0)
        sections = [
            (".text", "ax", TEXT, f"text: .zero {self.code_size()}"),
            (".rodata", "a", TREES, 'trees: .incbin "trees"'),
            (home, "aw", TABLE - before, f'.zero {before}\ntable: .incbin "table"'),
            (".noptrdata", "aw", MODULE, ".zero 64\n" + self.moduledata()),
        ]
        assembly, script = "", ""
        for name, flags, address, contents in sections:
            assembly += f'.section {name}, "{flags}"\n{contents}\n'
            script += f"{name} {address:#x} : {{ *({name}) }}\n"
        (work / "go.s").write_text(assembly)
        (work / "go.ld").write_text(f"SECTIONS {{ {script} }}")
        work.run(need("clang"), f"--target={target}-linux-gnu", "-c", "go.s")
        flags = ["-s", "-e0", "-znorelro", "-pie" if is_pie else "-no-pie"]
        work.run(need("ld.lld"), *flags, "-Tgo.ld", "go.o", "-o", "go")
        return work / "go"


def random_program(work, chance, release, target="aarch64", order="<", word="Q", is_pie=False):
    """Returns its path, and the stack at each piece of code."""
    table, expected = Table(release, order, word), []
    for number in range(20):
        names = [f"pkg.(*T{chance.randrange(99)}).f{number}_{i}" for i in range(3)]
        files = [f"/src/{chance.randrange(9999)}.go" for _ in names]
        lines = chance.sample(range(1, 100000), 3)
        table.add_function(names, files, lines)
        frames = [[name, f"{file}:{line}"] for name, file, line in zip(names, files, lines)]
        expected += [sum(frames[depth::-1], []) for depth in range(3)] + [["??", "??:0"]]
    return table.link(work, target, is_pie), expected


@pytest.mark.parametrize("machine", [("aarch64", "<", "Q"), ("powerpc", ">", "I")], ids=str)
@pytest.mark.parametrize("release", MAGICS)
def test_every_layout_word_size_and_byte_order(work, release, machine):
    program, expected = random_program(work, random.Random(1), release, *machine)
    offsets = list(code(work, program).values())
    assert stacks(work, program, offsets[::PIECE]) == expected
    assert stacks(work, program, [at + PIECE - 1 for at in offsets[::PIECE]]) == expected


def test_a_pie_from_an_external_linker(work):
    program, expected = random_program(work, random.Random(1), "1.20", is_pie=True)
    assert stacks(work, program, list(code(work, program).values())[::PIECE]) == expected


@pytest.mark.parametrize("release", MAGICS)
def test_damage_costs_only_names(work, release):
    chance = random.Random(2)
    program, _ = random_program(work, chance, release)
    whole, offsets = program.read_bytes(), list(code(work, program).values())[::PIECE]
    used = [i for i, byte in enumerate(whole) if byte and i > offsets[-1]]
    for _ in range(25):
        damaged = bytearray(whole)
        for at in chance.sample(used, chance.choice([3, 30, 300])):
            damaged[at - chance.randrange(4)] = chance.choice([0, 255, chance.randrange(256)])
        program.write_bytes(damaged)
        assert ask(work, "sources", "file", program, offsets).stdout.count("\n") >= len(offsets)
