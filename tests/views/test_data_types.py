"""The keys type, typeoff and typecln, and annotate's types, against the compiler's own layouts."""

import random
import re

import pytest

from support.accesses import BASE, HEAP, KERNEL, Accesses, Program
from support.perfdata import MISC_KERNEL
from support.tools import need, need_library

PID = 10
PLAIN = ("-O2", "-g", "-fPIE", "-pie", "-fcf-protection=none", "-fno-stack-protector")


def load(work, path):
    """As Program.build() does for its own source."""
    symbols = re.findall(r"^(\w+) (\w+) . (\S+)$", work.run(need("nm"), "-S", path).stdout, re.M)
    headers = work.run(need("readelf"), "-lW", path).stdout
    loads = re.findall(r"LOAD +(\w+) (\w+) \w+ (\w+) (\w+) R(.)(.)", headers)
    segments = [
        (*(int(n, 16) for n in numbers), 1 | 2 * (w == "W") | 4 * (x == "E"))
        for *numbers, w, x in loads
    ]
    named = {name: (BASE + int(start, 16), int(size, 16)) for start, size, name in symbols}
    return Program(path, named, {}, segments)


def places(work, path):
    lines = (line.split("\t") for line in work.run(path).stdout.splitlines())
    return [(int(offset), text) for offset, text in lines]


def write(work, program, accesses, vendor="intel"):
    """Each access is an address and an ip. Their weights count up from 1."""
    data = Accesses(vendor)
    data.start(program, PID)
    for weight, (address, ip) in enumerate(accesses, 1):
        data.access("l1", address, ip, PID, weight=weight)
    data.write(work / "perf.data")


def by_weight(work, key, *words):
    text = work.perk("mem", "report", "-q", "-x", "|", "-F", f"local_weight,{key}", *words).stdout
    rows = sorted((int(w), name.strip()) for w, name in re.findall(r"(\d+) *\|(.*)", text))
    return [name for _, name in rows]


@pytest.fixture(scope="module")
def program(shared_work):
    return load(shared_work, shared_work.build("typed_data.c", *PLAIN))


@pytest.mark.parametrize(
    "compiler, flags",
    [
        ("gcc", ""),
        ("gcc", "-gdwarf-2 -gstrict-dwarf -gz"),
        ("gcc", "-gsplit-dwarf"),
        ("gcc", "-flto"),
        ("g++", ""),
        ("clang", "-fuse-ld=lld"),
        ("clang++", ""),
    ],
)
def test_a_data_address_names_its_member(work, compiler, flags):
    if "lld" in flags:
        need("ld.lld")
    path = work.build("typed_data.c", *PLAIN, *flags.split(), compiler=compiler)
    built, expected = load(work, path), places(work, path)
    write(work, built, [(BASE + offset, 1) for offset, _ in expected] + [(HEAP, 1)])
    assert by_weight(work, "typeoff") == [text for _, text in expected] + ["(unknown)"]


def test_a_separate_debug_file_serves(work):
    path = work.build("typed_data.c", *PLAIN)
    built, expected = load(work, path), places(work, path)
    work.run(need("objcopy"), "--only-keep-debug", path, "typed.debug")
    work.run("objcopy", "--strip-all", "--add-gnu-debuglink=typed.debug", path)
    write(work, built, [(BASE + offset, 1) for offset, _ in expected])
    assert by_weight(work, "typeoff") == [text for _, text in expected]
    (work / "typed.debug").unlink()
    assert set(by_weight(work, "typeoff")) == {"(unknown)"}


def test_a_discarded_variable_covers_nothing(work):
    source = work / "unused.c"
    source.write_text("struct gone { char bytes[1 << 20]; } gone;\nint kept = 1;\n")
    (work / "main.c").write_text("extern int kept;\nint main(void) { return kept; }\n")
    flags = ("-fdata-sections", "-Wl,--gc-sections", work / "main.c")
    built = load(work, work.build(source, *PLAIN, *flags))
    kept = built.symbols["kept"][0]
    write(work, built, [(kept, 1), (kept - 8, 1), (BASE + 64, 1)])
    assert by_weight(work, "type") == ["int", "(unknown)", "(unknown)"]


def test_a_program_that_is_mapped_as_a_plain_file_has_no_variables(work, program):
    data = Accesses()
    data.comm(PID, "reader")
    data.map(PID, BASE, 1 << 21, program.path, inode=program.path.stat().st_ino, protection=1)
    data.access("l1", program.symbols["record"][0], 1, PID, weight=1)
    data.write(work / "perf.data")
    assert by_weight(work, "type") == ["(unknown)"]


def test_a_kernels_variables_follow_its_move(work):
    source = work / "kernel.c"
    source.write_text("void _text(void) {}\nstruct clock { long low, high; } ticks = {1};\n")
    flags = ("-g", "-nostdlib", "-static", "-fPIE", "-Wl,-e,_text,-Ttext=0xffffffff80000000")
    vmlinux = work.build(source, *flags, name="vmlinux")
    symbols = load(work, vmlinux).symbols
    ticks = KERNEL + symbols["ticks"][0] - symbols["_text"][0]

    data = Accesses()
    data.mmap(-1, KERNEL, 64, "[kernel.kallsyms]_text", KERNEL, misc=MISC_KERNEL)
    data.access("l1", ticks + 8, KERNEL, PID, weight=1)
    data.access("l1", ticks + 16, KERNEL + 1, PID, weight=2)
    data.write(work / "perf.data")
    assert by_weight(work, "typeoff", "-k", vmlinux) == ["struct clock +0x8 (high)", "(unknown)"]

    data.access("near", ticks + 8, KERNEL, PID)
    text = work.perk("c2c", "report", "-k", vmlinux, "-i", data.write(work / "perf.data")).stdout
    assert re.search(r"\[k\] _text .*\n(?s:.*) ticks.high +read by 10", text)


@pytest.mark.parametrize("layout", ["separate-code", "noseparate-code"])
def test_real_page_faults_in_a_program_and_its_library(work, layout):
    work.need_perf_events()
    program = work.build("typed_data.c", *PLAIN, f"-Wl,-z,{layout}")
    source = work / "library.c"
    source.write_text(
        "static volatile struct pool { char start[1 << 20]; int last; } pool;\n"
        "__attribute__((constructor)) static void touch(void) { pool.last = 1; }\n"
    )
    library = work.build(source, "-O2", "-g", "-shared", "-fPIC", name="libpool.so")
    command = ("env", f"LD_PRELOAD={library}", program)
    work.perk("record", "-q", "-e", "page-faults:u", "-c", "1", "-d", *command)
    text = work.perk("report", "-s", "typeoff").stdout
    assert "struct large +0x100000 (end)" in text and "struct pool +0x100000 (last)" in text


BY_REGISTER = {
    "through_pointer": "record_t +0x18 (nested.used)",
    "through_index": "int +0 (no field)",
    "through_void": "(unknown)",
    "past_the_end": "(unknown)",
    "only_an_address": "(unknown)",
}


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_an_x86_instruction_names_what_it_touches(work, compiler):
    need_library("zydis")
    built = load(work, work.build("typed_data.c", *PLAIN, compiler=compiler))
    if "X86-64" not in work.run("readelf", "-h", built.path).stdout:
        pytest.skip("the compiler is not for x86")
    expected = BY_REGISTER | {
        "in_array": "struct queue +0x8 (items)",
        "before_array": "(unknown)",
        "of_variable": "int +0 (no field)",
        "returns": "(stack operation)",
        "on_the_stack": "struct range +0x2 (high)",
    }
    if compiler == "clang":  # it keeps just that member, and describes it as a piece
        del expected["on_the_stack"]
    write(work, built, [(0, built.code(name)) for name in expected])
    assert by_weight(work, "typeoff") == list(expected.values())


def test_an_arm64_instruction_names_what_it_touches(work):
    path = work.build("typed_data.c", *PLAIN, compiler="aarch64-linux-gnu-gcc")
    built = load(work, path)
    write(work, built, [(0, built.code(name)) for name in BY_REGISTER], "arm")
    assert by_weight(work, "typeoff") == list(BY_REGISTER.values())


def test_the_data_address_overrules_the_instruction(work, program):
    variable = program.code("of_variable")
    write(work, program, [(program.symbols["constant"][0], variable), (HEAP, variable)])
    assert by_weight(work, "type") == ["struct range", "(unknown)"]


def test_an_instruction_after_a_skid_tells_nothing(work, program):
    need_library("zydis")
    data = Accesses("amd", precision=1)
    data.start(program, PID)
    for weight, is_exact in enumerate([True, False], 1):
        data.access("l1", HEAP, program.code("through_pointer"), PID, weight=weight, exact=is_exact)
    data.write(work / "perf.data")
    assert by_weight(work, "type") == ["record_t", "(unknown)"]


def test_constants_that_overlap_have_no_name(work):
    source = work / "merged.c"
    source.write_text(
        'static const char whole[] = "a tail", tail[] = "tail";\n'
        "const char *volatile kept;\nint main(void) { kept = whole; kept = tail; }\n"
    )
    built = load(work, work.build(source, *PLAIN, "-fmerge-all-constants", "-Os"))
    whole = built.symbols["whole"][0]
    if built.symbols["tail"][0] != whole + 2:
        pytest.skip("the linker merges no tails")
    write(work, built, [(whole + 1, 1), (whole + 2, 1)])
    assert by_weight(work, "type") == ["char[]", "(unknown)"]


def test_cache_lines_of_a_type(work, program):
    large = program.symbols["large"][0]
    write(work, program, [(large + 63, 1), (large + 64, 1)])
    assert by_weight(work, "typecln") == [f"struct large: cache-line {n}" for n in (0, 1)]


def test_annotate_lays_a_type_out_as_perf_does(work, program):
    record, constant = program.symbols["record"][0], program.symbols["constant"][0]
    code = program.code("main")
    write(work, program, [(record + 0x22, code)] * 3 + [(record + 0x29, code), (constant, code)])
    text = work.perk("annotate", "--data-type=record_t").stdout
    assert text == (
        f"Annotate type: 'record_t' in {program.path} (4 samples):\n"
        f"{'=' * 76}\n"
        " Percent     offset       size  field\n"
        "  100.00          0       0x38  record_t\t {\n"
        "    0.00          0        0x1      char\ttag;\n"
        "    0.00        0x2        0xc      struct range[]\tranges;\n"
        "    0.00       0x10        0x8      union \t {\n"
        "    0.00       0x10        0x8          long int\twhole;\n"
        "    0.00       0x10        0x4          struct range\thalves {\n"
        "    0.00       0x10        0x2              short int\tlow;\n"
        "    0.00       0x12        0x2              short int\thigh;\n"
        "                                        };\n"
        "                                    };\n"
        "   75.00       0x18       0x10      struct \tnested {\n"
        "    0.00       0x18        0x8          long int\tused;\n"
        "   75.00       0x20        0x4          struct range\tinner {\n"
        "    0.00       0x20        0x2              short int\tlow;\n"
        "   75.00       0x22        0x2              short int\thigh;\n"
        "                                        };\n"
        "                                    };\n"
        "    0.00       0x28        0x1      unsigned int\tready:8;\n"
        "   25.00       0x29        0x1      unsigned int\tlevel:5;\n"
        "    0.00       0x30        0x8      char*\tname;\n"
        "                                };\n\n"
    )

    def types(*words):
        return re.findall(r"type: '(.*)'", work.perk("annotate", *words).stdout)

    assert types("--data-type") == ["record_t", "struct range"]
    assert types("--data-type=range") == types("--data-type=struct range") == ["struct range"]
    assert types("--data-type", "--percent-limit", "50") == ["record_t"]
    assert "called 'other'" in work.perk_error("annotate", "--data-type=other")
    assert "known type" in work.perk_error("annotate", "--data-type", "returns")
    assert "for code" in work.perk_error("annotate", "--data-type", "--asm-raw")


def test_code_with_type(work, program):
    need_library("zydis")
    write(work, program, [(0, program.code("through_pointer"))])
    text = work.perk("annotate", "--stdio", "--code-with-type").stdout
    assert re.findall(r"# data-type: (.*)", text) == [BY_REGISTER["through_pointer"]]


def test_damaged_debug_information_does_no_harm(work):
    path = work.build("typed_data.c", *PLAIN, compiler="g++")
    built, whole = load(work, path), path.read_bytes()
    data = [(BASE + offset, 1) for offset, _ in places(work, path)]
    write(work, built, data + [(0, built.code(name)) for name in BY_REGISTER])
    sections = work.run("readelf", "-SW", path).stdout
    spans = re.findall(r"\.debug_(?:info|abbrev) +\w+ +\w+ (\w+) (\w+)", sections)
    chance = random.Random(1)
    for _ in range(40):
        damaged = bytearray(whole)
        start, size = (int(number, 16) for number in chance.choice(spans))
        for _ in range(chance.randint(1, 20)):
            damaged[start + chance.randrange(size)] = chance.randrange(256)
        path.write_bytes(damaged)
        assert len(by_weight(work, "typeoff")) == len(data) + len(BY_REGISTER)
