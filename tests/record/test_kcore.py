"""`record --kcore` on a made-up /proc. test_hardware.py decodes a trace through the copy."""

import re
import subprocess

import pytest

from support.procfs import MadeUpProc
from support.tools import PERK, need

PARTS = ["data", "kcore_dir", "kcore_dir/kallsyms", "kcore_dir/kcore", "kcore_dir/modules"]


@pytest.fixture
def proc(work):
    work.need_perf_events()
    return MadeUpProc(work)


def record(work, proc, *flags, command="true", **options):
    words = (PERK, "record", "--kcore", "-e", "cpu-clock:u", *flags, "--", command)
    return work.run(*proc.prefix, *words, **options).stderr


def listing(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*"))


def test_the_folder_holds_only_code_and_is_private(work, proc):
    record(work, proc)
    folder = work / "perf.data"
    assert listing(folder) == PARTS
    assert not any(path.stat().st_mode & 0o77 for path in [folder, *folder.rglob("*")])
    for name in "kallsyms", "modules":
        assert (folder / "kcore_dir" / name).read_text() == (proc.folder / name).read_text()

    copy = folder / "kcore_dir/kcore"
    table = work.run(need("readelf"), "-lW", copy)
    rows = re.findall(r"LOAD +(\w+) (\w+) \w+ (\w+)", table.stdout)
    segments = [[int(number, 16) for number in row] for row in rows]
    contents = copy.read_bytes()
    assert {at: contents[offset:][:size] for offset, at, size in segments} == proc.pages
    assert b"not code" not in contents and not table.stderr
    assert "cpu-clock" in work.perf("evlist", "-i", folder).stdout
    assert "cpu-clock" in work.perk("evlist", "-i", folder).stdout


def test_a_kernel_without_modules(work, proc):
    (proc.folder / "modules").unlink()
    record(work, proc, "-o", "out/")
    assert listing(work / "out") == PARTS


def test_files_and_folders_displace_each_other(work, proc):
    def state():
        paths = work / "perf.data", work / "perf.data.old"
        return [(p.is_dir(), (p / "data" if p.is_dir() else p).read_bytes()) for p in paths]

    (work / "perf.data").write_text("first")
    (work / "perf.data.old").write_text("older")
    for is_folder in True, True, True, False, False, True:
        earlier = state()[0]
        if is_folder:
            record(work, proc)
        else:
            work.perk("record", "-e", "cpu-clock:u", "true")
        assert state()[0][0] == is_folder and state()[1] == earlier
    before = state(), listing(work / "perf.data"), sorted(work.folder.iterdir())
    record(work, proc, command="no-such-command", status=127)
    assert (state(), listing(work / "perf.data"), sorted(work.folder.iterdir())) == before


@pytest.mark.parametrize("stranger", ["notes", "kcore_dir/notes", "data"])
def test_a_folder_with_other_files_is_left_alone(work, proc, stranger):
    record(work, proc, "-o", "out.old")
    (work / "out.old" / stranger).write_text("mine")
    before = listing(work / "out.old")
    assert "is not just a recording" in record(work, proc, "-o", "out.old", status=1)
    (work / "out").write_text("earlier")
    assert "cannot keep the earlier" in record(work, proc, "-o", "out", status=1)
    assert listing(work / "out.old") == before and (work / "out").read_text() == "earlier"


@pytest.mark.parametrize(
    "name, contents, words",
    [
        ("kcore", None, "CONFIG_PROC_KCORE"),
        ("kcore", "", "container"),
        ("kallsyms", "0000000000000000 T _stext\n0000000000000000 T _etext\n", "kptr_restrict"),
        ("kallsyms", "1000 T _stext\n2000 T _etext\n", "does not hold the kernel's code"),
    ],
)
def test_a_failure_names_its_cause_and_replaces_nothing(work, proc, name, contents, words):
    (work / "perf.data").write_text("earlier")
    (proc.folder / name).unlink()
    if contents is not None:
        (proc.folder / name).write_text(contents)
    assert words in record(work, proc, status=1)
    assert [path.read_text() for path in work.folder.glob("perf.data*")] == ["earlier"]


def test_without_the_privilege(work, proc):
    (proc.folder / "kcore").chmod(0)
    proc.prefix += (need("setpriv"), "--bounding-set=-all")
    assert "CAP_SYS_RAWIO" in record(work, proc, status=1)


@pytest.mark.parametrize(
    "flags",
    ["--overwrite", "--last 1s", "--switch-output", "--switch-output-event dummy:u"]
    + ["--timestamp-filename", "-o -", "-o /dev/null"],
)
def test_flags_that_cannot_go_with_it(work, flags):
    work.need_perf_events()
    words = ("record", "--kcore", *flags.split(), "true")
    message = work.perk_error(*words, stdout=subprocess.PIPE)
    assert f"cannot go with {flags.split()[0]}" in message
    assert not list(work.folder.glob("perf.data*"))
