"""The flags that shape what `perk probe` lists, and where it finds a program."""

import re
import shutil
import subprocess

import pytest

from support.lookup import build_id
from support.tools import as_root, need, need_library

RUST_NAME = "_ZN4core3fmt5write17h0123456789abcdefE"


@pytest.fixture(scope="module")
def work(shared_work):
    shared_work.build("probe_values.c", "-g", "-O2", name="values")
    shared_work.build("probe_values.c", "-g", "-O0", name="plain")
    return shared_work


def ours_and_perfs(work, *words):
    return (run("probe", *words).stdout for run in (work.perk, work.perf))


@pytest.mark.parametrize("program", ["./plain", "./values"])
@pytest.mark.parametrize("place", ["loops:4", "main:3"])
@pytest.mark.parametrize(
    "flags",
    [[], ["--externs", "--range"], ["--externs", "--filter=!t* & (*n*|l*)"], ["--filter=none"]],
)
def test_variables_are_those_of_perf(work, program, place, flags):
    ours, theirs = ours_and_perfs(work, "-x", program, "-V", place, *flags)
    assert ours == theirs


@pytest.mark.parametrize(
    "words, expected",
    [
        (["--funcs=ma* & !main | visit"], "many visit"),
        (["--funcs=ma* & !(main | visit)"], "many"),
        (["-F", "--filter", "!!_st[!b]rt"], "_start"),
        (["--funcs=main", "--filter=visit"], "main visit"),
    ],
)
def test_functions_are_filtered(work, words, expected):
    assert work.perk("probe", "-x", "./values", *words).stdout.split() == expected.split()


@pytest.mark.parametrize(
    "words, expected",
    [
        *((["-F", "--filter", bad], "no filter") for bad in ("a &", "(a", "a)", "", "(" * 9999)),
        (["-L", "main", "--filter", "a"], "--filter is for"),
        (["-D", "main", "--bootconfig"], "--bootconfig is for"),
        (["-F", "--symfs", "absent"], "cannot read absent"),
        (["-F", "--target-ns", "999999999"], "/proc/999999999/root"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_mistakes_are_explained(work, words, expected):
    assert expected in work.perk_error("probe", "-x", "./values", *words)


def test_names_are_demangled_as_asked(work):
    need_library("libiberty")
    (work / "rust.c").write_text(f"void {RUST_NAME}(void) {{}} int main(void) {{}}")
    work.run(need("gcc"), "rust.c", "-o", "rust")
    for words, name in [
        (["-x", "./rust"], "core::fmt::write"),
        (["-x", "./rust", "--no-demangle"], RUST_NAME),
        (["-k", "./rust"], RUST_NAME),
        (["-k", "./rust", "--demangle-kernel"], "core::fmt::write"),
    ]:
        assert work.perk("probe", *words, "--funcs=*fmt*").stdout == name + "\n"


def test_bootconfig_has_the_kernels_keys(work):
    """A program that has _stext stands in for a vmlinux."""
    flags = "-g", "-O2", "-no-pie", "-Wl,--defsym=_stext=_init"
    words = "probe", "-k", work.build("probe_values.c", *flags, name="vmlinux")
    words += "-D", "visit count", "-D", "visit%return $retval"
    entry, back = (line.split()[2] for line in work.perk(*words).stdout.splitlines())
    assert work.perk(*words, "--bootconfig").stdout.splitlines() == [
        f"ftrace.event.kprobes.visit.probes = 'visit {entry}'",
        f"ftrace.event.kprobes.visit__return.probes = 'visit%return {back}'",
    ]


def strip_into(work, program, debug_root):
    """Makes a copy of the program whose debug information is under another root."""
    digits = build_id(work, work / "values")
    debug = debug_root / "usr/lib/debug/.build-id" / digits[:2] / f"{digits[2:]}.debug"
    debug.parent.mkdir(parents=True)
    work.run(need("objcopy"), "--only-keep-debug", "values", debug)
    work.run(need("objcopy"), "--strip-all", "values", program)


@pytest.mark.parametrize("layout", ["", ",hierarchy", ",flat"])
def test_debug_files_are_found_under_symfs(work, layout):
    strip_into(work, "stripped", work / f"root{len(layout)}")
    words = "probe", "-V", "loops:4", "-V", "main:3", "-x"
    assert "no debug information" in work.perk_error(*words, "./stripped")
    found = work.perk(*words, "./stripped", "--symfs", f"root{len(layout)}{layout}").stdout
    assert found == work.perk(*words, "./values").stdout


@as_root
def test_a_program_is_found_in_another_mount_namespace(work):
    """There the link leads to one program, and here to another."""
    work.need_perf_events()
    need_library("Zydis")
    if work.run(need("unshare"), "-m", "true", status=None).returncode:
        pytest.skip("cannot make a mount namespace")
    inside = work / "inside"
    inside.mkdir()
    shutil.copy(need("true"), inside / "app")
    (work / "link").symlink_to(inside / "app")
    script = "mount -t tmpfs none inside && cp values inside/app && echo && read end"
    with subprocess.Popen(
        ["unshare", "-m", "sh", "-c", script],
        cwd=work.folder,
        env=work.environment,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as holder:
        assert holder.stdout.readline()
        event = f"test{holder.pid}:visit"
        work.perk("probe", "--target-ns", holder.pid, "-x", work / "link", f"{event}=visit count")
        try:
            work.perk("record", "-e", event, f"/proc/{holder.pid}/root{inside}/app")
        finally:
            work.perk("probe", "-d", f"none | {event}")
    assert re.findall(r"count=(\d)", work.perf("script", "-F", "trace").stdout) == ["1", "2", "3"]
