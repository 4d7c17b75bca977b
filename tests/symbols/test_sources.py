"""Lines and inlined calls, held against llvm-addr2line on every address."""

import os
import re
import shutil

import pytest

from support.lookup import ask, code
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
