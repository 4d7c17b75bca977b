"""The command of `make static`, alone in an empty root. `make test-static` runs this."""

import os
import platform
import shutil

import pytest

from support.tools import BUILD, need

COMMAND = BUILD / "perk"
EM_AARCH64 = 183
IS_FOREIGN = (COMMAND.read_bytes()[18] == EM_AARCH64) != (platform.machine() == "aarch64")


@pytest.fixture
def root(work):
    """Holds perk, a static program that spins in `spin`, and a place for /proc."""
    (work / "root/proc").mkdir(parents=True)
    shutil.copy(COMMAND, work / "root")
    (work / "spin.c").write_text(
        "void spin(void) { for (volatile int i = 0; i < 100000000; i++); }\n"
        "int main(void) { spin(); }\n"
    )
    work.run(need("gcc"), "-static", "-g", "spin.c", "-o", "root/spinner")
    return work / "root"


def in_root(work, root, *words, as_user=False, **options):
    if IS_FOREIGN:
        pytest.skip("the command is for another architecture")
    unshare = [need("unshare"), "--fork", "--pid", f"--root={root}", "--mount-proc"]
    unshare += ["--map-root-user"] if os.geteuid() else ["--setuid=65534"] * as_user
    if work.run(*unshare, "/perk", "version", status=None).stderr.startswith("unshare:"):
        pytest.skip("this user may not make namespaces")
    return work.run(*unshare, "/perk", *words, **options)


def test_it_needs_no_other_file(work):
    headers = work.run(need("readelf"), "--program-headers", COMMAND).stdout
    assert "LOAD" in headers and "INTERP" not in headers and "DYNAMIC" not in headers


def test_it_reads_what_perf_recorded(work, root):
    work.perf_record("-e", "cpu-clock:u", root / "spinner")
    emulator = [need("qemu-aarch64")] if IS_FOREIGN else []
    flags = ("script", "-F", "ip,sym")
    assert work.run(*emulator, COMMAND, *flags).stdout == work.perf(*flags).stdout


def test_it_profiles_in_an_empty_root(work, root):
    work.need_permission()
    sampling = ("-e", "cpu-clock:u", "--call-graph", "auto", "-o", "perf.data")
    in_root(work, root, "record", *sampling, "/spinner")
    assert ";main;spin " in in_root(work, root, "export", "--format", "folded").stdout
    assert "spin" in in_root(work, root, "annotate", "--stdio", "spin").stdout
    in_root(work, root, "flamegraph", "-i", "perf.data", "-o", "page.html")
    assert "spin" in (root / "page.html").read_text()
    assert "task-clock" in in_root(work, root, "stat", "/spinner").stderr


def test_it_says_what_it_lacks(work, root):
    options = in_root(work, root, "version", "--build-options").stdout
    for feature in ("libdebuginfod", "Python", "dlopen"):
        assert f"[ OFF ] {feature}" in options
    report = in_root(work, root, "doctor", as_user=True, status=None).stdout  # root tries a CPU
    assert "set uprobes" in report and "no shared C library" not in report
    work.perf_record("-e", "cpu-clock:u", root / "spinner", name="root/perf.data")
    refusal = in_root(work, root, "script", "--dlfilter", "/spinner", status=1).stderr
    assert "static build" in refusal
