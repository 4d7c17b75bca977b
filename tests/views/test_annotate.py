"""`perk annotate` on generated recordings, against stock perf, objdump and the sources."""

import os
import random
import re
import shutil
import struct
from collections import Counter, namedtuple

import pytest

from support.lookup import build_id
from support.perfdata import MISC_KERNEL, PerfData, Sample
from support.tools import BUILD, IS_EMULATED, TESTS, need, need_library

SOURCE = TESTS / "programs/annotate_subject.c"
BASE, PID = 0x5500_0000, 4194398
FIELDS = Sample.BASIC | Sample.IDENTIFIER
GROUP_FEATURE = 17
ARM64 = "aarch64-linux-gnu-"
Line = namedtuple("Line", "numbers address text")


@pytest.fixture(autouse=True)
def need_capstone_and_compilers():
    if os.uname().machine != "x86_64":
        pytest.skip("the compilers that this needs are those of an x86 machine")
    need_library("Capstone")


def instructions(output):
    found = re.findall(r"^([ \d.]+) : +([0-9a-f]+): +(.*)", output, re.M)
    return [Line(n.split(), int(address, 16), text) for n, address, text in found if n.strip()]


def objdump(work, path, *names, prefix=""):
    """The text of each instruction, by address."""
    flags = [f"--disassemble={name}" for name in names] or ["-d"]
    words = need(prefix + "objdump"), "--no-show-raw-insn", path
    output = "".join(work.run(*words, flag).stdout for flag in flags)
    return {int(a, 16): text for a, text in re.findall(r"^ *([0-9a-f]+):\t(.*)", output, re.M)}


def record(work, path, addresses, arch="x86_64", events=1, periods=(1,)):
    """The link addresses of these programs are their offsets."""
    rng = random.Random(1)
    data = PerfData(arch)
    for config, name in enumerate(["cpu-clock", "task-clock"][:events]):
        data.add_event(name, FIELDS, config=config)
    data.comm(PID, "subject")
    data.mmap2(PID, BASE, 0x400000, path, build_id=bytes.fromhex(build_id(work, path)))
    for address in addresses:
        data.sample(rng.choice(data.events), PID, BASE + address, period=rng.choice(periods))
    data.write(work / "perf.data")
    return data


def annotate(work, *flags, **options):
    return work.perk("annotate", "--stdio", *flags, **options)


def assemble(work, text, *flags, prefix=""):
    (work / "code.s").write_text(f".text\n.type f, @function\nf:\n{text}\n.size f, .-f\n")
    words = "-shared", "-nostdlib", "-Wl,--build-id", *flags
    return work.build(work / "code.s", *words, compiler=prefix + "gcc")


def targets(texts):
    """Where branches and data references lead, and what that is called."""
    pattern = r"([0-9a-f]+) <([^>@]+)(@plt)?[^>]*>"
    return {a: m.groups() for a, t in texts.items() if (m := re.search(pattern, t))}


@pytest.fixture(scope="module")
def subject(shared_work):
    return shared_work.build(SOURCE, "-O2", "-g", "-fPIE", "-pie")


@pytest.mark.parametrize(
    "events, flags",
    [
        (1, ""),
        (1, "hot"),
        (1, "-s helper -n"),
        (1, "--show-total-period --no-source -P"),
        (1, "--percent-limit 20 -d annotate_subject"),
        (1, "--percent-type local-hits -M intel"),
        (2, ""),
        (2, "-n"),
    ],
)
def test_shares_and_headings_are_perfs(work, subject, events, flags):
    addresses = list(objdump(work, subject, "hot", "helper", "main"))
    drawn = random.Random(2).choices(addresses, k=900)
    data = record(work, subject, drawn, events=events, periods=(1000, 7000))
    if events > 1:
        group = data.string("{anon_group}") + data.pack("II", 0, events)
        data.features[GROUP_FEATURE] = data.pack("I", 1) + group
        data.write(work / "perf.data")

    def essence(output):
        headings = re.findall(r"^.*Disassembly of .* for .*\n-+$", output, re.M)
        return headings, [line[:2] for line in instructions(output)]

    expected = essence(work.perf("annotate", "--stdio", *flags.split()).stdout)
    assert expected[0] and expected[1]
    assert essence(annotate(work, *flags.split()).stdout) == expected


@pytest.mark.parametrize(
    "prefix, flags", [("", []), ("", ["-fno-plt"]), ("", ["-masm=intel"]), (ARM64, [])]
)
def test_instructions_and_their_targets_are_objdumps(work, prefix, flags):
    path = work.build(SOURCE, "-O2", "-fPIE", "-pie", *flags, compiler=prefix + "gcc")
    expected = objdump(work, path, "hot", prefix=prefix)
    record(work, path, expected, arch="aarch64" if prefix else "x86_64")
    style = ["-M", "intel"] if "-masm=intel" in flags else []
    found = {line.address: line.text for line in instructions(annotate(work, *style).stdout)}

    assert list(found) == list(expected)
    assert targets(found) == targets({a: t for a, t in expected.items() if "adrp" not in t})
    assert {"helper", "memset", "hot+0x"} <= {
        re.sub(r"(?<=0x).*", "", name) for _, name, _ in targets(found).values()
    }
    assert any("%" in text for text in found.values()) == (not prefix and not style)


def test_32_bit_code(work):
    path = assemble(work, "1: inc %eax\npusha\ncall 1b\nloop 1b\nret", "-m32")
    expected = objdump(work, path)
    record(work, path, expected)
    found = {line.address: line.text for line in instructions(annotate(work).stdout)}
    assert list(found) == list(expected) and targets(found) == targets(expected)
    assert "%eax" in found[min(found)]


NEWER = """vpdpbusd %zmm1, %zmm2, %zmm3
kmovd %k1, %eax
vpcmpub $4, (%rdi), %ymm16, %k1
vpternlogd $0xde, 64(%rip), %ymm17, %ymm20
rdpkru
rdpid %rax
endbr64
tpause %ecx
gf2p8mulb %xmm1, %xmm2
tilerelease
ret"""


def test_instructions_that_capstone_lacks(work):
    need_library("Zydis")
    path = assemble(work, NEWER)
    expected = objdump(work, path)
    record(work, path, [min(expected)])
    found = instructions(annotate(work).stdout)
    assert [line.address for line in found] == list(expected)
    for line, written in zip(found, NEWER.splitlines()):
        assert line.text.startswith(written.split()[0])
    assert f"# {found[4].address + 64:x}" in found[3].text


def test_arm64_keeps_in_step_past_an_unknown_instruction(work):
    text = "1: .inst 0xffffffff\ncbz x0, 1b\ntbnz w1, #3, 1b\nb.ne 1b\nldr x0, 1b\nret"
    path = assemble(work, text, prefix=ARM64)
    expected = objdump(work, path, prefix=ARM64)
    record(work, path, expected, arch="aarch64")
    found = {line.address: line.text for line in instructions(annotate(work).stdout)}
    assert list(found) == list(expected) and targets(found) == targets(expected)
    assert found[min(found)].split() == [".inst", "0xffffffff"]


def test_bytes_that_are_no_code_end_at_the_next_sample(work):
    path = assemble(work, ".byte 6, 0x48, 0xb8\nlock incl (%rdi)\nret")
    start = min(objdump(work, path))
    record(work, path, [start + 3, start + 4])
    found = instructions(annotate(work, "-n").stdout)
    assert [(line.address - start, line.numbers) for line in found] == [
        (0, ["0"]),
        (3, ["2"]),
        (6, ["0"]),
    ]
    assert found[0].text == "(not decoded: 3 bytes)"


def test_random_bytes_keep_every_sample(work):
    rng = random.Random(3)
    for prefix, flags in ("", []), ("", ["-m32"]), (ARM64, []):
        text = ".byte " + ",".join(str(rng.randrange(256)) for _ in range(20001))
        path = assemble(work, text, *flags, prefix=prefix)
        start = int(re.search(r"(\w+) t f$", work.run(need("nm"), path).stdout, re.M)[1], 16)
        record(work, path, [start + rng.randrange(20001) for _ in range(2000)])
        found = instructions(annotate(work, "-n").stdout)
        assert sum(int(line.numbers[0]) for line in found) == 2000


def test_source_lines_have_their_instructions_shares(work, subject):
    addresses = list(objdump(work, subject, "hot"))
    record(work, subject, addresses)
    places = work.run(need("addr2line"), "-e", subject, *map(hex, addresses)).stdout
    numbers = [int(n) for n in re.findall(r"subject\.c:(\d+)", places)]
    output = annotate(work, "-l").stdout

    summary = {int(n): share for share, n in re.findall(r"^ +(\S+) \S+\.c:(\d+)$", output, re.M)}
    assert summary == {n: f"{100 * c / len(numbers):.2f}" for n, c in Counter(numbers).items()}
    runs = re.findall(r"^ +: (\d+) +(.*)  // (\d+)$", annotate(work, "-n").stdout, re.M)
    assert [int(number) for number, _, count in runs for _ in range(int(count))] == numbers
    for number, text, _ in runs:
        assert text == SOURCE.read_text().splitlines()[int(number) - 1].strip()
    assert ": mix(): annotate_subject.c:9\n" in output
    assert "mix():" not in annotate(work, "--no-inline").stdout
    assert "sum" not in annotate(work, "--no-source").stdout


def build_copy(work, contents):
    (work / "src").mkdir()
    (work / "src/copy.c").write_bytes(contents)
    path = work.build(work / "src/copy.c", "-O2", "-g", "-fPIE", "-pie")
    record(work, path, objdump(work, path, "hot"))
    return path


def test_crlf_and_hostile_source(work):
    line = b"counter += helper(sum);"
    contents = SOURCE.read_bytes().replace(line, line + b"\t/* \x1b[2J\xff */")
    build_copy(work, contents.replace(b"\n", b"\r\n"))
    output = annotate(work, text=False).stdout
    assert re.search(rb"helper\(sum\); +/\* \\x1b\[2J\\xff \*/  //", output)
    assert not re.search(rb"[\r\x1b\xff]|\\x0d", output)


def test_a_changed_or_missing_source_is_not_shown(work):
    path = build_copy(work, SOURCE.read_bytes())
    before = annotate(work).stdout
    os.utime(work / "src/copy.c", (0, path.stat().st_mtime + 100))
    done = annotate(work)
    assert "newer than the binary" in done.stderr and "helper(sum)" not in done.stdout
    assert "copy.c:22" in done.stdout and instructions(done.stdout) == instructions(before)

    shutil.move(work / "src", work / "moved")
    assert "copy.c is not shown: No such file" in annotate(work).stderr
    strip = len((work / "src").parts) - 1
    flags = "--trust-source", "--prefix", "moved", "--prefix-strip", strip
    assert annotate(work, *flags).stdout == before


def test_a_changed_or_missing_binary_is_not_shown(work):
    path = build_copy(work, SOURCE.read_bytes())
    work.build(work / "src/copy.c", "-O0")
    done = annotate(work, "hot", status=1)
    assert "is not the file that was recorded" in done.stderr and not done.stdout
    path.unlink()
    assert "without names" in annotate(work, "hot", status=1).stderr


def test_static_functions_of_one_name_stay_apart(work):
    for name, value in ("a", 0x111), ("b", 0x222):
        text = f"static int same(void) {{ return {value}; }} int {name}(void) {{ return same(); }}"
        (work / f"{name}.c").write_text(text)
    path = work.build(work / "a.c", "b.c", "-shared", "-fPIC")
    first, second = re.findall(r"(\w+) t same", work.run(need("nm"), "-n", path).stdout)
    record(work, path, [int(first, 16)] + [int(second, 16)] * 3)
    found = re.findall(r"\((\d+) samples|0x(111|222)\b", annotate(work, "same").stdout)
    assert ["".join(pair) for pair in found] == ["3", "222", "1", "111"]


def test_jit_code_is_shown_where_it_ran(work):
    def load(address, name, code):
        body = struct.pack("<IIQQQQ", PID, PID, address, address, len(code), address)
        body += name + b"\0" + code
        return struct.pack("<IIQ", 0, 16 + len(body), 1) + body

    call = b"\xe8" + struct.pack("<i", 0x20000 - 0x10005) + b"\xeb\xf9"
    dump = struct.pack("<6I2Q", 0x4A695444, 1, 40, 62, 0, PID, 0, 0)
    dump += load(0x20000, b"callee\x1b\n", b"\xc3") + load(0x10000, b"caller", call)
    (work / f"jit-{PID}.dump").write_bytes(dump)
    data = PerfData()
    event = data.add_event()
    data.mmap2(PID, 0x1000, 0x1000, work / f"jit-{PID}.dump")
    data.mmap2(PID, 0x10000, 0x20000, "//anon")
    data.sample(event, PID, 0x10005)
    data.write(work / "perf.data")
    assert instructions(annotate(work).stdout) == [
        (["0.00"], 0x10000, r"callq  20000 <callee\x1b\x0a>"),
        (["100.00"], 0x10005, "jmp    10000 <caller>"),
    ]


@pytest.mark.skipif(IS_EMULATED, reason="an emulated perk lacks this machine's vdso")
def test_the_vdso(work):
    with open("/proc/self/maps") as maps, open("/proc/self/mem", "rb", 0) as memory:
        start, end = (int(n, 16) for n in re.search(r"(\w+)-(\w+).*vdso", maps.read()).groups())
        (work / "vdso").write_bytes(os.pread(memory.fileno(), end - start, start))
    symbols = work.run(need("nm"), "-DS", "vdso").stdout
    at, size = (int(n, 16) for n in re.search(r"(\w+) (\w+) T \w+getres", symbols).groups())
    data = PerfData(os.uname().machine)
    event = data.add_event()
    data.mmap2(PID, BASE, end - start, "[vdso]", build_id=bytes.fromhex(build_id(work, "vdso")))
    data.sample(event, PID, BASE + at)
    data.write(work / "perf.data")
    found = [line.address for line in instructions(annotate(work).stdout)]
    assert found == [address for address in objdump(work, "vdso") if at <= address < at + size]


def test_the_kernel_needs_its_code(work):
    linked, moved = 0xFFFF_FFFF_8100_0000, 0x200_0000
    (work / "k.c").write_text("void _text(void) {}\nvoid handler(void) { _text(); }\n")
    flags = "-g", "-nostdlib", "-static", f"-Wl,-e,_text,-Ttext={linked:#x},--build-id"
    path = work.build(work / "k.c", *flags, name="image")
    expected = [address + moved for address in objdump(work, path, "handler")]
    data = PerfData(os.uname().machine)
    event = data.add_event()
    data.add_build_id("[kernel.kallsyms]", bytes.fromhex(build_id(work, path)), MISC_KERNEL)
    start = linked + moved
    data.mmap(-1, start, 0x1000, "[kernel.kallsyms]_text", offset=start, misc=MISC_KERNEL)
    data.sample(event, PID, expected[0], misc=MISC_KERNEL)
    data.write(work / "perf.data")

    output = annotate(work, "-k", path).stdout
    assert [line.address for line in instructions(output)] == expected
    assert f"{start:x} <_text>" in output and "{ _text(); }" in output
    (work / "names").write_text(f"{start:x} T _text\n{expected[0]:x} T handler\n")
    assert "vmlinux" in annotate(work, "--kallsyms", "names", status=1).stderr
    assert not annotate(work, "--kallsyms", "names", "--skip-missing").stdout


def test_a_name_may_lack_its_scopes_and_suffixes(work):
    names = ["_ZN2ns3hotEv", "main.hot", "hot.isra.0", "shot", "x.shot"]
    path = assemble(
        work, "nop\n" + "".join(f".type {n}, @function\n{n}: ret\n.size {n}, 1\n" for n in names)
    )
    record(work, path, objdump(work, path))

    def shown(name):
        return set(re.findall(r"^ +: [0-9a-f]{16} <(.*)>:", annotate(work, name).stdout, re.M))

    assert shown("hot") == {"ns::hot", "main.hot", "hot.isra.0"}
    assert shown("shot") == {"shot"}


def test_refusals(work, subject):
    addresses = objdump(work, subject, "helper")
    record(work, subject, addresses)
    for words, message in [
        ("helpre", "did you mean 'helper'"),
        ("perf.data", "put -i before it"),
        ("a b", "one function"),
        ("--pid 1", "matches the selection"),
        ("-M other", "'other'"),
        ("--type-stat", "--type-stat"),
    ]:
        assert message in work.perk_error("annotate", "--stdio", *words.split())
    record(work, subject, addresses, arch="riscv64")
    assert "riscv64" in work.perk_error("annotate", "--stdio")


def test_other_commands_do_not_load_capstone(work):
    assert "capstone" not in work.run(need("readelf"), "-d", BUILD / "perk").stdout
