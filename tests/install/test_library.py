"""The public headers, and the names that each library lets out."""

import re

import pytest

from support.tools import BUILD, ROOT, need

HEADERS = sorted((ROOT / "include/perk").glob("*.h"))
STRICT = ("-Wall", "-Wextra", "-Wpedantic", "-Wundef", "-Werror", "-fsyntax-only")


def declared_calls():
    code = re.sub(r"/\*.*?\*/", "", "".join(path.read_text() for path in HEADERS), flags=re.S)
    calls = set(re.findall(r"PERK_API[^;(]*?\b(perk_\w+)\(", code))
    assert calls == set(re.findall(r"\b(perk_\w+)\(", re.sub(r"typedef[^;]*;", "", code)))
    assert "perk_version" in calls
    return calls


def defined_names(work, *words):
    listing = work.run(need("nm"), "--defined-only", "--extern-only", *words).stdout
    return set(re.findall(r"^\w+ [^A] (\S+)$", listing, re.M)) - {"___asan_globals_registered"}


def test_shared_library_exports_what_the_headers_declare(work):
    names = [name.split("@@") for name in defined_names(work, "-D", BUILD / "libperk.so")]
    assert {name for name, _ in names} == declared_calls()
    assert all(version.startswith("PERK_") for _, version in names)


def test_static_library_exports_what_the_headers_declare(work):
    assert defined_names(work, BUILD / "libperk.a") == declared_calls()


def test_soname_and_the_command_does_not_need_it(work):
    assert "soname: [libperk.so.0]" in work.run(need("readelf"), "-d", BUILD / "libperk.so").stdout
    assert "libperk" not in work.run(need("readelf"), "-d", BUILD / "perk").stdout


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize(
    "language, standard", [("c", "c99"), ("c", "c11"), ("c++", "c++11"), ("c++", "c++20")]
)
def test_each_header_compiles_alone(work, compiler, language, standard):
    for header in HEADERS:
        (work / header.stem).write_text(f"#include <perk/{header.name}>\n" * 2)
    flags = (*STRICT, f"-std={standard}", "-I", ROOT / "include", "-x", language)
    work.run(need(compiler), *flags, *(header.stem for header in HEADERS))


def test_one_header_reaches_every_call_with_c_linkage(work):
    uses = "".join(f"auto *use_{call} = {call};\n" for call in declared_calls())
    (work / "all.cpp").write_text("#include <perk/perk.h>\n" + uses)
    work.run(need("g++"), "-c", "-I", ROOT / "include", "all.cpp")
    assert set(work.run(need("nm"), "-uj", "all.o").stdout.split()) == declared_calls()
