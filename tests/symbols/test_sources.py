"""Lines and inlined calls, held against llvm-addr2line on every address."""

import os
import re
import shutil

import pytest

from support.lookup import ask, code, functions
from support.tools import need


def stack(fields):
    """The last function is left out: it is named by its symbol, which other tests cover."""
    places = [re.sub(r" \(discriminator \d+\)", "", place) for place in fields[1::2]]
    # Where a unit's folder is relative, as in Debian's builds, llvm has it twice.
    places = [re.sub(r"^(\./[^.]+/)\1", r"\1", place) for place in places]
    return fields[:-2:2], [os.path.normpath(place) for place in places]


def our_stacks(work, path, offsets, *words):
    lines = ask(work, "sources", "file", path, offsets, *words).stdout.splitlines()
    return [stack(line.split("\t")[:-1]) for line in lines]


def llvm_stacks(work, path, addresses):
    lines = "".join(f"{address:#x}\n" for address in addresses)
    output = work.run(need("llvm-addr2line"), "-afi", "-e", path, input=lines).stdout
    return [stack(block.splitlines()) for block in re.split(r"(?m)^0x\w+\n", output)[1:]]


def assert_agrees(work, path, offsets, oracle=None):
    ours = our_stacks(work, path, offsets.values(), "mangled")
    theirs = llvm_stacks(work, oracle or path, offsets)
    assert len(ours) == len(theirs)
    assert any(len(inlined) > 1 for inlined, _ in theirs)
    # Without DWARF, llvm falls back on the file that the symbol table names.
    wrong = [
        (hex(address), a, b)
        for address, a, b in zip(offsets, ours, theirs)
        if a != b and not (a == ([], ["??:0"]) and not b[0] and b[1][0].endswith(":0"))
    ]
    assert wrong[:3] == [], len(wrong)


@pytest.mark.parametrize(
    "compiler, flags",
    [
        ("g++", "-gdwarf-5"),
        ("g++", "-gdwarf-4 -gz -no-pie"),
        ("g++", "-g -flto"),
        ("clang++", "-gdwarf-5"),
        ("g++", "-gdwarf-5 -gsplit-dwarf"),
        ("clang++", "-gdwarf-4 -gsplit-dwarf"),
        ("clang++", "-gdwarf-4 -fuse-ld=lld -ffunction-sections -Wl,--gc-sections"),
    ],
)
def test_every_address(work, compiler, flags):
    need("ld.lld")
    program = work.build("symbols_inlines.cpp", "-O2", *flags.split(), compiler=compiler)
    assert_agrees(work, program, code(work, program))


def test_sections_compressed_with_zstd(work):
    program = work.build("symbols_inlines.cpp")
    packed = work.run("objcopy", "--compress-debug-sections=zstd", program, "packed", status=None)
    if packed.returncode:
        pytest.skip("objcopy lacks zstd")
    assert_agrees(work, work / "packed", code(work, program), oracle=program)


def test_what_dwz_moved_to_a_shared_file(work):
    program = work.build("symbols_inlines.cpp")
    shutil.copy(program, work / "original")
    shutil.copy(program, work / "twin")
    work.run(need("dwz"), "-m", "shared.debug", program, "twin")
    assert_agrees(work, program, code(work, program), oracle=work / "original")

    (work / "shared.debug").unlink()
    os.mkfifo(work / "shared.debug")
    assert our_stacks(work, program, code(work, program).values())


def test_the_debug_file_of_the_c_library(work):
    libc = os.path.realpath(work.run("gcc", "-print-file-name=libc.so.6").stdout.strip())
    offsets = dict(list(code(work, libc, r"\.text").items())[::997])
    if not any(inlined for inlined, _ in llvm_stacks(work, libc, offsets)):
        pytest.skip("libc6-dbg is not installed")
    assert_agrees(work, libc, offsets)


@pytest.mark.parametrize(
    "flags",
    ["-gdwarf-2 -gz=zlib-gnu", "-gdwarf-5 -gdwarf64", "-g -gsplit-dwarf -fdebug-types-section"],
)
def test_rarer_encodings_say_what_the_usual_one_does(work, flags):
    usual = work.build("symbols_inlines.cpp", "-O2", "-g", name="usual")
    program = work.build("symbols_inlines.cpp", "-O2", *flags.split())
    assert_agrees(work, program, code(work, program), oracle=usual)


def test_large_sections_which_are_read_in_parts(work):
    size = 5 << 20
    padding = [f".section .debug_{name}\n.long {size}\n.zero {size}\n" for name in ("info", "line")]
    padding += [f'.section .debug_str, "MS", %progbits, 1\n.fill {size}, 1, 65\n.byte 0\n']
    (work / "padding.s").write_text("".join(padding) + '.section .note.GNU-stack, ""\n')
    seed = "-frandom-seed=" + "x" * 9000  # it makes the root entry long
    usual = work.build("symbols_inlines.cpp", "-O2", "-g", name="usual")
    for flags in [[], ["-fno-merge-debug-strings", seed]]:
        program = work.build("symbols_inlines.cpp", "-O2", "-g", "padding.s", *flags)
        assert_agrees(work, program, code(work, program), oracle=usual)


def test_big_endian_code_of_32_bits(work):
    text = "static int twice(int x) { return x * x; }\nstatic int in(int x) { return twice(x); }\n"
    (work / "a.c").write_text(text + "int out(int x) { return in(x) + 3; }\n")
    work.run(need("clang"), "--target=powerpc-linux-gnu", "-O1", "-gdwarf-5", "-c", "a.c")
    work.run(need("ld.lld"), "-shared", "a.o", "-o", "a.so")
    assert_agrees(work, work / "a.so", code(work, work / "a.so", r"\.text"))


def with_discarded_code(with_dead):
    """All that stays is in the first five lines. What goes is larger than main's address."""
    text = "volatile long sink;\n"
    text += "static inline __attribute__((always_inline)) void live(void) { sink++; }\n"
    text += "int main(void) {\nfor (int i = 0; i < 9; i++) live();\n}\n"
    text += "static inline __attribute__((always_inline)) void dead(long x) { sink = x; }\n"
    calls = "".join(f"dead({i});\n" for i in range(1200))
    short = "".join(f"void short{i}(void) {{ dead({i}); dead(0); }}\n" for i in range(400))
    return text + (short + f"void large(void) {{\n{calls}}}\n") * with_dead


@pytest.mark.parametrize(
    "compiler, flags",
    [
        ("gcc", "-gdwarf-4"),  # main has a section of its own, and all others share one
        ("gcc", "-gdwarf-5 -ffunction-sections"),
        ("clang", "-gdwarf-5 -ffunction-sections"),
    ],
)
def test_discarded_functions_leave_no_lines_or_calls(work, compiler, flags):
    def link_main(linker, unit):
        work.run("gcc", f"-fuse-ld={linker}", "-Wl,--gc-sections", unit, "-o", "program")
        listing = work.run(need("llvm-nm"), "-S", "program").stdout
        start, size = (int(x, 16) for x in re.search(r"(\w+) (\w+) . main\n", listing).groups())
        return range(start, start + size)

    for with_dead in (False, True):
        (work / "a.c").write_text(with_discarded_code(with_dead))
        work.run(need(compiler), "-O2", *flags.split(), "-c", "a.c", "-o", f"{with_dead}.o")
    expected = llvm_stacks(work, "program", link_main("bfd", "False.o"))
    assert any(inlined == ["live"] for inlined, _ in expected)

    for linker in ["bfd", "gold", "lld", "mold"]:
        need(f"ld.{linker}")
        addresses, offsets = link_main(linker, "True.o"), code(work, "program")
        assert our_stacks(work, work / "program", map(offsets.get, addresses)) == expected, linker
        # The C library's start has no lines of its own to hide those of the dead.
        start = functions(work, "program")["_start"]
        assert our_stacks(work, work / "program", [start]) == [([], ["??:0"])], linker


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
def test_a_template_has_the_lines_of_the_copy_that_was_kept(work, linker):
    need(f"ld.{linker}")
    shared = "template <class T> __attribute__((noinline)) T twice(T x) { return x + x; }\n"
    (work / "a.cpp").write_text(shared + "int a(int x) { return twice(x); }")
    (work / "b.cpp").write_text(shared + "int main(int x, char **) { return twice(x); }")
    work.run(need("g++"), "-O1", "-g", f"-fuse-ld={linker}", "a.cpp", "b.cpp", "-o", "program")
    twice = functions(work, "program")["_Z5twiceIiET_S0_"]
    answer = ask(work, "sources", "file", work / "program", [twice], "mangled").stdout
    assert answer.split() == ["_Z5twiceIiET_S0_", f"{work / 'a.cpp'}:1"]
