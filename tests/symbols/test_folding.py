"""Identical functions that were folded show all their names, and true aliases keep perf's one."""

import pytest

from support.lookup import ask, functions, perf_symbols, symbols
from support.perfdata import PerfData
from support.tools import need, need_library

LINKERS = {"gold": "ld.gold", "lld": "ld.lld", "mold": "mold"}
EXPORTED = "exported_one | exported_other [folded]"
LOCAL = "local_one | local_other [folded]"


def folding(linker):
    need(LINKERS[linker])
    return ["-O2", "-fno-ipa-icf", "-ffunction-sections", f"-fuse-ld={linker}", "-Wl,--icf=all"]


def frames(work, path, offset, *words):
    return ask(work, "sources", "file", path, [offset], *words).stdout.split("\t")[:-1]


def compile_text(work, name, text, *flags, compiler="gcc"):
    (work / name).write_text(text)
    work.run(need(compiler), name, "-o", "program", *flags)
    return work / "program"


@pytest.mark.parametrize("debug", ["-g0", "-gdwarf-4", "-gdwarf-5 -gsplit-dwarf"])
@pytest.mark.parametrize("linker", LINKERS)
def test_what_a_linker_folded_has_both_names_and_the_lines_of_neither(work, linker, debug):
    program = work.build("symbols_twins.c", *folding(linker), *debug.split())
    at = functions(work, program)
    for offset in range(at["exported_one"], at["exported_one"] + 24, 3):
        assert frames(work, program, offset) == [EXPORTED, "??:0"]
    # gold drops the symbol of a local twin, which leaves only DWARF to tell of it.
    if (linker, debug) != ("gold", "-g0"):
        assert frames(work, program, at.get("local_one") or at["local_other"]) == [LOCAL, "??:0"]


@pytest.mark.parametrize("flags", ["-g0", "-g", "-g -flto"])
def test_what_gcc_folded(work, flags):
    program = work.build("symbols_twins.c", "-O2", *flags.split())
    at = functions(work, program)
    assert at["local_one"] == at["local_other"]
    assert frames(work, program, at["local_one"] + 8) == [LOCAL, "??:0"]


def test_dwarf_shows_that_reserved_names_are_functions(work):
    program = work.build("symbols_twins.c", "-O2", "-g", "-Dlocal_one=__a", "-Dlocal_other=__b")
    assert symbols(work, program, [functions(work, program)["__a"]]) == ["__a | __b [folded]+0x0"]


def test_so_does_a_separate_debug_file(work):
    program = work.build("symbols_twins.c", "-O2", "-g", "-Dlocal_one=__a", "-Dlocal_other=__b")
    offset = functions(work, program)["__a"]
    work.run(need("objcopy"), "--only-keep-debug", program, "twins.debug")
    work.run("objcopy", "--strip-all", "--add-gnu-debuglink=twins.debug", program)
    assert symbols(work, program, [offset]) == ["__a | __b [folded]+0x0"]


@pytest.mark.parametrize("weak, strong", [("ab", ""), ("a", "bc")])
def test_weak_functions_without_dwarf(work, weak, strong):
    text = "".join(f"#pragma weak {name}\n" for name in weak)
    text += "".join(f"int {name}(int x) {{ return x * 77; }}\n" for name in weak + strong)
    program = compile_text(work, "a.c", text + "int main(void) { return 0; }", *folding("lld"))
    shown = symbols(work, program, [functions(work, program)["a"]])
    assert shown == [" | ".join(weak + strong) + " [folded]+0x0"]


@pytest.mark.parametrize(
    "compiler, flags",
    [("gcc", ""), ("aarch64-linux-gnu-gcc", "-mbranch-protection=standard")],
)
def test_a_twin_that_gcc_made_a_jump_is_told_from_a_tail_call(work, compiler, flags):
    steps = "".join(f"if (sink == {i}) report(count * {i}); sink *= count;" for i in range(30))
    text = "volatile long sink; void report(long);\n"
    text += "".join(f"void {f}(long count) {{ while (count--) {{ {steps} }} }}\n" for f in "ab")
    text += "__attribute__((noipa)) static void callee(long count) { sink = count; }\n"
    text += "void caller(long count) { callee(count); }\n"
    words = ["-O2", "-g", "-shared", "-fPIC", *flags.split()]
    library = compile_text(work, "twins.c", text, *words, compiler=compiler)
    at = functions(work, library)
    names = symbols(work, library, [at["a"], at["callee"]])
    assert names == ["a | b [folded]+0x0", "callee+0x0"]


@pytest.mark.parametrize(
    "linker, flags",
    [
        (None, "-DALIAS=used"),
        ("gold", "-DALIAS=used -g"),
        ("lld", "-DALIAS=used -g"),
        ("mold", "-DALIAS=used -g"),
        ("lld", "-DALIAS=weak"),
        ("mold", "-g0"),
    ],
)
def test_true_aliases_keep_the_name_that_perf_gives(work, linker, flags):
    program = work.build("symbols_twins.c", *(folding(linker) if linker else []), *flags.split())
    single = [functions(work, program)["single"]]
    assert symbols(work, program, single) == perf_symbols(work, program, single)
    assert ("symbols_twins.c" in frames(work, program, single[0])[1]) == ("-g" in flags.split())


CLASSES = """volatile long sink;
struct Box { Box(); ~Box(); };
Box::Box() { sink = 1; }
Box::~Box() { sink = 2; }
template <class T> __attribute__((noinline)) void fill(T *) { sink = 3; }
__attribute__((noinline)) void put(int *) { sink = 4; }
__attribute__((noinline)) void put(char *) { sink = 4; }
int main() { fill((int *)0); fill((char *)0); put((int *)0); put((char *)0); Box box; }
"""


@pytest.mark.parametrize("linker", LINKERS)
def test_variants_instances_and_overloads_in_cxx(work, linker):
    need_library("libiberty")
    program = compile_text(work, "a.cpp", CLASSES, "-g", *folding(linker), compiler="g++")
    at = functions(work, program)
    expected = {
        "_ZN3BoxC1Ev": ["Box::Box", f"{work / 'a.cpp'}:3"],
        "_ZN3BoxD2Ev": ["Box::~Box", f"{work / 'a.cpp'}:4"],
        "_Z3putPi": ["put [folded]", "??:0"],
    }
    assert {name: frames(work, program, at[name]) for name in expected} == expected
    assert frames(work, program, at["_Z3putPi"], "parameters")[0] == (
        "put(char*) | put(int*) [folded]"
    )
    instance = next(offset for name, offset in at.items() if name.startswith("_Z4fill"))
    assert frames(work, program, instance) == [
        "fill<char> | fill<int> [folded]",
        f"{work / 'a.cpp'}:5",
    ]


@pytest.mark.parametrize("linker", ["lld", "mold"])
def test_twins_of_one_name_have_the_lines_of_neither_file(work, linker):
    helper = "__attribute__((noipa)) static int helper(int x) { return x * 77; }\n"
    (work / "b.c").write_text(helper + "int b(int x) { return helper(x) + 1; }")
    text = helper + "int main(int x, char **words) { return helper(x) + 2; }"
    program = compile_text(work, "a.c", text, "b.c", "-g", *folding(linker))
    assert frames(work, program, functions(work, program)["helper"]) == ["helper [folded]", "??:0"]


def test_many_twins_are_counted_and_each_can_be_selected(work):
    names = [f"function_{i:03}" for i in range(100)]
    text = "".join(f"int {name}(int x) {{ return x * 77; }}\n" for name in names)
    program = compile_text(work, "a.c", text + "int main(void) { return 0; }", *folding("lld"))
    offset = functions(work, program)[names[0]]

    listed, rest = symbols(work, program, [offset])[0].split(" [")
    count = len(listed.split(" | "))
    assert (listed, rest) == (" | ".join(names[:count]), f"folded with {100 - count} more]+0x0")

    data = PerfData()
    event = data.add_event()
    data.comm(pid=7, name="demo")
    data.mmap2(pid=7, start=1 << 32, size=1 << 20, path=program)
    data.sample(event, pid=7, ip=(1 << 32) + offset)
    path = data.write(work / "made.data")
    assert listed in work.perk("script", "-i", path, "-Fip,sym", "-S", names[-1]).stdout
    assert not work.perk("script", "-i", path, "-Fip,sym", "-S", "main").stdout
    assert listed in work.perk("annotate", "-i", path, "--stdio", names[-1]).stdout
