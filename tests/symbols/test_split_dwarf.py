"""Inlined calls from .dwp packages, and from .dwo files that have moved."""

import os
import random

import pytest

from support.lookup import ask, code
from support.tools import need

UNIT = """extern volatile long sink;
static inline __attribute__((always_inline)) void inner_N(long x) { if (x > N) sink += x; }
static inline __attribute__((always_inline)) void middle_N(long x) { while (x--) inner_N(x); }
void outer_N(long x) { middle_N(x); sink = N; middle_N(sink); }
"""
UNITS = ["1", "2", "3"]


def build(work, compiler, *flags, name="program", unit=UNIT):
    (work / "main.c").write_text("volatile long sink; int main(void) { return 0; }")
    for number in UNITS:
        (work / f"{number}.c").write_text(unit.replace("N", number))
    work.run(need(compiler), "-O2", "-ffunction-sections", *flags, "-c", *files(".c"))
    work.run("gcc", "main.c", *files(".o"), "-o", name)
    return work / name


def files(suffix):
    return [number + suffix for number in UNITS]


def pack(work, packer, package="program.dwp"):
    (work / package).parent.mkdir(parents=True, exist_ok=True)
    work.run(need(packer), *files(".dwo"), "-o", package)
    for name in files(".dwo"):
        (work / name).unlink()


def answers(work, program, *words):
    offsets = code(work, program, r"\.text").values()
    return ask(work, "sources", "file", program, offsets, *words, timeout=60).stdout


def inlined(work, program, *words):
    return {field for field in answers(work, program, *words).split() if "inner_" in field}


ALL_INLINED = {f"inner_{number}" for number in UNITS}


@pytest.mark.parametrize(
    "compiler, version, packer",
    [("gcc", 4, "dwp"), ("clang", 4, "llvm-dwp"), ("clang", 5, "llvm-dwp")],
)
def test_a_package_says_what_unsplit_dwarf_does(work, compiler, version, packer):
    whole = build(work, compiler, f"-gdwarf-{version}", name="whole")
    program = build(work, compiler, f"-gdwarf-{version}", "-gsplit-dwarf")
    pack(work, packer)
    assert inlined(work, program) == ALL_INLINED
    assert answers(work, program) == answers(work, whole)


@pytest.fixture
def program(work):
    return build(work, "gcc", "-gdwarf-4", "-gsplit-dwarf")


@pytest.mark.parametrize("package", [".debug/program.dwp", ".debug/names.debug.dwp"])
def test_a_package_beside_the_debug_file(work, program, package):
    pack(work, "dwp", package)
    work.run("objcopy", "--only-keep-debug", program, ".debug/names.debug")
    work.run("objcopy", "--strip-all", "--add-gnu-debuglink=.debug/names.debug", program)
    assert inlined(work, program) == ALL_INLINED


@pytest.mark.parametrize("is_packed", [True, False])
@pytest.mark.parametrize("flag", ["symbol-dir", "symfs"])
def test_where_the_flags_point(work, program, flag, is_packed):
    if is_packed:
        pack(work, "dwp")
    folder = work / "elsewhere" / (program.parent.relative_to("/") if flag == "symfs" else "")
    folder.mkdir(parents=True)
    os.link(program, folder / "program")
    for name in ["program.dwp"] if is_packed else files(".dwo"):
        (work / name).rename(folder / name)
    assert inlined(work, program) == set()
    assert inlined(work, program, f"{flag}={work / 'elsewhere'}") == ALL_INLINED


def test_dwo_files_that_moved_with_their_program(work, program):
    (work / "moved").mkdir()
    for name in ["program", *files(".dwo")]:
        (work / name).rename(work / "moved" / name)
    assert inlined(work, work / "moved/program") == ALL_INLINED


def test_the_files_of_another_build_are_not_believed(work, program):
    other = UNIT.replace("middle", "inner_x")
    build(work, "gcc", "-gdwarf-4", "-gsplit-dwarf", name="other", unit=other)
    assert inlined(work, program) == set()
    pack(work, "dwp")
    os.mkfifo(work / "1.dwo")
    assert inlined(work, program) == set()
    assert "1.c:2" in answers(work, program)


def test_damage_costs_only_inlined_calls(work):
    program = build(work, "clang", "-gdwarf-5", "-gsplit-dwarf")
    pack(work, "llvm-dwp")
    whole, offsets = (work / "program.dwp").read_bytes(), code(work, program).values()
    chance = random.Random(1)
    for _ in range(60):
        damaged = bytearray(whole)
        for _ in range(chance.choice([2, 20, 100])):
            damaged[chance.randrange(len(damaged))] = chance.choice([0, 255, chance.randrange(256)])
        (work / "program.dwp").write_bytes(damaged)
        assert "outer_3" in ask(work, "sources", "file", program, offsets).stdout
