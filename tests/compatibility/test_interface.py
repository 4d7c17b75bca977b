"""The C API and the flags keep what their records promise, and the check can tell if not."""

import runpy
import shutil
import sys
from types import SimpleNamespace

import pytest

from support.tools import BUILD, PERK, ROOT, need

interface = SimpleNamespace(**runpy.run_path(str(ROOT / "scripts/interface.py")))
ABI = interface.parse((interface.RECORDS / "abi.txt").read_text())
FLAGS = interface.parse((interface.RECORDS / "flags.txt").read_text())

# The header, a text in it, what replaces that, and the names that break.
BREAKS = [
    ("meter", "perk_meter_reset(", "perk_meter_zero(", {"perk_meter_reset()"}),
    ("ring", "uint64_t perk_ring_lost", "uint32_t perk_ring_lost", {"perk_ring_lost()"}),
    ("ring", "int timeout_ms)", "int timeout_ms, int flags)", {"perk_meter_wait()"}),
    ("ring", "AUX_OVERWRITE 1U", "AUX_OVERWRITE 2U", {"PERK_RING_AUX_OVERWRITE"}),
    ("views", "#define PERK_REPORT_NO_GRAPHS 2U", "", {"PERK_REPORT_NO_GRAPHS"}),
    ("recorder", "UNWOUND = 2", "UNWOUND = 3", {"PERK_STACKS_UNWOUND"}),
    ("session", "int perk_sample_callback", "long perk_sample_callback", {"perk_sample_callback"}),
    ("sample", "int32_t cpu;", "uint32_t cpu;", {"perk_sample.cpu"}),
    ("sample", "uint64_t lost;", "uint64_t lost, more;", {"struct perk_count"}),
    ("hooks", "reserved[", "reserved[1 + ", {"struct perk_hooks"}),
    ("meter", "pid_t process;", "pid_t process, in_padding;", {"perk_target.in_padding"}),
    (
        "writer",
        "uint64_t compression_level;",
        "uint64_t first, compression_level;",
        {"perk_writer_options.first", "perk_writer_options.compression_level"},
    ),
]
ADDITIONS = [
    ("meter", "struct perk_meter;", "struct perk_meter; int perk_added(void);"),
    ("meter", "struct perk_meter;", "struct perk_meter; struct perk_more { size_t size; };"),
    ("meter", "struct perk_meter;", "struct perk_meter;\n#define PERK_ADDED 2U\n"),
    ("meter", "struct perk_meter *meter);", "struct perk_meter *renamed);"),
    ("recorder", "NONE = 0,", "NONE = 0, PERK_STACKS_ADDED = 100,"),
    ("views", "as for -F */", "as for -F */ uint64_t added;"),
    ("session", "PERK_FRAME_* */", "PERK_FRAME_* */ uint64_t added;"),
    ("hooks", "void (*reserved[", "int (*added)(void); void (*reserved[-1 + "),
    ("base", "VERSION_PATCH ", "VERSION_PATCH 1 + "),
]


@pytest.fixture(scope="module")
def versions():
    need("clang"), need("gcc"), need("nm")
    if sys.maxsize < 2**32:
        pytest.skip("the record is for 64-bit machines")
    return interface.exported_versions(BUILD / "libperk.so")


def describe_edited(work, versions, edits):
    include = shutil.copytree(ROOT / "include", work / "include")
    for header, old, new, *_ in edits:
        path = include / f"perk/{header}.h"
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new, 1))
    return interface.describe_abi(include, versions)


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_the_library_keeps_its_abi(versions, compiler):
    assert "perk_version()" in ABI
    today = interface.describe_abi(ROOT / "include", versions, compiler)
    assert interface.breaks(ABI, today) == {}


def test_each_kind_of_break_is_named(work, versions):
    exported = versions | {"perk_version": "PERK_99"}
    del exported["perk_last_error"]
    expected = {"perk_version()", "perk_last_error()"}.union(*(names for *_, names in BREAKS))
    assert set(interface.breaks(ABI, describe_edited(work, exported, BREAKS))) == expected


def test_additions_pass(work, versions):
    today = describe_edited(work, versions, ADDITIONS)
    assert {"perk_added()", "PERK_ADDED", "perk_frame.added", "perk_hooks.added"} <= today.keys()
    assert interface.breaks(ABI, today) == {}


def test_the_commands_keep_their_flags():
    assert FLAGS["record -F"] == "--freq" and FLAGS["record --freq"] == "value"
    assert interface.breaks(FLAGS, interface.describe_flags(PERK)) == {}


HELP = """
  -a, --all          everything
  -o, --output FILE  where
  -z[=LEVEL]         how small
      --graph [MODE]
                     how
"""


@pytest.mark.parametrize(
    "old, new, broken",
    [
        ("  -a, --all", "", {"x -a", "x --all"}),
        ("-a, --all", "    --all", {"x -a"}),
        ("-a, --all", "-a, --any", {"x -a", "x --all"}),
        ("--all ", "--all WHAT", {"x --all"}),
        ("--output FILE", "--output[=FILE]", {"x --output"}),
        ("[MODE]", "MODE", {"x --graph"}),
        ("FILE", "PATH", set()),
        ("-z[", "-z, --zip[", set()),
        ("    --graph", "-g, --graph", set()),
        ("everything", "everything\n  -n, --new", set()),
    ],
)
def test_a_flag_breaks_only_if_a_command_line_would(old, new, broken):
    before, after = (interface.flags_in_help("x", text) for text in (HELP, HELP.replace(old, new)))
    assert set(interface.breaks(before, after)) == broken


def test_an_update_adds_but_never_drops(work):
    record = work / "record.txt"
    record.write_text("# About it.\na: 1\n")
    assert interface.update(record, {"a": "1", "b": "2"})
    assert not interface.update(record, {"b": "2", "c": "3"})
    assert record.read_text() == "# About it.\na: 1\nb: 2\n"
