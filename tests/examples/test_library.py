"""Runs the programs of examples/ that measure, and compiles each public header by itself."""

import resource

import pytest

from support.tools import BUILD, ROOT, SANITIZERS, need

EXAMPLES = BUILD / "examples"
HEADERS = sorted(path.name for path in (ROOT / "include/perk").glob("*.h"))


def test_a_program_measures_itself(work):
    work.need_perf_events()
    words = work.run(EXAMPLES / "measure_self").stdout.split()
    pages = 1000 * 4096 // resource.getpagesize()
    # ASan also touches a byte of its own for every eight of the program's.
    shadow = pages // 8 if "address" in SANITIZERS else 0
    assert pages - 1 <= int(words[0]) <= pages + shadow + 20
    assert int(words[4]) > 0


def test_writes_are_counted_in_cpp(work):
    work.need_perf_events()
    assert work.run(EXAMPLES / "count_writes").stdout == "100 writes\n"


def test_measuring_code_runs_on_the_simulated_pmu(work):
    output = work.run(EXAMPLES / "simulated_pmu").stdout
    assert output == "multiplexed: 1.50\nafter a failed read: -1.00\n"


def test_a_ring_tells_which_pages_were_touched(work):
    work.need_perf_events()
    assert work.run(EXAMPLES / "read_ring").stdout == "page 1\npage 3\npage 9\n"


@pytest.mark.parametrize(
    "compiler, language, standard", [("gcc", "c", "c11"), ("g++", "c++", "c++11")]
)
def test_each_header_stands_alone(work, compiler, language, standard):
    flags = ("-x", language, f"-std={standard}", "-Wall", "-Wextra", "-Wpedantic", "-Werror")
    paths = [ROOT / "include/perk" / name for name in HEADERS]
    work.run(need(compiler), *flags, "-fsyntax-only", "-I", ROOT / "include", *paths)


def test_one_header_includes_all():
    text = (ROOT / "include/perk/perk.h").read_text()
    assert [name for name in HEADERS if f"<perk/{name}>" not in text] == ["perk.h"]
